"""Finds the file in the repository that a finding is about, also for what Helm or kustomize wrote to standard input."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from webhook.model.tree import dig
from webhook.model.yaml_documents import first_document
from webhook.offline.documents import STDIN, Unreadable
from webhook.offline.files import Manifest, read_documents
from webhook.offline.folders import files_in
from webhook.offline.unrendered import KUSTOMIZATIONS

_HELM_SOURCE = "# Source: "
_KUSTOMIZE_ORIGIN = ("metadata", "annotations", "config.kubernetes.io/origin")


class Place(NamedTuple):
    file: str
    line: int | None


class Repository:
    """The current folder, which is where CI services run a command. It is searched once, and only if need be."""

    def locate(self, manifest: Manifest, line: int) -> Place:
        """A line of rendered text is not that line of its source, so the place is then the whole file."""
        if manifest.file == STDIN and (file := self._find_resource(manifest) or self._find_template(manifest)):
            return Place(file, None)
        return Place(manifest.file, line)

    def _find_template(self, manifest: Manifest) -> str | None:
        """Helm's path starts with the chart's name, which says nothing of where its folder is."""
        comments = manifest.source.comments_above(manifest.line) if manifest.source else []
        if not (sources := [line.removeprefix(_HELM_SOURCE) for line in comments if line.startswith(_HELM_SOURCE)]):
            return None
        name, _, template = sources[0].partition("/")
        return _choose(sources[0], (folder / template for folder, chart in self._charts if chart == name))

    def _find_resource(self, manifest: Manifest) -> str | None:
        """Kustomize's path starts at the kustomization that was built, which it does not name."""
        text = dig(manifest.obj, *_KUSTOMIZE_ORIGIN)
        origin = first_document(text) if isinstance(text, str) else None
        path = dig(origin, "path") or dig(origin, "configuredIn")
        if not isinstance(path, str) or dig(origin, "repo"):
            return None
        return _choose(path, (file.parent / path for file in self._files if file.name in KUSTOMIZATIONS))

    @cached_property
    def _files(self) -> list[Path]:
        return list(map(Path, files_in(".")[0]))

    @cached_property
    def _charts(self) -> list[tuple[Path, object]]:
        charts = []
        for file in self._files:
            if file.name == "Chart.yaml":
                with suppress(Unreadable):
                    charts += [(file.parent, dig(chart, "name")) for _, chart in read_documents(str(file))]
        return charts


def repository_path(file: str) -> Path:
    """CI services want a path from the top of the repository."""
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _choose(written: str, candidates: Iterable[Path]) -> str:
    """Returns the one candidate that exists. With none or several, the path stays as the tool wrote it."""
    files = set(filter(os.path.isfile, map(os.path.normpath, candidates)))
    return files.pop() if len(files) == 1 else written
