"""Helm charts, kustomizations and other templates, which can be checked only once their own tool has rendered them."""

import shlex
from collections.abc import Collection, Iterator
from os.path import basename, normpath, relpath
from pathlib import Path
from typing import Any, NamedTuple

from webhook.model.tree import Json, dig
from webhook.offline.documents import Unreadable, parse, read_bytes

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_ONLY_LISTING = {"apiVersion", "kind", "metadata", "resources"}


class Unrendered(Unreadable):
    """Input that may stand for workloads. Its cause names the command that shows them."""


class Kustomizations(NamedTuple):
    files: set[str]  # The kustomizations and their patches. A patch looks like a manifest, but is only a part of one.
    unrendered: list[Unrendered]


def unrendered_chart(folder: Path) -> Unrendered:
    return Unrendered(relpath(folder / "Chart.yaml"), None, _advise("Helm chart", "helm template", folder))


def unrendered_template(file: str) -> Unrendered:
    return Unrendered(file, None, "this template was not checked. Render it, and pipe that to `gangkeeper check -`")


def find_kustomizations(files: Collection[str]) -> Kustomizations:
    """A kustomization that only lists some of these files changes nothing, so it is checked when they are."""
    contents = {file: _read(file) for file in files if basename(file) in KUSTOMIZATIONS}  # noqa: PTH119
    if not contents:
        return Kustomizations(set(), [])
    patches = {_resolve(file, patch) for file, content in contents.items() for patch in _patches_of(content)}
    checked = {*map(normpath, files), *(normpath(Path(file).parent) for file in contents)} - patches
    unrendered = [
        Unrendered(file, None, _advise("kustomization", "kubectl kustomize", Path(file).parent))
        for file, content in contents.items()
        if not (content.keys() <= _ONLY_LISTING and _has_only(file, content.get("resources"), checked))
    ]
    return Kustomizations({*contents, *(file for file in files if normpath(file) in patches)}, unrendered)


def _advise(what: str, command: str, folder: Path) -> str:
    path = relpath(folder)
    argument = shlex.quote(path if path.startswith(".") else f"./{path}")  # Helm may take a/b for a repository's chart.
    return f"this {what} was not checked. Run `{command} {argument} | gangkeeper check -`"


def _read(kustomization: str) -> Json:
    try:
        documents = parse(kustomization, read_bytes(kustomization)).documents
    except Unreadable:
        return {}
    return next((document for _, document in documents if isinstance(document, dict)), {})


def _has_only(kustomization: str, resources: Any, checked: set[str]) -> bool:
    return isinstance(resources, list) and all(_resolve(kustomization, str(path)) in checked for path in resources)


def _patches_of(content: Json) -> Iterator[str]:
    for patches in (content.get("patches"), content.get("patchesStrategicMerge")):
        for patch in patches if isinstance(patches, list) else ():
            if isinstance(path := dig(patch, "path") or patch, str):
                yield path


def _resolve(kustomization: str, path: str) -> str:
    return normpath(Path(kustomization).parent / path)
