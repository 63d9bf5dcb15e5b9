"""How large an input may be. docs/operations.md gives the reasons."""

from functools import cache
from typing import Any

import orjson

from webhook.model import codes
from webhook.model.finding import Invalid, error

MOST_BYTES = 16 * 2**20
MOST_DEPTH = 100  # Real objects reach about 30 levels, with their managedFields.
MOST_VALUES = 1_000_000  # A parsed value takes up to a hundred times the bytes that it was sent in.

# These bound the time that it takes to check one workload.
MOST_WORKLOAD_BYTES = 3 * 2**20  # The API server accepts no larger request.
MOST_WORKLOAD_VALUES = 100_000
MOST_ROLES = 500
MOST_CONTAINERS = 2_500
MOST_CONTAINERS_IN_A_POD = 100  # An edit finds its container by name, so editing all of them is quadratic work.
MOST_RESOURCE_NAMES = 32

# A file can hold many objects, such as all that `kubectl get` prints.
MOST_FILE_BYTES = 4 * MOST_BYTES
MOST_FILE_VALUES = 4 * MOST_VALUES

_ENCODER_DEPTH = 254
_CHARACTERS_IN_A_VALUE = 256


def too_large(problem: str, fix: str = "Make it smaller, or divide it into several objects.") -> Invalid:
    return Invalid([error(codes.TOO_LARGE, "", problem, fix)])


def require_within_limits(obj: Any, copies: int = 1) -> None:
    """Raise Invalid if an object, repeated `copies` times, is too large or too deeply nested to be checked."""
    encoded = _encode(obj)
    if encoded is None:
        raise too_large(f"the object is nested more than {MOST_DEPTH} levels deep.", "Remove the deepest fields.")
    if len(encoded) * copies > MOST_WORKLOAD_BYTES:
        raise too_large(f"the object is larger than {MOST_WORKLOAD_BYTES >> 20} MiB.")
    # Commas and brackets inside strings are not values, so a long script must not count as many.
    most = MOST_WORKLOAD_VALUES // copies
    if has_more_values(encoded, most) and _has_more_nodes(obj, most):
        raise too_large(f"the object has more than {MOST_WORKLOAD_VALUES:,} values.")


class MergeBudget:
    """Merging a patch visits the patch and its target. All the merges of a workload share one limit on that work."""

    def __init__(self) -> None:
        self._left = MOST_WORKLOAD_VALUES

    def spend(self, *values: Any) -> None:
        """Raise Invalid once the values so far are too many. A long text counts as several."""
        nodes = list(values)
        for node in nodes:
            if type(node) in (dict, list):
                nodes += node.values() if type(node) is dict else node
            elif type(node) is str:
                self._left -= len(node) // _CHARACTERS_IN_A_VALUE
            if len(nodes) > self._left:
                subject = "the patches, each with the template that it changes,"
                raise too_large(f"{subject} have more than {MOST_WORKLOAD_VALUES:,} values.", "Use fewer patches.")
        self._left -= len(nodes)


def too_deep(value: Any, most: int = MOST_DEPTH) -> bool:
    return _encode(value, most) is None


def has_more_values(json: bytes | bytearray, most: int) -> bool:
    """Count values without parsing them. The count can be too high, but never too low."""
    return len(json) > most and sum(map(json.count, (b",", b"[", b"{"))) > most


def _encode(value: Any, most: int = MOST_DEPTH) -> bytes | None:
    """Return None if the value is too deep. The encoder's own limit finds that much faster than a walk in Python."""
    try:
        return orjson.dumps(_nest(_ENCODER_DEPTH - most), default=lambda _: value)
    except orjson.JSONEncodeError:
        return None


@cache
def _nest(levels: int) -> object:
    """Return lists in lists, around a placeholder for which the encoder has to ask its `default`."""
    return [_nest(levels - 1)] if levels else object()


def _has_more_nodes(value: Any, most: int) -> bool:
    nodes = [value]
    for node in nodes:
        if type(node) in (dict, list):
            nodes += node.values() if type(node) is dict else node
            if len(nodes) > most:
                return True
    return False
