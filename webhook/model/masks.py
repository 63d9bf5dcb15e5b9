"""Sets of nodes as integers. Each node has one bit, so a question about thousands of nodes costs a few ANDs."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import accumulate
from operator import or_
from typing import Generic, TypeVar

Mask = int
V = TypeVar("V", bound=Hashable)


class Table(Generic[V]):
    """For each key, and for each value of that key, the nodes that have it."""

    def __init__(self) -> None:
        self.keys: dict[str, Mask] = {}
        self._values: dict[str, dict[V, Mask]] = {}
        self._rows: dict[int, tuple[tuple[str, V], ...]] = {}
        self._shared: dict[tuple[str, V], tuple[str, V]] = {}  # Most labels are on many nodes, so the rows share them.

    def having(self, key: str) -> Mask:
        return self.keys.get(key, 0)

    def values(self, key: str) -> Mapping[V, Mask]:
        return self._values.get(key) or {}

    def set_row(self, position: int, pairs: Iterable[tuple[str, V]]) -> bool:
        """Replaces the keys and values of the node at one bit position. Returns whether anything changed."""
        old, new = set(self._rows.get(position, ())), set(pairs)
        if old == new:
            return False
        bit = 1 << position
        for key, value in old:
            values = self._values[key]
            values[value] &= ~bit
            self.keys[key] &= ~bit
            if not values[value]:
                del values[value], self._shared[key, value]
            if not values:
                del self._values[key], self.keys[key]
        for key, value in new:
            values = self._values.setdefault(key, {})
            values[value] = values.get(value, 0) | bit
            self.keys[key] = self.keys.get(key, 0) | bit
        self._rows[position] = tuple(self._shared.setdefault(pair, pair) for pair in new)
        return True


class Ranking:
    """Nodes sorted by one number, such as their memory. A node that has no such number is left out."""

    def __init__(self, nodes_by_number: Mapping[int, Mask]) -> None:
        self._numbers = sorted(number for number, nodes in nodes_by_number.items() if nodes)
        from_the_top = accumulate((nodes_by_number[number] for number in reversed(self._numbers)), or_, initial=0)
        self._at_least = list(from_the_top)[::-1]  # One for each number, and then the empty set.

    @property
    def everyone(self) -> Mask:
        return self._at_least[0]

    def at_least(self, number: int) -> Mask:
        return self._at_least[bisect_left(self._numbers, number)]

    def largest(self, nodes: Mask) -> int:
        """The largest number that one of these nodes has, or 0."""
        above = bisect_left(self._at_least, True, key=lambda mask: not mask & nodes)
        return self._numbers[above - 1] if above else 0

    def smallest(self, nodes: Mask) -> int:
        """The smallest number among these nodes, which must all have one."""
        return self._numbers[bisect_left(self._at_least, True, key=lambda mask: mask & nodes != nodes) - 1]

    def steps(self, nodes: Mask) -> Iterator[tuple[int, int]]:
        """Each number, from the smallest, with how many of these nodes have at least that number."""
        for number, at_least in zip(self._numbers, self._at_least, strict=False):
            yield number, (at_least & nodes).bit_count()
