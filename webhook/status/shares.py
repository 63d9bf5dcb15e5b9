"""Each queue's share, limit and use. This is the part of `status` that Slurm's users know as `sinfo`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook import kueue
from webhook.kueue.ceilings import ceilings_of, nominal_of, sum_over_flavors
from webhook.model import keys, kinds
from webhook.model.cache import look_up
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse, render_all, total
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.policy.accelerators import is_accelerator
from webhook.schedulers import SCHEDULERS
from webhook.status.report import Report
from webhook.status.user_cache import UserCache


class QueueSummary(Struct, frozen=True):
    """The amounts are None if the user may not read the queue."""

    name: str
    running: int
    waiting: int
    cluster_queue: str | None = None  # A LocalQueue has the amounts of its ClusterQueue.
    share: Resources | None = None  # What it is entitled to, even when other queues are busy.
    limit: Resources | None = None  # The most that it can hold, with all that it may borrow.
    in_use: Resources | None = None
    borrowed: Resources | None = None

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.name.partition("/")[2], self.cluster_queue)

    def as_json(self) -> Json:
        amounts = {
            "capacity": self.share if self.cluster_queue else self.limit,
            "share": self.share,
            "limit": self.limit,
            "inUse": self.in_use,
            "borrowed": self.borrowed,
        }
        texts = {name: None if resources is None else render_all(resources) for name, resources in amounts.items()}
        counts = {"running": self.running, "waiting": self.waiting}
        return {"name": self.name, "clusterQueue": self.cluster_queue, **texts, **counts}


def summarize(
    reports: Iterable[Report], namespace: str | None, asked_for: str | None, cache: UserCache
) -> list[QueueSummary]:
    """The amounts are the whole queue's, but only these workloads are counted."""
    states: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for report in reports:
        if report.queue:
            # A queue that is no scheduler's is a Kueue LocalQueue, whose name is unique only in its namespace.
            name = report.queue if report.scheduler else f"{report.namespace}/{report.queue}"
            states[report.scheduler, name][report.state] += 1
    for key in _list_queues(namespace, asked_for, cache):
        states.setdefault(key, Counter())
    return [_summarize(scheduler, name, counts, cache) for (scheduler, name), counts in sorted(states.items())]


def sum_unqueued(reports: Sequence[Report], settings: Settings) -> Resources:
    held = total((1, report.holds) for report in reports if report.holds and not report.queue)
    return {name: amount for name, amount in held.items() if is_accelerator(name, settings)}


def _list_queues(namespace: str | None, asked_for: str | None, cache: UserCache) -> Iterable[tuple[str, str]]:
    """List the queues that are shown even when they are idle. In one namespace, those are its own."""
    wanted = (asked_for, namespace and labels_of(look_up(cache, Ref(kinds.NAMESPACE, namespace))).get(keys.QUEUE))
    names = set()
    for scheduler in SCHEDULERS.values():
        kind = scheduler.queues and scheduler.queues.kind
        for queue in (cache.every(kind) or ()) if kind and (not namespace or any(wanted)) else ():
            if kind and (name := queue["metadata"]["name"]) != kind.root and (not namespace or name in wanted):
                names.add(name)
                yield scheduler.name, name
    for queue in cache.every(kinds.LOCAL_QUEUE, namespace) or ():
        if dig(queue, "spec", "clusterQueue") not in names:  # Otherwise its mirror stands for it.
            yield "", f"{queue['metadata']['namespace']}/{queue['metadata']['name']}"


def _summarize(scheduler: str, name: str, counts: Mapping[str, int], cache: UserCache) -> QueueSummary:
    summary = QueueSummary(name, counts["Running"], counts["Pending"])
    if scheduler:
        if not (queues := SCHEDULERS[scheduler].queues) or not (usage := queues.usage(name, cache)):
            return summary
        share, (limit, in_use) = queues.share(name, cache), usage
        borrowed = {key: in_use[key] - amount for key, amount in share.items() if in_use.get(key, 0) > amount}
        return replace(summary, share=share, limit=limit, in_use=in_use, borrowed=borrowed)
    namespace, _, local_queue = name.partition("/")
    if not (ref := kueue.cluster_queue_of(namespace, local_queue, cache)):
        return summary
    summary = replace(summary, cluster_queue=ref.name)
    if not (queue := look_up(cache, ref)):
        return summary
    flavors, ceilings = dig(queue, "status", "flavorsUsage") or (), ceilings_of(queue, cache)
    try:
        in_use, borrowed = _sum_usage(flavors, "total"), _sum_usage(flavors, "borrowed")
    except (AttributeError, KeyError, TypeError, ValueError):  # No shape covers the status, so it may be malformed.
        return summary
    most = None if ceilings is None else sum_over_flavors(ceilings)
    return replace(summary, share=sum_over_flavors(nominal_of(queue)), limit=most, in_use=in_use, borrowed=borrowed)


def _sum_usage(flavors: Iterable[Json], field: str) -> Resources:
    entries = (entry for flavor in flavors for entry in flavor.get("resources") or ())
    return total((1, {entry["name"]: parse(entry.get(field) or 0)}) for entry in entries)
