"""The roles of a workload, and the jobs of a team, often share their volumes, variables and other parts.

One check of each is enough, since its verdict depends on nothing but its text.
"""

from typing import Any

import orjson

from webhook.model.shape import Faults, Shape

_MOST_BYTES = 2 * 2**20
_BYTES_OF_AN_ENTRY = 150


class PassedParts:
    """The parts in which no fault was found. When they take too much memory, all of them are forgotten."""

    def __init__(self) -> None:
        self._texts: list[set[bytes]] = []  # One set for each shape. As values in Python, 1 would be equal to true.
        self._bytes = 0

    def remember(self, shape: Shape) -> Shape:
        """Return the same shape, which does not look again at a value that has passed."""
        passed: set[bytes] = set()
        self._texts.append(passed)

        def check(value: Any) -> Faults:
            if (text := orjson.dumps(value)) in passed:
                return ()
            if not (faults := shape.faults(value)):
                passed.add(bytes(memoryview(text)))  # The encoder's own buffer is far larger than its text.
                self._bytes += len(text) + _BYTES_OF_AN_ENTRY
                if self._bytes > _MOST_BYTES:
                    self.clear()
            return faults

        return Shape(check, shape.trim)

    def clear(self) -> None:
        for passed in self._texts:
            passed.clear()
        self._bytes = 0


PASSED_PARTS = PassedParts()
remembered = PASSED_PARTS.remember
