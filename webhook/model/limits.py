"""How large an input may be. docs/operations.md gives the reasons."""

from typing import Any

MOST_BYTES = 16 * 2**20
MOST_DEPTH = 100  # A TrainJob's managedFields, inside a review, reach about 30.
MOST_VALUES = 1_000_000  # In one YAML document, with its aliases expanded.


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH):
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder if type(holder) is list else ())
            if type(item) in (dict, list)
        ]
        if not level:
            return False
    return True
