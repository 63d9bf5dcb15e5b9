"""Reads YAML as kubectl does, with limits on its depth and size.

PyYAML parses the text into events, and this module builds the values from them. PyYAML's own loaders do not fit: they
recurse in C as deep as the text goes, and they turn dates and `1:30` into values that Kubernetes would never see.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from math import isfinite
from typing import Any

import yaml
from msgspec import Struct

from webhook.model.limits import MOST_DEPTH, MOST_FILE_BYTES, MOST_FILE_VALUES
from webhook.model.yaml_events import ListEnd, MapEnd, MapStart, Scalar, event_reader

_WORDS = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_TYPE_KEYS = ("apiVersion", "kind")
_SPECIAL_KEYS = (*_TYPE_KEYS, "<<")
_TYPED_TAGS = (":int", ":float", ":bool", ":null")
_NUMBER_STARTS = frozenset("+-.0123456789")
_TOO_DEEP = f"it is nested more than {MOST_DEPTH} levels deep"
_TOO_LARGE = (
    f"with its aliases written out, this file has more than {MOST_FILE_VALUES:,} values or {MOST_FILE_BYTES >> 20} MiB"
)
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,15}|0[oO]?[0-7]{1,20}|0[bB][01]{1,62}|0|[1-9][0-9]{0,17})")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")

# Manifests repeat a few hundred short texts that stand for themselves, with or without quotes, as a key or as a value.
# Each is classified once, and all documents then share one copy of it.
_ordinary_texts: dict[str, str] = {}
_MOST_ORDINARY_TEXTS = 4096
_LONGEST_SHARED_TEXT = 100

# Common causes of a syntax error, each with a pattern to look for on the failing line and the two before it.
_HINTS = (
    (r"^ *\t", "Indent with spaces, not tabs"),
    (r"{{", "If this is a Helm template, render it first"),
    (r"^\s*(//|/\*)", "Remove the comment. JSON has none, and those of YAML start with #"),
    (r"^```", "Remove the Markdown fence"),
    ("\xa0", "Replace the no-break space here, as copying from a web page leaves, with a plain one"),
)


class Malformed(Exception):
    """Text that is not valid YAML, or that is over a limit."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def yaml_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each document with the line that it starts on."""
    try:
        read_event = event_reader(text)
        builder = _Builder(read_event, len(text))
        while event := read_event():
            if isinstance(event, yaml.DocumentStartEvent):
                first = read_event()
                yield _line(first), builder.document(first)
    except yaml.MarkedYAMLError as failure:
        line = mark.line + 1 if (mark := failure.problem_mark or failure.context_mark) else 1
        raise Malformed(line, _explain(failure, text.split("\n")[max(line - 3, 0) : line])) from None
    except yaml.reader.ReaderError as failure:
        odd = re.search(r"[^\t\n\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", text)
        line = text.count("\n", 0, odd.start()) + 1 if odd else 1
        raise Malformed(line, f"this is not text: {failure.reason}") from None


def first_document(text: str) -> Any:
    """Return the value of a YAML text, or None if it has none or is malformed."""
    try:
        return next(yaml_documents(text), (1, None))[1]
    except Malformed:
        return None


class _Anchor(Struct, frozen=True):
    value: Any
    values: int  # Those inside it. As for its characters, each alias in it counts in full.
    characters: int
    levels: int


class _Builder:
    """Builds documents. It counts each alias at its full size, since a few lines of aliases can stand for gigabytes."""

    def __init__(self, read_event: Callable[[], Any], characters: int) -> None:
        self._read_event = read_event
        self._anchors: dict[str, _Anchor] = {}
        self._values, self._characters, self._deepest = 0, characters, 0
        self._last: Any = None  # The event that was counted last. For a map or a list, that is its end.

    def document(self, event: Any) -> Any:
        self._anchors.clear()
        self._count(event, 1, 0)
        return self._value(event, 1)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest, self._last = depth - 1, event
        if type(event) is Scalar:
            value = _scalar(event)
        else:
            value = self._map(event, depth) if type(event) is MapStart else self._list(event, depth)
        if event.anchor:
            written = self._last.end_mark.index - event.start_mark.index
            size = self._values - values, self._characters - characters + written, self._deepest - (depth - 1)
            self._anchors[event.anchor] = _Anchor(value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if not (anchor := self._anchors.get(event.anchor)):
            raise Malformed(_line(event), f"*{event.anchor} does not refer to an earlier, finished anchor")
        if (deepest := depth - 1 + anchor.levels) > MOST_DEPTH:
            raise Malformed(_line(event), _TOO_DEEP)
        self._characters += anchor.characters
        if self._characters > MOST_FILE_BYTES:
            raise Malformed(_line(event), _TOO_LARGE)
        self._count(event, anchor.values, deepest)
        return anchor.value

    def _map(self, start: Any, depth: int) -> dict[str, Any]:
        """`check` spends much of its time in this loop, so what has no anchor takes a shorter way than `_value`."""
        if depth > MOST_DEPTH:
            raise Malformed(_line(start), _TOO_DEEP)
        read_event = self._read_event
        fields: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        fault, values = None, 0
        while type(key := read_event()) is not MapEnd and (values := values + 2) <= MOST_FILE_VALUES:
            if type(key) is Scalar and not key.anchor and (name := _ordinary_texts.get(key.value)):
                event = read_event()
                if event.anchor:
                    fields[name] = self._value(event, depth + 1)
                elif type(event) is Scalar:
                    fields[name] = _ordinary_texts.get(event.value) or _scalar(event)
                elif type(event) is MapStart:
                    fields[name] = self._map(event, depth + 1)
                else:
                    fields[name] = self._list(event, depth + 1)
            elif cause := _add_field(fields, merged, self._value(key, depth + 1), self._value(read_event(), depth + 1)):
                fault = fault or Malformed(_line(key), cause)  # A syntax error further on would be the real cause.
        self._count(key, values, depth)
        if fault:
            raise fault
        return merged | fields if merged else fields

    def _list(self, start: Any, depth: int) -> list[Any]:
        if depth > MOST_DEPTH:
            raise Malformed(_line(start), _TOO_DEEP)
        read_event = self._read_event
        items: list[Any] = []
        while type(event := read_event()) is not ListEnd and len(items) <= MOST_FILE_VALUES:
            if event.anchor:
                items.append(self._value(event, depth + 1))
            elif type(event) is Scalar:
                items.append(_ordinary_texts.get(event.value) or _scalar(event))
            else:
                items.append(self._map(event, depth + 1) if type(event) is MapStart else self._list(event, depth + 1))
        self._count(event, len(items), depth)
        return items

    def _count(self, event: Any, values: int, depth: int) -> None:
        """Each value is counted by the map or list that holds it."""
        self._last = event
        self._values += values
        if depth > self._deepest:
            self._deepest = depth
        if self._values > MOST_FILE_VALUES:
            raise Malformed(_line(event), _TOO_LARGE)


def _add_field(fields: dict[str, Any], merged: dict[str, Any], key: Any, value: Any) -> str | None:
    """Add a field with any key to a map, or to what the map merges in. Return the cause if that cannot be done."""
    if isinstance(key, dict | list):
        return "a key must be text. If this is a Helm template, render it first"
    if key == "<<":
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                return "<< can only merge maps"
            union = source | merged
            merged.clear()
            merged.update(union)
        return None
    name = key if isinstance(key, str) else str(key).lower()
    if name in fields and name in _TYPE_KEYS:
        return f"{name} appears twice in one object. Is a --- missing above it?"
    fields[name] = value
    return None


def _scalar(event: Any) -> Any:
    text: str = event.value
    is_short = len(text) <= _LONGEST_SHARED_TEXT
    if type(value := _resolve_short(text) if is_short else _resolve(text)) is not str:
        return value if event.implicit[0] or (event.tag or "").endswith(_TYPED_TAGS) else text
    if is_short and text not in _SPECIAL_KEYS:
        if len(_ordinary_texts) >= _MOST_ORDINARY_TEXTS:
            _ordinary_texts.clear()
        _ordinary_texts[text] = text
    return text


def _resolve(text: str) -> Any:
    """Follows kubectl, for which a bare `yes` or `off` is a boolean and `0644` is an octal number."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
    if _FLOAT.fullmatch(digits) and isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


_resolve_short = lru_cache(_MOST_ORDINARY_TEXTS)(_resolve)


def _explain(failure: yaml.MarkedYAMLError, lines: list[str]) -> str:
    cause = " ".join(filter(None, (failure.problem, failure.context)))
    hint = next((hint for sign, hint in _HINTS if any(re.search(sign, line) for line in lines)), None)
    return f"{cause}. {hint}" if hint else cause


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
