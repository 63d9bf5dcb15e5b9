"""Finds the line of a field in its file.

Reading a manifest keeps no positions, because most manifests have no findings. A file is parsed a second time, into
an outline of its keys, when the first line in it is asked for.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

import yaml
from msgspec import Struct

from webhook.model.tree import Path
from webhook.model.yaml_events import ListEnd, ListStart, MapEnd, MapStart, Scalar, yaml_events

_STEP = re.compile(r"\[([^\]]*)\]|\.?([^.\[]+)")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s{}\[\],:"]+')


class _Node(Struct, frozen=True, gc=False):
    """A value in a file. The line of a map's entry is that of its key. A list's items have the keys "0", "1"..."""

    line: int
    children: dict[str, "_Node"]


class Source:
    """The text of a file that has already been parsed without an error."""

    def __init__(self, text: str, is_json: bool) -> None:
        self._text, self._is_json = text, is_json

    def line_of(self, at: Path, field: str) -> int:
        """Returns the line of a field, or of its nearest ancestor that is in the file.

        `at` leads to the object, and starts with the number of its document. `field` is written as in a finding.
        """
        node = self._outline
        for step in at:
            node = node.children.get(str(step), node)
        for match in _STEP.finditer(field):
            # A last key such as nvidia.com/gpu has dots of its own.
            if last := node.children.get(field[match.start() :].removeprefix(".")):
                return last.line
            if not (child := node.children.get(match[1] or match[2])):
                break
            node = child
        return node.line

    def comments_above(self, line: int) -> list[str]:
        """Returns the comments and blank lines that come directly before a line, in their order."""
        above = (self._lines[index].strip() for index in reversed(range(min(line - 1, len(self._lines)))))
        return list(takewhile(lambda text: not text or text.startswith("#"), above))[::-1]

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    @cached_property
    def _outline(self) -> _Node:
        return _list(1, _json_nodes(_json_tokens(self._text)) if self._is_json else _yaml_documents(self._text))


def _list(line: int, items: Iterator[_Node]) -> _Node:
    return _Node(line, {str(index): item for index, item in enumerate(items)})


def _json_tokens(text: str) -> Iterator[tuple[int, str]]:
    """Yields brackets and plain values with their lines. Commas and colons add nothing in valid JSON."""
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        if match[0] == "\n":
            line += 1
        else:
            yield line, match[0]


def _json_nodes(tokens: Iterator[tuple[int, str]]) -> Iterator[_Node]:
    """Yields each value up to the bracket that closes the current list."""
    for line, token in tokens:
        if token == "]":
            return
        if token == "[":
            yield _list(line, _json_nodes(tokens))
            continue
        children = {}
        while token == "{" and (key := next(tokens))[1] != "}":
            children[json.loads(key[1])] = _Node(key[0], next(_json_nodes(tokens)).children)
        yield _Node(line, children)


def _yaml_documents(text: str) -> Iterator[_Node]:
    events = yaml_events(text)
    for event in events:
        if isinstance(event, yaml.DocumentStartEvent):
            yield _yaml_node(next(events), events, {})


def _yaml_node(event: Any, events: Iterator[Any], anchors: dict[str, _Node]) -> _Node:
    """A field that comes from an alias or a merge has the line where it is written, under the anchor."""
    line = event.start_mark.line + 1
    if type(event) is yaml.AliasEvent:
        return _Node(line, anchors[str(event.anchor)].children)
    children: dict[str, _Node] = {}
    if type(event) is ListStart:
        while type(item := next(events)) is not ListEnd:
            children[str(len(children))] = _yaml_node(item, events, anchors)
    elif type(event) is MapStart:
        while type(key := next(events)) is not MapEnd:
            key_line = _yaml_node(key, events, anchors).line if key.anchor else key.start_mark.line + 1
            value = _yaml_node(first := next(events), events, anchors)
            if (name := key.value if type(key) is Scalar else "") != "<<":
                children[name] = _Node(key_line, value.children)
                continue
            for merged in value.children.values() if type(first) is ListStart else [value]:
                children.update(merged.children | children)
    node = _Node(line, children)
    if event.anchor:
        anchors[event.anchor] = node
    return node
