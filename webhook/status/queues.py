"""How full each queue is, which workloads hold it, and which wait for it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache as memoized
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from webhook import kueue
from webhook.gangs.priority import priority_of
from webhook.model import keys, kinds
from webhook.model.cache import found
from webhook.model.kinds import kind_of
from webhook.model.quantity import Resources, parse, render_all, total
from webhook.model.tree import Json, annotations_of, dig
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Groups, Progress
from webhook.status.context import Reason
from webhook.status.report import Competitors, Report
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS
from webhook.workloads.workload import controller_of

_MOST_NAMED = 5
_MOST_LISTED = 50
_IN_LINE = ("QueueFull", "Unschedulable", "SchedulerSilent", "Unknown")  # These would start if there were room.


class QueueSummary(NamedTuple):
    name: str
    capacity: Resources | None  # These two are None if the user may not read the queue.
    in_use: Resources | None
    running: int
    waiting: int

    def as_json(self) -> Json:
        capacity, in_use = (None if each is None else render_all(each) for each in (self.capacity, self.in_use))
        counts = {"running": self.running, "waiting": self.waiting}
        return {"name": self.name, "capacity": capacity, "inUse": in_use, **counts}


class _Tenant(NamedTuple):
    """A workload that holds part of a queue, or waits for it."""

    namespace: str
    name: str  # This is of the form `job/train`.
    holds: bool
    turn: tuple[int, str]  # The lowest goes first. It is the negated priority, and then the time of creation.


class _Line(NamedTuple):
    """The workloads of one queue."""

    holders: list[_Tenant]
    waiting: list[tuple[tuple[int, str], str, str]]  # These are in order, each as its `_place`.
    complete: bool  # Whether the workloads of every namespace were counted.


def summarize(reports: Iterable[Report], cache: UserCache) -> list[QueueSummary]:
    """Summarize the queues of these workloads. The amounts are the whole queue's, but only these are counted."""
    states: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for report in reports:
        if report.queue:
            # A queue that is no scheduler's is a Kueue LocalQueue, whose name is unique only in its namespace.
            name = report.queue if report.scheduler else f"{report.namespace}/{report.queue}"
            states[report.scheduler, name][report.state] += 1
    summaries = []
    for (scheduler, name), count in sorted(states.items()):
        capacity, in_use = _usage(scheduler, name, cache) or (None, None)
        summaries.append(QueueSummary(name, capacity, in_use, count["Running"], count["Pending"]))
    return summaries


def _usage(scheduler: str, name: str, cache: UserCache) -> tuple[Resources, Resources] | None:
    if scheduler:
        queues = SCHEDULERS[scheduler].queues
        return queues.usage(name, cache) if queues else None
    namespace, _, local_queue = name.partition("/")
    ref = kueue.cluster_queue_of(namespace, local_queue, cache)
    if not ref or not (queue := found(cache, ref)):
        return None
    flavors = (each for group in dig(queue, "spec", "resourceGroups") or () for each in group.get("flavors") or ())
    try:
        return _sum_of(flavors, "nominalQuota"), _sum_of(dig(queue, "status", "flavorsUsage") or (), "total")
    except (AttributeError, KeyError, TypeError, ValueError):  # No shape covers the status, so it may be malformed.
        return None


def _sum_of(flavors: Iterable[Json], field: str) -> Resources:
    entries = (entry for flavor in flavors for entry in flavor.get("resources") or ())
    return total((1, {entry["name"]: parse(entry.get(field) or 0)}) for entry in entries)


def read_other_groups(reports: Iterable[Report], namespace: str | None, cache: UserCache) -> None:
    """Ask for the lists that `with_competitors` needs, so that it does not have to sort a queue twice."""
    for scheduler in {report.scheduler for report in reports if report.cause == "QueueFull"}:
        if namespace and (groups := SCHEDULERS[scheduler].groups) and groups.phases:
            cache.every(groups.kind)
    cache.every(kinds.PRIORITY_CLASS)


def with_competitors(
    reports: Sequence[Report], neighbours: Sequence[Report], namespace: str | None, cache: UserCache
) -> list[Report]:
    """Tell each workload whose queue is full which workloads hold that queue, and how many wait ahead of it.

    `neighbours` has every workload of `namespace`, or of the cluster if that is None. The workloads of other
    namespaces are known by their PodGroups, which takes one list and not a dozen for each namespace.
    """
    by_queue = defaultdict[tuple[str, str | None], list[Report]](list)
    for neighbour in neighbours:
        if neighbour.scheduled or _is_active(neighbour):
            by_queue[neighbour.scheduler, neighbour.queue].append(neighbour)

    @memoized
    def line_of(scheduler: str, queue: str) -> _Line:
        tenants = [_tenant(neighbour, cache) for neighbour in by_queue[scheduler, queue]]
        groups = SCHEDULERS[scheduler].groups
        if not namespace or not groups or not groups.phases:  # Without phases, a PodGroup does not say if it holds.
            return _sort_line(tenants, namespace is None)
        everywhere = cache.every(groups.kind)
        others = (group for group in everywhere or () if group["metadata"]["namespace"] != namespace)
        return _sort_line([*tenants, *_owners_of(others, groups, queue, cache)], everywhere is not None)

    return [
        _among(report, line_of(report.scheduler, report.queue), cache) if report.cause == "QueueFull" else report
        for report in reports
    ]


def _sort_line(tenants: Sequence[_Tenant], complete: bool) -> _Line:
    waiting = sorted(_place(tenant) for tenant in tenants if not tenant.holds)
    return _Line([tenant for tenant in tenants if tenant.holds], waiting, complete)


def _place(tenant: _Tenant) -> tuple[tuple[int, str], str, str]:
    """Times are in whole seconds, so names break the ties."""
    return tenant.turn, tenant.namespace, tenant.name


def _is_active(report: Report) -> bool:
    return report.state == "Running" or report.cause in _IN_LINE


def _tenant(report: Report, cache: UserCache) -> _Tenant:
    holds = report.state == "Running" or bool(report.scheduled)
    turn = (-priority_of(report.priority_class, cache), report.created)
    return _Tenant(report.namespace, f"{WORDS[report.kind]}/{report.name}", holds, turn)


def _owners_of(pod_groups: Iterable[Json], groups: Groups, queue: str, cache: UserCache) -> Iterator[_Tenant]:
    seen = set()
    for group in pod_groups:
        metadata, phase = group["metadata"], dig(group, "status", "phase")
        if (dig(group, "spec", "queue") or "default") != queue or phase == "Completed":
            continue
        owner = controller_of(group) or {"kind": "PodGroup", "name": metadata["name"]}
        word = WORDS[kind] if (kind := kind_of(owner)) and kind in WORDS else str(owner.get("kind"))
        word, _, name = (annotations_of(group).get(keys.WORKLOAD) or f"{word}/{owner.get('name')}").partition("/")
        if (metadata["namespace"], word, name) not in seen:
            seen.add((metadata["namespace"], word, name))
            holds = groups.phases.get(phase) in (Progress.ENQUEUED, Progress.STARTED)
            turn = (-priority_of(dig(group, "spec", "priorityClassName") or "", cache), metadata["creationTimestamp"])
            yield _Tenant(metadata["namespace"], f"{word.lower()}/{name}", holds, turn)


def _among(report: Report, line: _Line, cache: UserCache) -> Report:
    assert report.reason
    own, complete = _tenant(report, cache), line.complete
    holders = list(islice((holder for holder in line.holders if holder != own), _MOST_LISTED))
    ahead = bisect_left(line.waiting, _place(own))
    names = [
        each.name if each.namespace == own.namespace else f"{each.name} in {each.namespace}"
        for each in holders[:_MOST_NAMED]
    ]
    unnamed = len(line.holders) - own.holds - len(names)
    more = f" and {unnamed} more" if unnamed > 0 else ""
    facts = [f"the queue is held by {', '.join(names)}{more}"] if names else []
    if names or ahead:
        facts.append(f"{ahead} {'workload waits' if ahead == 1 else 'workloads wait'} ahead of this one")
    if not complete:
        facts.append("workloads in other namespaces are not counted")
    listed = tuple((each.namespace, each.name) for each in holders)
    reason = Reason("; ".join([report.reason.message, *facts]), report.reason.fix)
    return replace(report, reason=reason, competitors=Competitors(listed, ahead, complete))
