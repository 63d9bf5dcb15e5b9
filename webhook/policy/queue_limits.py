"""Finds the limits that apply to a workload: those of its own queues, and those of its namespace."""

from collections.abc import Iterator

from webhook import kueue
from webhook.kueue.managed import find_admission
from webhook.model.cache import Cache, found
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.policy.limits import Limits, read_limits
from webhook.policy.namespace import Namespace
from webhook.schedulers import SCHEDULERS
from webhook.workloads.workload import Workload


def find_limits(
    workload: Workload, scheduler: str, queue: str, namespace: Namespace, cache: Cache, settings: Settings
) -> list[Limits]:
    """List the limits, with the namespace's last."""
    queues = _find_queues(workload, scheduler, queue, cache, settings)
    limits = [level for ref in queues if (level := read_limits(ref, found(cache, ref)))]
    return [*limits, namespace.limits] if namespace.limits else limits


def _find_queues(workload: Workload, name: str, queue: str, cache: Cache, settings: Settings) -> Iterator[Ref]:
    local_queue = find_admission(workload, cache, settings).local_queue
    if local_queue and (cluster_queue := kueue.cluster_queue_of(workload.namespace, local_queue, cache)):
        yield cluster_queue
    if (group := workload.explicit_group) and group.scheduler != name:  # It goes to its own scheduler all the same.
        name, queue = group.scheduler, group.queue
    scheduler = SCHEDULERS.get(name)
    if not (scheduler and scheduler.groups and scheduler.queues and scheduler.queues.kind):
        return
    # Pods that join a group of the user's own go to that group's queue.
    groups = {scheduler.named_group(role.pod) or "" for role in workload.roles} or {""}
    refs = (group and Ref(scheduler.groups.kind, group, workload.namespace) for group in groups)
    for name in sorted({(ref and dig(found(cache, ref), "spec", "queue")) or queue for ref in refs}):
        yield Ref(scheduler.queues.kind, name)
