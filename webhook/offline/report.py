"""Joins the webhook's answer for each workload to the place in the files that it is about."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from webhook.model.cache import Cache
from webhook.model.finding import Finding
from webhook.model.kinds import kind_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.offline.files import Manifest
from webhook.offline.results import Result, results_for
from webhook.workloads import INTEGRATIONS, enabled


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

    def findings(self) -> Iterator[Located]:
        for level, findings in (("error", self.result.errors), ("warning", self.result.warnings)):
            for finding in findings:
                yield Located(level, self.manifest.line_of(finding.field), finding)

    def as_json(self) -> Json:
        document = self.result.as_json()
        for finding in (*document["errors"], *document["warnings"]):
            finding["line"] = self.manifest.line_of(finding["field"])
        return document


def repository_path(file: str) -> Path:
    """CI services want a path from the top of the repository, which is where they run a command."""
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def is_workload(obj: Json) -> bool:
    return kind_of(obj) in INTEGRATIONS


def reports_for(
    manifests: Sequence[Manifest], namespace: str, cache: Cache, settings: Settings, mode: str | None
) -> list[Report]:
    """Makes a report for each workload, in order. `namespace` is for the workloads that name none."""
    workloads = [each for each in manifests if kind_of(each.obj) in enabled(settings)]
    results = results_for(workloads, namespace, cache, settings, mode)
    return [Report(manifest, result) for manifest, result in zip(workloads, results, strict=True)]
