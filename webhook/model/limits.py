"""How large an input may be. docs/operations.md gives the reasons."""

from typing import Any

import orjson

MOST_BYTES = 16 * 2**20
MOST_DEPTH = 100  # Real objects, with their managedFields, reach about 30.
MOST_VALUES = 1_000_000  # Parsed, each takes up to a hundred times the bytes that it was sent in.

# A file can hold many objects, such as all that `kubectl get` prints.
MOST_FILE_BYTES = 4 * MOST_BYTES
MOST_FILE_VALUES = 4 * MOST_VALUES

_ENCODER_DEPTH = 254


def too_deep(value: Any, most: int = MOST_DEPTH) -> bool:
    """Walking a review in Python would cost as much as deciding it, so this borrows the JSON encoder's own limit."""
    for _ in range(_ENCODER_DEPTH - most):
        value = [value]
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return True
    return False


def has_more_values(json: bytes | bytearray, most: int) -> bool:
    """An upper estimate, made without parsing."""
    return len(json) > most and sum(map(json.count, (b",", b"[", b"{"))) > most
