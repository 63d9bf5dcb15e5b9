"""Reading manifests as people, editors and other tools save them."""

import codecs
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from webhook.model.limits import MOST_DEPTH, MOST_FILE_BYTES, MOST_FILE_VALUES, has_more_values, too_deep
from webhook.model.tree import Json
from webhook.model.yaml_documents import Malformed, yaml_documents

STDIN = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
_POINT_ZERO = re.compile(r"\.0+[\s,}]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Unreadable(Exception):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")


class Manifest(NamedTuple):
    file: str
    line: int
    obj: Json


def read_manifests(arguments: Iterable[str]) -> list[Manifest]:
    """Every object in some files and folders, in order, with Lists opened."""
    return [
        Manifest(file, line, obj)
        for argument in arguments
        for file in _files_in(argument)
        for line, document in read_documents(file)
        for obj in _objects_in(document, file, line)
    ]


def read_documents(file: str) -> list[tuple[int, Any]]:
    """A file's documents, each with the line that it starts on. Empty ones are left out."""
    text = _decoded(_bytes_of(file), file)
    try:
        return [(line, document) for line, document in _documents(text) if document is not None]
    except Malformed as malformed:
        raise Unreadable(file, malformed.line, malformed.cause) from None


def _files_in(argument: str) -> list[str]:
    folder = Path(argument)
    if argument == STDIN or not folder.is_dir():
        return [argument]
    visible = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    files = sorted(str(path) for path in visible if path.suffix.lower() in _SUFFIXES and not path.is_dir())
    if not files:
        raise Unreadable(argument, None, "this folder has no .yaml, .yml or .json files")
    return files


def _bytes_of(file: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if file == STDIN else file, "rb", closefd=file != STDIN) as stream:
            data = stream.read(MOST_FILE_BYTES + 1)
    except OSError as failure:
        raise Unreadable(file, None, (failure.strerror or str(failure)).lower()) from None
    if len(data) > MOST_FILE_BYTES:
        raise Unreadable(file, None, f"it is larger than {MOST_FILE_BYTES >> 20} MiB. Split it into several files")
    if has_more_values(data, MOST_FILE_VALUES):
        raise Unreadable(file, None, f"it has more than {MOST_FILE_VALUES:,} values. Split it into several files")
    return data


def _decoded(data: bytes, file: str) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:  # UTF-16 with no mark: a manifest starts with ASCII.
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as failure:
        line = data[: failure.start].decode(encoding, errors="replace").count("\n") + 1
        raise Unreadable(file, line, "this is not UTF-8 or UTF-16 text. Save the file as UTF-8") from None
    # Joining files that each have a byte-order mark leaves marks inside.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _documents(text: str) -> Iterable[tuple[int, Any]]:
    if not text.lstrip().startswith(("{", "[")):
        return yaml_documents(text)
    try:
        documents = [(1, orjson.loads(text))]
    except orjson.JSONDecodeError:
        documents = _json_stream(text)
    if any(too_deep(document) for _, document in documents):
        raise Malformed(1, f"it is nested more than {MOST_DEPTH} levels deep")
    return [(line, _whole(document)) for line, document in documents] if _POINT_ZERO.search(text) else documents


def _whole(value: Any) -> Any:
    """kubectl sends 2.0 as 2."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _json_stream(text: str) -> list[tuple[int, Any]]:
    """Several JSON values in a row, as `jq` writes them, or else YAML that starts with a bracket."""
    import json

    decoder, documents, position, line = json.JSONDecoder(), [], 0, 1
    try:
        while position < len(text):
            if text[position].isspace():
                end = position + 1
            else:
                _, end = decoder.raw_decode(text, position)
                documents.append((line, orjson.loads(text[position:end])))
            line += text.count("\n", position, end)
            position = end
    except (ValueError, RecursionError):
        return list(yaml_documents(text))
    return documents


def _objects_in(document: Any, file: str, line: int) -> Iterator[Json]:
    if isinstance(document, list):
        for item in document:
            yield from _objects_in(item, file, line)
        return
    missing = [key for key in ("apiVersion", "kind") if not isinstance(document, dict) or not document.get(key)]
    if missing:
        raise Unreadable(file, line, f"this is not a Kubernetes object: it has no {' or '.join(missing)}")
    kind = str(document["kind"])
    if not (kind.endswith("List") and "items" in document):
        yield document
        return
    if not isinstance(document["items"] or [], list):
        raise Unreadable(file, line, f"the items of this {kind} are not a list")
    for item in document["items"] or ():  # The API server leaves the type out of a list's items.
        implied = {"apiVersion": document["apiVersion"], "kind": kind.removesuffix("List")}
        yield from _objects_in(implied | item if isinstance(item, dict) else item, file, line)
