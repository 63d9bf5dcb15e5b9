"""Reads YAML as kubectl does, with limits on its depth and size.

PyYAML parses the text into events, and this module builds the values from them. PyYAML's own loaders do not fit: they
recurse in C as deep as the text goes, and they turn dates and `1:30` into values that Kubernetes would never see.
"""

import re
from collections.abc import Iterator
from itertools import islice
from math import isfinite
from typing import Any

import yaml

from webhook.model.limits import MOST_DEPTH, MOST_FILE_BYTES, MOST_FILE_VALUES

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_TYPE_KEYS = ("apiVersion", "kind")
_SPECIAL = frozenset({*_WORDS, *_TYPE_KEYS, "<<"})
_NUMBER_STARTS = frozenset("+-.0123456789")
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)
_TOO_DEEP = f"it is nested more than {MOST_DEPTH} levels deep"
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,15}|0[oO]?[0-7]{1,20}|0[bB][01]{1,62}|0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")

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


def yaml_events(text: str) -> Iterator[Any]:
    events: Iterator[Any] = iter(_LOADER(text).get_event, None)
    return events


def yaml_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each document with the line that it starts on."""
    try:
        events = yaml_events(text)
        builder = _Builder(events)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(events)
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


class _Builder:
    """Builds documents. It counts each alias at its full size, since a few lines of aliases can stand for gigabytes."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self, event: Any) -> Any:
        self._anchors.clear()
        return self._value(event, 1)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise Malformed(_line(event), f"*{event.anchor} does not refer to an earlier, finished anchor")
            value, values, characters, height = self._anchors[event.anchor]
            self._count(event, values, characters, depth + height)
            return value
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        if type(event) is yaml.ScalarEvent:
            self._count(event, 1, len(event.value), depth - 1)
            value = _scalar(event)
        else:
            value = self._collection(event, depth)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _collection(self, start: Any, depth: int) -> Any:
        """`check` spends much of its time in this loop, so what has no anchor takes a shorter way than `_value`."""
        if depth > MOST_DEPTH:
            raise Malformed(_line(start), _TOO_DEEP)
        is_map = type(start) is yaml.MappingStartEvent
        items: list[Any] = []  # A map's keys and values alternate.
        special_keys: dict[int, int] = {}  # The line of each, by its position among the items.
        values, characters = 1, 0
        for event in islice(self._events, MOST_FILE_VALUES):
            kind = type(event)
            if kind is yaml.ScalarEvent and not event.anchor:
                text = event.value
                values += 1
                characters += len(text)
                if text not in _SPECIAL and text[0] not in _NUMBER_STARTS:
                    items.append(text)
                    continue
                item = _scalar(event)
            elif kind in _ENDS:
                break
            else:
                item = self._value(event, depth + 1) if event.anchor else self._collection(event, depth + 1)
            if is_map and not len(items) % 2:
                special_keys[len(items)] = _line(event)
            items.append(item)
        self._count(start, values, characters, depth)
        if not is_map:
            return items
        pairs = iter(items)
        return _map_with_special_keys(items, special_keys) if special_keys else dict(zip(pairs, pairs))  # noqa: B905

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
            if depth > MOST_DEPTH:
                raise Malformed(_line(event), _TOO_DEEP)
        if self._values > MOST_FILE_VALUES or self._characters > MOST_FILE_BYTES:
            limits = f"{MOST_FILE_VALUES:,} values or {MOST_FILE_BYTES >> 20} MiB"
            raise Malformed(_line(event), f"with its aliases written out, this file has more than {limits}")


def _map_with_special_keys(items: list[Any], lines: dict[int, int]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for index in range(0, len(items), 2):
        key, value = items[index : index + 2]
        if isinstance(key, dict | list):
            raise Malformed(lines[index], "a key must be text. If this is a Helm template, render it first")
        if key == "<<":
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise Malformed(lines[index], "<< can only merge maps")
                merged = source | merged
            continue
        name = key if isinstance(key, str) else str(key).lower()
        if name in own and name in _TYPE_KEYS:
            raise Malformed(lines[index], f"{name} appears twice in one object. Is a --- missing above it?")
        own[name] = value
    return merged | own if merged else own


def _scalar(event: Any) -> Any:
    """Follows kubectl, for which a bare `yes` or `off` is a boolean and `0644` is an octal number."""
    text: str = event.value
    if not (event.implicit[0] or (event.tag or "").endswith((":int", ":float", ":bool", ":null"))):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits) and isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def _explain(failure: yaml.MarkedYAMLError, lines: list[str]) -> str:
    cause = " ".join(filter(None, (failure.problem, failure.context)))
    hint = next((hint for sign, hint in _HINTS if any(re.search(sign, line) for line in lines)), None)
    return f"{cause}. {hint}" if hint else cause


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
