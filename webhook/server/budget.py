"""Shares something scarce, such as connections or memory, among clients that nobody has authenticated.

A server that refuses newcomers when it is full can be locked by whoever fills it first. So a newcomer always gets in,
and the address that holds the most gives up its oldest claim. A client that floods the server evicts only itself.
"""

from collections import Counter
from collections.abc import Callable

Evict = Callable[[], None]  # It frees what was claimed, and also identifies the claim.


class Budget:
    def __init__(self, most: int) -> None:
        self._room = most
        self._claims: dict[str, dict[Evict, int]] = {}  # For each address, the oldest comes first.
        self._totals: Counter[str] = Counter()

    def claim(self, address: str, evict: Evict, amount: int) -> None:
        """Make a claim, or add to one. Then evict claims until the others fit, which may include this one."""
        claims = self._claims.setdefault(address, {})
        claims[evict] = claims.get(evict, 0) + amount
        self._totals[address] += amount
        self._room -= amount
        while self._room < 0:
            [(largest, _)] = self._totals.most_common(1)
            evict_oldest = next(iter(self._claims[largest]))
            self.release(largest, evict_oldest)
            evict_oldest()

    def renew(self, address: str, evict: Evict) -> None:
        """Make a claim the newest of its address."""
        if evict in (claims := self._claims.get(address, {})):
            claims[evict] = claims.pop(evict)

    def release(self, address: str, evict: Evict) -> None:
        if evict in (claims := self._claims.get(address, {})):
            amount = claims.pop(evict)
            self._totals[address] -= amount
            self._room += amount
            if not claims:
                del self._claims[address], self._totals[address]
