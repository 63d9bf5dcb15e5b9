"""The warnings that come with an answer of the API server."""

import re
from collections.abc import Iterable

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def read_warnings(headers: Iterable[tuple[bytes, bytes]]) -> list[str]:
    """Return the text of each `Warning: 299 - "text"`. A gateway may have joined several in one header."""
    values = (value.decode(errors="replace") for name, value in headers if name.lower() == b"warning")
    return [re.sub(r"\\(.)", r"\1", text) for value in values for text in _QUOTED.findall(value)]
