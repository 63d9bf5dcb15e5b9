"""Joins the webhook's answer for each workload to the place in the files that it is about."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from webhook.model import codes, keys, kinds
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of
from webhook.offline.files import Manifest
from webhook.offline.names import check_names
from webhook.offline.results import Result, results_for
from webhook.offline.typos import check_fields, check_kind, intended_kind, with_kind
from webhook.policy.ignored_warnings import drop_ignored, read_ignored_codes
from webhook.policy.namespace import DISABLED
from webhook.workloads import reviewed_kinds


class Located(NamedTuple):
    """A finding with its line. Its level is "warning" if it refuses nothing, as under the mode `warn`."""

    level: str
    line: int
    finding: Finding


class Report(NamedTuple):
    """All that `check` has to say about one workload."""

    manifest: Manifest
    result: Result

    @property
    def title(self) -> str:
        return f"{self.result.namespace}/{self.result.kind.name.lower()}/{self.result.name}"

    @property
    def is_unknown(self) -> bool:
        """Whether the cluster may refuse the workload for a reason that the caller cannot see."""
        return any(finding.code == codes.VERDICT_UNKNOWN for finding in self.result.warnings)

    @property
    def is_governed(self) -> bool:
        return bool(self.result.mode != DISABLED or self.result.gangs)

    def findings(self) -> Iterator[Located]:
        for level, findings in (("error", self.result.errors), ("warning", self.result.warnings)):
            for finding in findings:
                yield Located(level, self.manifest.line_of(finding.field), finding)

    def as_json(self) -> Json:
        document = self.result.as_json()
        for finding in (*document["errors"], *document["warnings"]):
            finding["line"] = self.manifest.line_of(finding["field"])
        return document | {"allowed": None} if self.is_unknown else document


def reports_for(
    manifests: Sequence[Manifest], namespace: str, cache: Cache, settings: Settings, mode: str | None
) -> list[Report]:
    """Makes a report for each workload, in order. `namespace` is for the workloads that name none."""
    wanted = reviewed_kinds(settings)
    workloads = [(manifest, kind) for manifest in manifests if (kind := intended_kind(manifest.obj)) and kind in wanted]
    corrected = [manifest._replace(obj=with_kind(manifest.obj, kind)) for manifest, kind in workloads]
    results = results_for(corrected, namespace, cache, settings, mode)
    return [
        Report(manifest, _with_api_server_findings(result, manifest.obj, cache))
        for (manifest, _), result in zip(workloads, results, strict=True)
    ]


def _with_api_server_findings(result: Result, obj: Json, cache: Cache) -> Result:
    """Adds what the API server would object to. A namespace's mode has no effect on that."""
    kind, refused_fields = result.kind, {finding.field for finding in result.errors}
    findings = [*check_kind(obj, kind), *check_fields(with_kind(obj, kind), kind, cache), *check_names(obj, kind)]
    if errors := [
        finding for finding in findings if finding.severity == "error" and finding.field not in refused_fields
    ]:
        result = replace(result, errors=[*errors, *result.errors], gangs=(), queue="", pod_groups=[])
    namespace = look_up(cache, Ref(kinds.NAMESPACE, result.namespace))
    ignored = read_ignored_codes(annotations_of(namespace).get(keys.IGNORE_WARNINGS))
    warnings = drop_ignored((finding for finding in findings if finding.severity == "warning"), obj, ignored)
    return replace(result, warnings=[*warnings, *result.warnings])
