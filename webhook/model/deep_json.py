"""Parses any JSON that the API server can send, including what orjson rejects.

The API server accepts 10,000 levels of nesting, while orjson reads 1,024 and writes 254. It also passes some fields
through as raw text: a key in `managedFields` can hold bytes that are not UTF-8. Without this module, one such
object would fail the whole list that it is in.
"""

import json
import re
from typing import Any

import orjson

from webhook.model.limits import too_deep

# This is above `limits.MOST_DEPTH`, so an object that was cut still counts as `too_deep`.
KEPT_DEPTH = 120

_BRACKETS = re.compile(rb"([\[{]+)|[\]}]+")
# The first two alternatives are valid. They are matched so that the search does not start in the middle of one.
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def loads(data: bytes | bytearray | memoryview) -> Any:
    """Returns a value that is at most `KEPT_DEPTH` levels deep, and that orjson can write again.

    Lists and maps at the last level are emptied, invalid Unicode becomes U+FFFD as it does in Go, and a number that is
    too large becomes None. Raises ValueError if the data is not JSON.
    """
    try:
        value = orjson.loads(data)
        if not too_deep(value, KEPT_DEPTH):
            return value
    except orjson.JSONDecodeError:
        pass
    shallow = _cut(bytes(data))
    try:
        return orjson.loads(shallow)
    except orjson.JSONDecodeError:
        text = _SURROGATE.sub(lambda match: "\ufffd" if match[1] else match[0], shallow.decode(errors="replace"))
        return json.loads(text, parse_int=_number, parse_float=_number, parse_constant=orjson.loads)


def _cut(data: bytes) -> bytes:
    """Removes the content of each list and map at `KEPT_DEPTH`, in one pass and without recursion."""
    kept = []
    depth = keep_from = 0
    for run in _BRACKETS.finditer(_blank_strings(data)):
        start, end = run.span()
        before = depth
        if run.lastindex:
            depth += end - start
            if before < KEPT_DEPTH <= depth:
                kept.append(data[keep_from : start + KEPT_DEPTH - before])
        else:
            depth -= end - start
            if depth < KEPT_DEPTH <= before:
                keep_from = start + before - KEPT_DEPTH
    if depth < KEPT_DEPTH:
        kept.append(data[keep_from:])
    return b"".join(kept)


def _blank_strings(data: bytes) -> bytes:
    """Overwrites every string with zero bytes, so that the brackets that remain are the real ones."""
    parts = data.replace(b"\\\\", b"__").replace(b'\\"', b"__").split(b'"')
    parts[1::2] = map(bytes, map(len, parts[1::2]))
    return b"\0".join(parts)


def _number(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
