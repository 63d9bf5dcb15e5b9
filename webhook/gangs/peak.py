"""The most of a resource that a workload can hold at one moment."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from webhook.gangs.stages import has_stages
from webhook.workloads.workload import Role


def measure_peak(roles: Sequence[Role], amounts: Sequence[int]) -> int:
    """Return the largest sum of `amounts`, which has one for each role, over roles that can run side by side.

    A role can take over what an earlier stage has freed. The peak is the total, less the most that can be handed on in
    this way, which is a maximum flow.
    """
    if not has_stages(roles):
        return sum(amounts)
    flow = _Flow(list(_finished_before(roles)), amounts)
    return sum(amount - flow.take(index, amount) for index, amount in enumerate(amounts))


def _finished_before(roles: Sequence[Role]) -> Iterator[int]:
    """Yield, for each role, the roles that have ended when it starts. That is an integer, with one bit for each."""
    bits, finished = {role.name: 1 << index for index, role in enumerate(roles)}, dict[str, int]()
    for role in roles:
        finished[role.name] = 0
        for earlier, keeps_running in role.after:
            finished[role.name] |= finished[earlier] | (0 if keeps_running else bits[earlier])
        yield finished[role.name]


class _Flow:
    def __init__(self, finished: Sequence[int], amounts: Sequence[int]) -> None:
        self._finished = finished
        self._spare = list(amounts)  # What each role frees and has not handed on.
        self._given: list[dict[int, int]] = [{} for _ in amounts]  # What each role has handed on, by its taker.

    def take(self, role: int, wanted: int) -> int:
        """Let a role take over as much as it can, and return how much that is."""
        taken = 0
        while taken < wanted and (path := self._find_path(role)):
            moves = [(giver, taker) for (_, taker), (giver, _) in pairwise(path)]
            amount = min(wanted - taken, self._spare[path[0][0]], *(self._given[old][new] for old, new in moves))
            self._spare[path[0][0]] -= amount
            for giver, taker in path:
                self._given[giver][taker] = self._given[giver].get(taker, 0) + amount
            for giver, taker in moves:
                self._given[giver][taker] -= amount
            taken += amount
        return taken

    def _find_path(self, role: int) -> list[tuple[int, int]]:
        """Return pairs of a giver and a taker. The first giver has some to spare, and its taker lets go of the next."""
        paths: dict[int, list[tuple[int, int]]] = {role: []}
        takers, seen = [role], 0
        for taker in takers:
            givers = self._finished[taker] & ~seen
            seen |= givers
            while givers:
                giver = givers.bit_length() - 1
                givers ^= 1 << giver
                if self._spare[giver]:
                    return [(giver, taker), *paths[taker]]
                for other, amount in self._given[giver].items():
                    if amount and other not in paths:
                        paths[other] = [(giver, taker), *paths[taker]]
                        takers.append(other)
        return []
