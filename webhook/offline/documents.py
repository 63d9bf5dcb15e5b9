"""Reads the YAML or JSON documents of one file, however an editor or another tool has saved it."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from webhook.model.limits import MOST_DEPTH, MOST_FILE_BYTES, MOST_FILE_VALUES, has_more_values, too_deep
from webhook.model.yaml_documents import Malformed, yaml_documents

STDIN = "-"
_SMALL_FILE = 2**16
_POINT_ZERO = re.compile(r"\.0+[\s,}]")


class Unreadable(Exception):
    """Input that cannot be checked at all."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        file = name_of(file)
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")
        self.file, self.line, self.cause = file, line, cause


class Parsed(NamedTuple):
    """A file's text and its documents, each with the line that it starts on. An empty document is None."""

    text: str
    is_json: bool
    documents: list[tuple[int, Any]]


def name_of(file: str) -> str:
    """JSON cannot hold a name that is not Unicode."""
    return os.fsencode(file).decode(errors="backslashreplace")


def read_bytes(file: str) -> bytes:
    """Reads at most one byte more than a file may have, so that `parse` can tell that it is too large."""
    try:
        with open(sys.stdin.fileno() if file == STDIN else file, "rb", closefd=file != STDIN) as stream:
            start = stream.read(_SMALL_FILE)  # A read first allocates all that it may return.
            return start + stream.read(MOST_FILE_BYTES + 1 - _SMALL_FILE) if len(start) == _SMALL_FILE else start
    except OSError as failure:
        raise unreadable_for(file, failure) from None


def unreadable_for(file: str, failure: OSError) -> Unreadable:
    return Unreadable(file, None, (failure.strerror or str(failure)).lower())


def decode(data: bytes, errors: str = "strict") -> str:
    """Returns text whose lines end in a line feed. JSON and YAML allow the same Unicode encodings."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def parse(file: str, data: bytes) -> Parsed:
    """Raises Unreadable unless the data is YAML or JSON of a size that we accept."""
    if len(data) > MOST_FILE_BYTES:
        raise Unreadable(file, None, f"it is larger than {MOST_FILE_BYTES >> 20} MiB. Split it into several files")
    if has_more_values(data, MOST_FILE_VALUES):
        raise Unreadable(file, None, f"it has more than {MOST_FILE_VALUES:,} values. Split it into several files")
    try:
        # Joining files leaves their byte-order marks inside the text, and `copy` on Windows ends it with Ctrl-Z.
        text = decode(data).replace("\n\ufeff", "\n").removesuffix("\x1a")
        documents = _json_documents(text)
        return Parsed(text, bool(documents), documents or list(yaml_documents(text)))
    except UnicodeDecodeError:
        line = decode(data, "replace").partition("\ufffd")[0].count("\n") + 1
        raise Unreadable(file, line, "this is not UTF-8 or UTF-16 text. Save the file as UTF-8") from None
    except Malformed as malformed:
        raise Unreadable(file, malformed.line, malformed.cause) from None


def _json_documents(text: str) -> list[tuple[int, Any]]:
    """Returns no documents if the text is not JSON. It may still be YAML that starts with a bracket."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    try:
        documents = [(1, orjson.loads(text))]
    except orjson.JSONDecodeError:
        try:
            documents = list(_json_stream(text))
        except (ValueError, RecursionError):
            return []
    if any(too_deep(document) for _, document in documents):
        raise Malformed(1, f"it is nested more than {MOST_DEPTH} levels deep")
    return [(line, _whole(document)) for line, document in documents] if _POINT_ZERO.search(text) else documents


def _json_stream(text: str) -> Iterable[tuple[int, Any]]:
    """Reads several JSON values in a row, as `jq` writes them."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while position < len(text):
        if text[position].isspace():
            end = position + 1
        else:
            _, end = decoder.raw_decode(text, position)
            yield line, orjson.loads(text[position:end])
        line += text.count("\n", position, end)
        position = end


def _whole(value: Any) -> Any:
    """Turns every number such as 2.0 into 2, as kubectl does before it sends an object."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
