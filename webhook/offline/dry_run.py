"""Asks the API server for the verdict when the caller may not read all that the checks need.

The webhook may read everything, and a dry run reaches it without storing anything. Where a dry run gives no verdict
either, the result says that it is unknown.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.finding_text import parse_findings, parse_refusal
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig
from webhook.offline.files import Manifest
from webhook.offline.report import Report
from webhook.offline.results import in_namespace

_REFUSED = (400, 403, 413, 422)
_ALREADY_EXISTS = 409  # The API server looks for the name only after admission has passed.
_NOT_ABOUT_THE_OBJECT = re.compile(r'User ".*" cannot create resource|does not support dry run')
_ABSENCE = re.compile("does not exist|not found")


class Outcome(NamedTuple):
    """The API server's answer to a dry run. The status is 0 if there was none."""

    status: int
    message: str = ""
    warnings: Sequence[str] = ()


DryRun = Callable[[Ref, Json], Awaitable[Outcome]]


async def confirm(reports: Iterable[Report], files: Iterable[Manifest], dry_run: DryRun) -> list[Report]:
    """Tries each workload that is not refused yet. `files` has every object that the checks took from a file."""
    names = {quoted(dig(manifest.obj, "metadata", "name")) for manifest in files}
    confirmed = []
    for report in reports:
        result = report.result
        if not result.errors:
            ref = Ref(_as_written(result.kind, report.manifest.obj), namespace=result.namespace)
            outcome = await dry_run(ref, _as_new(in_namespace(report.manifest.obj, result.namespace)))
            report = _with_outcome(report, outcome, names - {quoted(result.namespace), quoted(result.name)})
        confirmed.append(report)
    return confirmed


def _with_outcome(report: Report, outcome: Outcome, names: Collection[str]) -> Report:
    def is_about_the_files(text: str) -> bool:
        """The cluster lacks an object that would be applied along with the workload."""
        return bool(_ABSENCE.search(text)) and any(name in text for name in names)

    result = report.result
    known = {(finding.code, finding.field) for finding in result.warnings}
    warnings = [
        finding
        for finding in parse_findings("warning", outcome.warnings)
        if (finding.code, finding.field) not in known and not is_about_the_files(finding.problem)
    ]
    errors: list[Finding] = []
    if not (200 <= outcome.status < 300 or outcome.status == _ALREADY_EXISTS):
        is_unfinished = any(code in (codes.PLACEHOLDER_NAME, codes.MISSPELT_KIND) for code, _ in known)
        if outcome.status in _REFUSED and not is_unfinished and not _NOT_ABOUT_THE_OBJECT.search(outcome.message):
            errors = [finding for finding in _parse_refusal(outcome.message) if not is_about_the_files(finding.problem)]
        if not errors:
            warnings.append(_unknown_verdict(outcome.message))
    if errors:
        result = replace(result, errors=errors, gangs=(), queue="", pod_groups=[])
    return report._replace(result=replace(result, warnings=[*result.warnings, *warnings]))


def _as_written(kind: Kind, obj: Json) -> Kind:
    version = str(obj["apiVersion"]).rpartition("/")[2]
    return kind._replace(versions=(version,)) if version in kind.versions else kind


def _as_new(obj: Json) -> Json:
    """The output of `kubectl get` has a resourceVersion, which no new object may have."""
    metadata = obj.get("metadata")
    return obj | {"metadata": metadata | {"resourceVersion": ""}} if isinstance(metadata, dict) else obj


def _parse_refusal(message: str) -> list[Finding]:
    problem = f"the cluster refused this in a dry run: {message.rstrip('.')}."
    return parse_refusal(message) or [error(codes.DRY_RUN_REFUSED, "", problem)]


def _unknown_verdict(reason: str) -> Finding:
    problem = "it is unknown whether this would be allowed. You may not read all that the checks need, and a dry run"
    fix = "Check it as a user who may create it, once all that it names is in the cluster."
    return warning(codes.VERDICT_UNKNOWN, "", f"{problem} gave no verdict: {reason.rstrip('.')}.", fix)
