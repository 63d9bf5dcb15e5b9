"""The most that Kueue could ever admit to a ClusterQueue, if everything that it may borrow were idle."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, Missing, look_up, scope_of
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse
from webhook.model.tree import Json, dig


class Slot(NamedTuple):
    flavor: str
    resource: str


class Quota(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


Amounts = dict[Slot, int]

_NO_QUOTA = Quota()


class _Subtree(NamedTuple):
    quotas: dict[Slot, Quota]  # The quotas of the ClusterQueue or Cohort at its top.
    amounts: Amounts  # Its own quota, and all that its members lend it.


def quotas_of(node: Json) -> dict[Slot, Quota]:
    """Return the quotas of a ClusterQueue or a Cohort."""
    return {
        Slot(flavor["name"], resource["name"]): Quota(
            parse(resource.get("nominalQuota") or 0),
            _parse_limit(resource.get("borrowingLimit")),
            _parse_limit(resource.get("lendingLimit")),
        )
        for group in dig(node, "spec", "resourceGroups") or ()
        for flavor in group.get("flavors") or ()
        for resource in flavor.get("resources") or ()
    }


def nominal_of(queue: Json) -> Amounts:
    return _leaf(queue).amounts


def sum_over_flavors(amounts: Amounts) -> Resources:
    summed = Counter[str]()
    for slot, amount in amounts.items():
        summed[slot.resource] += amount
    return dict(summed)


def ceilings_of(queue: Json, cache: Cache) -> Amounts | None:
    """Return None if the queue's tree of cohorts cannot be seen whole, or has a cycle, which makes it inactive."""
    cohorts = list(_cohorts_above(queue, cache))
    if any(cohort is None for _, cohort in cohorts):
        return None
    slots = list(quotas_of(queue))
    subtrees = _subtrees(cohorts[-1][0], slots, cache) if cohorts else {}
    if subtrees is None or not all(name in subtrees for name, _ in cohorts):
        return None
    line = [_leaf(queue), *(subtrees[name] for name, _ in cohorts)]
    ceilings = dict(line.pop().amounts)
    for quotas, subtree in reversed(line):
        for slot in slots:
            quota = quotas.get(slot, _NO_QUOTA)
            ceilings[slot] += _count_kept(subtree[slot], quota)
            if quota.borrowing_limit is not None:
                ceilings[slot] = min(ceilings[slot], subtree[slot] + quota.borrowing_limit)
    return ceilings


def is_under_a_cycle(queue: Json, cache: Cache) -> bool:
    names = [name for name, _ in _cohorts_above(queue, cache)]
    return len(set(names)) < len(names)


def _cohorts_above(queue: Json, cache: Cache) -> Iterator[tuple[str, Json | None]]:
    """Yield the nearest cohort first. One need not exist as an object. None ends a line that cannot be followed."""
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


def _subtrees(root: str, slots: Sequence[Slot], cache: Cache) -> dict[str, _Subtree] | None:
    """Return the subtree under each cohort of a tree."""
    if kinds.CLUSTER_QUEUE in cache.malformed or kinds.COHORT in cache.malformed:
        return None  # The object that cannot be read may be one that lends.
    tree = [(root, "", look_up(cache, Ref(kinds.COHORT, root)))]
    subtrees: dict[str, _Subtree] = {}
    for name, _, cohort in tree:
        queues, cohorts = cache.list(kinds.CLUSTER_QUEUE, name), cache.list(kinds.COHORT, name)
        if isinstance(queues, Missing) or isinstance(cohorts, Missing):
            return None
        quotas = quotas_of(cohort)
        subtrees[name] = _Subtree(quotas, {slot: quotas.get(slot, _NO_QUOTA).nominal for slot in slots})
        for queue in queues:
            _lend(subtrees[name].amounts, _leaf(queue))
        tree += [(cohort["metadata"]["name"], name, cohort) for cohort in cohorts]
    for name, parent, _ in reversed(tree[1:]):  # Each cohort is complete before its parent is reached.
        _lend(subtrees[parent].amounts, subtrees[name])
    return subtrees


def _leaf(queue: Json) -> _Subtree:
    quotas = quotas_of(queue)
    return _Subtree(quotas, {slot: quota.nominal for slot, quota in quotas.items()})


def _lend(cohort: Amounts, member: _Subtree) -> None:
    for slot, amount in member.amounts.items():
        if slot in cohort:
            cohort[slot] += amount - _count_kept(amount, member.quotas.get(slot, _NO_QUOTA))


def _count_kept(subtree: int, quota: Quota) -> int:
    return 0 if quota.lending_limit is None else max(0, subtree - quota.lending_limit)


def _parse_limit(quantity: str | float | None) -> int | None:
    return None if quantity is None else parse(quantity)
