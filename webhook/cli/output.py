"""Keeps a file's name or a manifest's text from being taken for a command by the CI runner that reads our output.

GitHub's runner obeys a line that starts with `::`, even after spaces, and `##[` anywhere in a line. Azure's obeys
`##vso[`. One character of each is written as a `\\u` escape, which in JSON stands for the same text.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

import orjson

from webhook.model.tree import Json

_STARTS_A_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_EMBEDS_A_COMMAND = re.compile(r"#(?=#(?i:vso)?\[)")
_LARGEST_INDENTED = 2**20  # Indenting can make a report a hundred times larger, and nobody reads this much.


@contextmanager
def guarding_streams() -> Iterator[None]:
    """Guard all text that a command prints. Commands that are meant for the runner go to `sys.stdout.buffer`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may be unable to encode a manifest's text.
    with redirect_stdout(cast(TextIO, _Guarded(sys.stdout))), redirect_stderr(cast(TextIO, _Guarded(sys.stderr))):
        yield


def print_json(document: Json) -> None:
    text = orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)
    if len(text) <= _LARGEST_INDENTED:
        text = orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2)
    sys.stdout.buffer.write(_defuse(text.decode()).encode() if b"#" in text else text)  # No line starts with a colon.


def print_yaml(document: Json) -> None:
    import yaml

    base: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # PyYAML can be built without libyaml.

    class Dumper(base):  # type: ignore[misc]
        def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
            """In YAML, an escape works only between double quotes."""
            return yaml.ScalarNode(tag, value, style='"' if "::" in value or "##" in value else style)

    unshared = orjson.loads(orjson.dumps(document))  # PyYAML would write a value that appears twice as an alias.
    sys.stdout.buffer.write(_defuse(yaml.dump(unshared, Dumper=Dumper, sort_keys=False)).encode())


class _Guarded:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(_defuse(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _defuse(text: str) -> str:
    if "::" in text:
        text = _STARTS_A_COMMAND.sub(r"\1\\u003a", text)
    return _EMBEDS_A_COMMAND.sub(r"\\u0023", text) if "##" in text else text
