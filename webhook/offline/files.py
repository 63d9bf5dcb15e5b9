"""Reads the Kubernetes objects in the files and folders that a command names."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from webhook.model.finding import nearest, quoted
from webhook.model.tree import Json, Path
from webhook.offline.documents import STDIN, Parsed, Unreadable, name_of, parse, read_bytes
from webhook.offline.folders import files_in, parse_if_manifest
from webhook.offline.lines import Source
from webhook.offline.unrendered import Unrendered, find_kustomizations

__all__ = ["Input", "Manifest", "Unreadable", "manifests_in", "read_documents", "read_input", "read_manifests"]


class Manifest(NamedTuple):
    """One object, and where it was read from."""

    file: str
    line: int  # The first line of its document, which it may share with other items of a List.
    obj: Json
    source: Source | None = None
    at: Path = ()  # The way from the top of the file to the object.

    def line_of(self, field: str) -> int:
        """Returns the line of one of the object's fields, or of the nearest ancestor that the file has."""
        return self.source.line_of(self.at, field) if self.source else self.line


class Input(NamedTuple):
    manifests: list[Manifest]
    skipped_files: list[str]  # These have no Kubernetes object.
    unreadable: list[Unreadable]
    unrendered: list[Unrendered]


def read_input(arguments: Iterable[str]) -> Input:
    """Reads every object in order. A file that cannot be read does not stop the others."""
    given = Input([], [], [], [])
    for argument in arguments:
        is_folder = argument != STDIN and os.path.isdir(argument)  # noqa: PTH112 - Path("") is the current folder.
        files, unlisted = files_in(argument) if is_folder else ([argument], [])
        given.unreadable.extend(unlisted)
        if not (files or unlisted):
            given.unreadable.append(Unreadable(argument, None, "this folder has no .yaml, .yml or .json files"))
        kustomizations = find_kustomizations(files)
        given.unrendered.extend(kustomizations.unrendered)
        for file in files:
            if not (is_folder and file in kustomizations.files):
                _read_into(given, file, is_named=not is_folder)
    return given._replace(unrendered=list({failure.file: failure for failure in given.unrendered}.values()))


def _read_into(given: Input, file: str, *, is_named: bool) -> None:
    """Only a file that was found in a folder may turn out to be no manifest."""
    try:
        if parsed := parse(file, read_bytes(file)) if is_named else parse_if_manifest(file):
            given.manifests.extend(list(manifests_in(file, parsed)))
        else:
            given.skipped_files.append(file)
    except Unrendered as unrendered:
        given.unrendered.append(unrendered)
    except Unreadable as unreadable:
        given.unreadable.append(unreadable)


def read_manifests(arguments: Iterable[str]) -> list[Manifest]:
    """Raises Unreadable unless every file can be read."""
    given = read_input(arguments)
    if given.unreadable:
        raise given.unreadable[0]
    return given.manifests


def read_documents(file: str) -> list[tuple[int, Any]]:
    """Reads a file's documents, each with the line that it starts on. Empty documents are left out."""
    return [(line, document) for line, document in parse(file, read_bytes(file)).documents if document is not None]


def manifests_in(file: str, parsed: Parsed) -> Iterator[Manifest]:
    name = name_of(file)
    source = Source(parsed.text, parsed.is_json)
    for index, (line, document) in enumerate(parsed.documents):
        if document is not None:
            yield from _objects_in(Manifest(name, line, document, source, (index,)))


def _objects_in(whole: Manifest) -> Iterator[Manifest]:
    """Opens arrays and Lists, and raises Unreadable for anything in them that is not an object."""
    document: Any = whole.obj
    if isinstance(document, list):
        for index, item in enumerate(document):
            yield from _objects_in(whole._replace(obj=item, at=(*whole.at, index)))
        return
    _require_type(whole)
    kind = str(document["kind"])
    if not (kind.endswith("List") and "items" in document):
        yield whole
        return
    if not isinstance(document["items"] or [], list):
        raise Unreadable(whole.file, whole.line_of("items"), f"the items of this {kind} are not a list")
    implied = {"apiVersion": document["apiVersion"], "kind": kind.removesuffix("List")}
    for index, item in enumerate(document["items"] or ()):
        typed = implied | item if isinstance(item, dict) else item  # The API server leaves the type out of items.
        yield from _objects_in(whole._replace(obj=typed, at=(*whole.at, "items", index)))


def _require_type(manifest: Manifest) -> None:
    given = manifest.obj if isinstance(manifest.obj, dict) else {}
    if missing := [key for key in ("apiVersion", "kind") if not given.get(key)]:
        cause = f"this is not a Kubernetes object: it has no {' or '.join(missing)}"
        others = {key.lower(): key for key in given if key != missing[0]}
        if typo := others.get(nearest(missing[0], others, cutoff=0.75) or ""):
            cause += f". Change {quoted(typo)} to {quoted(missing[0])}"
        raise Unreadable(manifest.file, manifest.line_of(typo or ""), cause)
