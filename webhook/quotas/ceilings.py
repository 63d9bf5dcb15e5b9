"""The most that Kueue could ever admit to a ClusterQueue, if everything that it may borrow were idle."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, Missing, found, scope_of
from webhook.model.kinds import Ref
from webhook.model.quantity import parse
from webhook.model.tree import Json, dig


class Slot(NamedTuple):
    flavor: str
    resource: str


class Quota(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


Amounts = dict[Slot, int]


def quotas_of(node: Json) -> dict[Slot, Quota]:
    """Of a ClusterQueue or a Cohort."""
    return {
        Slot(flavor["name"], each["name"]): Quota(
            parse(each.get("nominalQuota") or 0), _limit(each.get("borrowingLimit")), _limit(each.get("lendingLimit"))
        )
        for group in dig(node, "spec", "resourceGroups") or ()
        for flavor in group.get("flavors") or ()
        for each in flavor.get("resources") or ()
    }


def nominal_of(queue: Json) -> Amounts:
    return {slot: quota.nominal for slot, quota in quotas_of(queue).items()}


def ceilings_of(queue: Json, cache: Cache) -> Amounts | None:
    """None if the queue's cohorts cannot all be seen, or form a cycle, which makes it inactive."""
    cohorts = list(_cohorts_above(queue, cache))
    if any(cohort is None for _, cohort in cohorts):
        return None
    slots = list(quotas_of(queue))
    line = [(quotas_of(queue), nominal_of(queue))]
    line += [(quotas_of(cohort or {}), _subtree(name, slots, cache)) for name, cohort in cohorts]
    ceilings = dict(line.pop()[1])
    for quotas, subtree in reversed(line):
        for slot in slots:
            quota = quotas.get(slot, Quota())
            ceilings[slot] += _kept(subtree[slot], quota)
            if quota.borrowing_limit is not None:
                ceilings[slot] = min(ceilings[slot], subtree[slot] + quota.borrowing_limit)
    return ceilings


def is_under_a_cycle(queue: Json, cache: Cache) -> bool:
    names = [name for name, _ in _cohorts_above(queue, cache)]
    return len(set(names)) < len(names)


def _cohorts_above(queue: Json, cache: Cache) -> Iterator[tuple[str, Json | None]]:
    """Nearest first. A cohort need not exist as an object. The last is None where the line cannot be followed."""
    seen = set()
    name = scope_of(kinds.CLUSTER_QUEUE, queue)
    while name:
        cohort = UNKNOWN if name in seen else cache.get(Ref(kinds.COHORT, name))
        seen.add(name)
        if isinstance(cohort, Missing):
            yield name, {} if cohort is ABSENT else None
            return
        yield name, cohort
        name = scope_of(kinds.COHORT, cohort)


def _subtree(cohort: str, slots: list[Slot], cache: Cache) -> Amounts:
    """A cohort's own quota and all that its members lend it."""
    own = quotas_of(found(cache, Ref(kinds.COHORT, cohort)))
    amounts = {slot: own.get(slot, Quota()).nominal for slot in slots}
    members = [(queue, nominal_of(queue)) for queue in cache.list(kinds.CLUSTER_QUEUE, cohort)]
    members += [(each, _subtree(each["metadata"]["name"], slots, cache)) for each in cache.list(kinds.COHORT, cohort)]
    for member, subtree in members:
        quotas = quotas_of(member)
        for slot in slots:
            held = subtree.get(slot, 0)
            amounts[slot] += held - _kept(held, quotas.get(slot, Quota()))
    return amounts


def _kept(subtree: int, quota: Quota) -> int:
    return 0 if quota.lending_limit is None else max(0, subtree - quota.lending_limit)


def _limit(quantity: str | float | None) -> int | None:
    return None if quantity is None else parse(quantity)
