"""The stages of a workload, and which of them run at the same time.

Workers that keep running until their launcher has started are a gang of their own. Two such jobs could each start
their workers and leave no room for either launcher, so the workers' group also reserves the launcher's resources.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, zip_longest
from math import gcd

from webhook.gangs.gang import Gang, Member
from webhook.model.quantity import Resources
from webhook.workloads.workload import Role

_DIGITS_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")


class _Sums:
    """Adds up one amount of each role in a set. Its time depends on the amounts' digits, and not on the set."""

    def __init__(self, amounts: Sequence[int]) -> None:
        self._unit = gcd(*amounts) or 1
        rows = [f"{amount // self._unit:b}"[::-1] for amount in reversed(amounts)]
        # For each binary digit, this is the set of the roles whose amount has it.
        self._sets = [int("".join(column), 2) for column in zip_longest(*rows, fillvalue="0")]

    def over(self, roles: int) -> int:
        return self._unit * sum([(roles & having).bit_count() << digit for digit, having in enumerate(self._sets)])


class Stages:
    """Each of 500 stages can run beside all earlier ones. So a set of roles is an integer, with one bit for each."""

    def __init__(self, gangs: Sequence[Gang], roles: Sequence[Role]) -> None:
        self._members = [member for gang in gangs for member in gang.members]
        self._bits = {member.role.name: 1 << index for index, member in enumerate(self._members)}
        self._amounts = {
            name: _Sums([member.pods * member.requests.get(name, 0) for member in self._members])
            for name in dict.fromkeys(name for member in self._members for name in member.requests)
        }
        self._pods = _Sums([member.pods for member in self._members])
        running = self._running_beside(roles)
        # For each gang, these are its own roles and the earlier ones that are still running when it starts.
        self.together = [self._own(gang) | running[gang.members[0].role.name] for gang in gangs]

    def set_of(self, names: Iterable[str]) -> int:
        return sum(self._bits.get(name, 0) for name in names)

    def members(self, roles: int) -> tuple[Member, ...]:
        return tuple(compress(self._members, _flags(roles)))

    def pods(self, roles: int) -> int:
        return self._pods.over(roles)

    def resources(self, roles: int) -> Resources:
        return {name: summed for name, amounts in self._amounts.items() if (summed := amounts.over(roles))}

    def reservations(self, live: Sequence[Gang], started: int) -> dict[str, Resources]:
        """Return what each live gang reserves for the roles that have not `started`, by the gang's name.

        Room for a later stage is reserved by the last of the live gangs that will run beside it.
        """
        not_started = ~started
        latest_first = [(gang.name, self._own(gang)) for gang in reversed(live)]
        reserved: dict[str, Resources] = {}
        for roles in self._largest:
            holder = next((entry for entry in latest_first if entry[1] & roles), None) if roles & not_started else None
            if not holder:
                continue
            freed = self.resources(holder[1] & ~roles)  # These roles will have finished by then.
            held = reserved.setdefault(holder[0], {})
            for name, amount in self.resources(roles & not_started).items():
                if amount - freed.get(name, 0) > held.get(name, 0):
                    held[name] = amount - freed.get(name, 0)
        return reserved

    @cached_property
    def _largest(self) -> list[int]:
        """The sets of roles that run together and are not part of a larger such set."""
        largest: list[int] = []
        for roles in sorted(self.together, key=int.bit_count, reverse=True):
            if all(roles & ~other for other in largest):
                largest.append(roles)
        return largest

    def _running_beside(self, roles: Sequence[Role]) -> dict[str, int]:
        running: dict[str, int] = {}
        finished: dict[str, int] = {}
        for role in roles:  # A role can only wait for earlier ones.
            ready = complete = 0
            for earlier, keeps_running in role.after:
                complete |= finished[earlier] | (0 if keeps_running else self._bits.get(earlier, 0))
                ready |= (running[earlier] | self._bits.get(earlier, 0)) if keeps_running else 0
            running[role.name], finished[role.name] = ready & ~complete, complete
        return running

    def _own(self, gang: Gang) -> int:
        return self.set_of(member.role.name for member in gang.members)


def has_stages(roles: Iterable[Role]) -> bool:
    return any(role.after for role in roles)


def _flags(roles: int) -> bytes:
    return f"{roles:b}"[::-1].encode().translate(_DIGITS_AS_FLAGS)
