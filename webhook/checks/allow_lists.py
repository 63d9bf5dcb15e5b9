"""The checks that keep a workload within its namespace's allow-lists. They are the only checks that a child gets."""

from collections.abc import Iterator

from webhook.checks.priority import check_kueue_label, check_named_classes
from webhook.checks.queue import check_allowed
from webhook.model.cache import Cache
from webhook.model.finding import Finding
from webhook.model.record import Record
from webhook.model.settings import Settings
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import check_node_names, check_own_scheduling
from webhook.policy.resolve import queues_named_by
from webhook.schedulers import SCHEDULERS
from webhook.workloads.workload import Workload


def check_allow_lists(
    workload: Workload, record: Record | None, namespace: Namespace, cache: Cache, settings: Settings
) -> Iterator[Finding]:
    """The queue and the classes in the owner's `record` have passed already."""
    yield from check_named_classes(workload, namespace, cache, passed=record.checked_classes if record else ())
    yield from check_kueue_label(workload, namespace, cache)
    recorded = SCHEDULERS.get(record.policy.scheduler) if record else None
    scheduler = recorded or SCHEDULERS.get(namespace.scheduler)
    if namespace.allowed_queues is None or not scheduler:
        return
    queue = record.policy.queue if record else ""
    ours = record.policy.scheduler_name if record and recorded else scheduler.scheduler_name(settings, queue)
    yield from check_own_scheduling(workload, ours, namespace)
    yield from check_node_names(workload, namespace)
    for named in queues_named_by(workload, scheduler.queues) if scheduler.queues else ():
        # Only a pod that is in none of Gangkeeper's groups goes where its template says.
        if named.name != queue and (not recorded or not scheduler.groups):
            yield from check_allowed(named, namespace)
