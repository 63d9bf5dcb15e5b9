"""The line in each queue: which workloads hold it, which wait for it, and which have overtaken those."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache as memoized
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from webhook.gangs.priority import priority_of
from webhook.model import keys, kinds
from webhook.model.finding import counted
from webhook.model.kinds import kind_of
from webhook.model.quantity import Resources, parse_all
from webhook.model.settings import Settings
from webhook.model.shape import QUANTITIES
from webhook.model.tree import Json, annotations_of, dig
from webhook.policy.accelerators import count_accelerators
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Groups, Progress
from webhook.status.context import Reason
from webhook.status.report import Competitors, Report
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS
from webhook.workloads.workload import controller_of

_MOST_NAMED = 5
_MOST_LISTED = 50
_KUEUE = "kueue"  # This stands in for the scheduler in the name of a ClusterQueue's line.
_AGAINST_OVERTAKING = (
    "Smaller jobs can go on taking the room as it comes free. Ask your platform team to hold them back"
)

_LineName = tuple[str, str | None]  # A scheduler and a queue.


class _Tenant(NamedTuple):
    """A workload that holds part of a queue, or waits for it."""

    namespace: str
    name: str  # This is of the form `job/train`.
    holds: bool
    turn: tuple[int, str]  # The lowest goes first. It is the negated priority, and then the time of creation.
    size: int  # Its accelerators. This is 0 if it has none, or if they are not known.


class _Line(NamedTuple):
    """The workloads of one queue."""

    holders: list[_Tenant]
    waiting: list[tuple[tuple[int, str], str, str]]  # These are in order, each as its `_place`.
    complete: bool  # Whether the workloads of every namespace were counted.
    smaller: dict[tuple[int, int], list[str]]  # By a size and a negated priority, when the lesser holders were created.


def competes(report: Report) -> bool:
    """Return whether other workloads are why this one waits."""
    return report.cause in ("QueueFull", "ClusterFull") or (report.cause == "Kueue" and report.is_in_line)


def sort_reports(reports: Iterable[Report], cache: UserCache) -> list[Report]:
    """Put first what runs, then what is in line in the order of its turn, and then what waits for something else."""

    def rank(report: Report) -> tuple[object, ...]:
        if report.is_in_line:
            return 1, _find_turn(report, cache), report.namespace, report.title
        return 2 * (report.state == "Pending"), (), report.namespace, report.title

    return sorted(reports, key=rank)


def read_other_groups(reports: Iterable[Report], namespace: str | None, cache: UserCache) -> None:
    """Ask for the lists that `with_competitors` needs, so that it does not have to sort a queue twice."""
    for name in {_name_line(report)[0] for report in reports if competes(report)}:
        if namespace and (groups := _groups_of(name)):
            cache.every(groups.kind)
    cache.every(kinds.PRIORITY_CLASS)


def with_competitors(
    reports: Sequence[Report], neighbours: Sequence[Report], namespace: str | None, settings: Settings, cache: UserCache
) -> list[Report]:
    """Tell each workload that competes which workloads hold its queue, and how many wait ahead of it.

    `neighbours` has every workload of `namespace`, or of the cluster if that is None. The workloads of other
    namespaces are known by their PodGroups, which takes one list and not a dozen for each namespace.
    """
    by_queue = defaultdict[_LineName, list[Report]](list)
    for neighbour in neighbours:
        if _holds(neighbour) or neighbour.is_in_line:
            for name in {_name_line(neighbour), _name_kueue_line(neighbour) or _name_line(neighbour)}:
                by_queue[name].append(neighbour)

    @memoized
    def count_size(amounts: tuple[tuple[str, int], ...]) -> int:
        return count_accelerators(dict(amounts), settings)

    def make_tenant(report: Report, line: _LineName) -> _Tenant:
        holds = _holds(report) or (line[0] == _KUEUE and report.cause != "Kueue")
        size = count_size(tuple(report.asks.items()))
        return _Tenant(report.namespace, report.title, holds, _find_turn(report, cache), size)

    @memoized
    def line_of(name: _LineName) -> _Line:
        tenants = [make_tenant(neighbour, name) for neighbour in by_queue[name]]
        if not namespace or not (groups := _groups_of(name[0])):
            return _sort_line(tenants, namespace is None)
        everywhere = cache.every(groups.kind)
        others = (group for group in everywhere or () if group["metadata"]["namespace"] != namespace)
        return _sort_line([*tenants, *_owners_of(others, groups, name[1], cache, settings)], everywhere is not None)

    return [
        _add_competitors(report, make_tenant(report, name := _name_line(report)), line_of(name))
        if competes(report)
        else report
        for report in reports
    ]


def _groups_of(scheduler: str) -> Groups | None:
    """Without phases, a PodGroup does not say whether it holds anything."""
    groups = SCHEDULERS[scheduler].groups if scheduler in SCHEDULERS else None
    return groups if groups and groups.phases else None


def _name_line(report: Report) -> _LineName:
    """A workload is in Kueue's line until it is admitted, and then in its scheduler's."""
    return (report.cause == "Kueue" and _name_kueue_line(report)) or (report.scheduler, report.queue)


def _name_kueue_line(report: Report) -> _LineName | None:
    place = report.kueue
    return (_KUEUE, place.cluster_queue or f"{report.namespace}/{place.local_queue}") if place else None


def _sort_line(tenants: Sequence[_Tenant], complete: bool) -> _Line:
    waiting = sorted(_place(tenant) for tenant in tenants if not tenant.holds)
    return _Line([tenant for tenant in tenants if tenant.holds], waiting, complete, {})


def _place(tenant: _Tenant) -> tuple[tuple[int, str], str, str]:
    """Times are in whole seconds, so names break the ties."""
    return tenant.turn, tenant.namespace, tenant.name


def _holds(report: Report) -> bool:
    return report.state == "Running" or bool(report.scheduled)


def _find_turn(report: Report, cache: UserCache) -> tuple[int, str]:
    if report.kueue and report.kueue.priority is not None:
        return -report.kueue.priority, report.created
    return -priority_of(report.priority_class, cache), report.created


def _owners_of(
    pod_groups: Iterable[Json], groups: Groups, queue: str | None, cache: UserCache, settings: Settings
) -> Iterator[_Tenant]:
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
            progress = groups.phases.get(phase)
            holds = progress in (Progress.ENQUEUED, Progress.STARTED)
            turn = (-priority_of(dig(group, "spec", "priorityClassName") or "", cache), metadata["creationTimestamp"])
            size = count_accelerators(_read_reserved(group), settings) if progress is Progress.STARTED else 0
            yield _Tenant(metadata["namespace"], f"{word.lower()}/{name}", holds, turn, size)


def _read_reserved(group: Json) -> Resources:
    amounts = dig(group, "spec", "minResources") or {}
    return {} if QUANTITIES.faults(amounts) else parse_all(amounts)


def _count_overtakers(own: _Tenant, line: _Line) -> int:
    """Count the holders that are smaller and younger, and have no higher priority."""
    if (key := (own.size, own.turn[0])) not in line.smaller:
        lesser = (holder for holder in line.holders if 0 < holder.size < own.size and holder.turn[0] >= own.turn[0])
        line.smaller[key] = sorted(holder.turn[1] for holder in lesser)
    return len(line.smaller[key]) - bisect_right(line.smaller[key], own.turn[1])


def _add_competitors(report: Report, own: _Tenant, line: _Line) -> Report:
    """For ClusterFull, the message has named those that hold the nodes, which may be in any queue."""
    assert report.reason
    holders = list(islice((holder for holder in line.holders if holder != own), _MOST_LISTED))
    ahead, overtakers, fix = bisect_left(line.waiting, _place(own)), _count_overtakers(own, line), report.reason.fix
    names = [
        holder.name if holder.namespace == own.namespace else f"{holder.name} in {holder.namespace}"
        for holder in (holders[:_MOST_NAMED] if report.cause != "ClusterFull" else ())
    ]
    unnamed = len(line.holders) - own.holds - len(names)
    more = f" and {unnamed} more" if unnamed > 0 else ""
    facts = [f"the queue is held by {', '.join(names)}{more}"] if names else []
    if ahead or (names and not overtakers):
        facts.append(f"{ahead} {'workload waits' if ahead == 1 else 'workloads wait'} ahead of this one")
    if overtakers:
        verb = "has" if overtakers == 1 else "have"
        facts.append(f"{counted(overtakers, 'smaller, newer workload')} {verb} overtaken it")
        how = ", for example with queueingStrategy StrictFIFO" if report.cause == "Kueue" else " for a while"
        fix = f"{_AGAINST_OVERTAKING}{how}. {fix}"
    if not line.complete and (facts or report.cause == "QueueFull"):
        facts.append("workloads in other namespaces are not counted")
    listed = tuple((holder.namespace, holder.name) for holder in holders)
    reason = Reason("; ".join([report.reason.message, *facts]), fix)
    return replace(report, reason=reason, competitors=Competitors(listed, ahead, line.complete, overtakers))
