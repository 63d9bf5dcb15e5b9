"""The queue that a workload's groups go to. It is the one that was checked, unless Kueue's label has changed since."""

from functools import partial

from msgspec.structs import replace

from webhook import kueue
from webhook.gangs.submission import Queue
from webhook.kueue.managed import find_admission
from webhook.kueue.mirror import capability_due, has_mirror_label, mirror_for
from webhook.model import kinds
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Ref
from webhook.model.record import FIRST_RULES, Policy, record_of
from webhook.model.settings import Settings
from webhook.schedulers import SCHEDULERS
from webhook.workloads.workload import Workload


def with_mirror(policy: Policy, workload: Workload, cache: Cache, settings: Settings) -> Policy:
    """Note the workload's LocalQueue, and the queue that mirrors it now."""
    local_queue = find_admission(workload, cache, settings).local_queue
    if not local_queue and not policy.local_queue:
        return policy
    mirror = _find_mirror(policy, workload.namespace, local_queue, cache, settings)
    return replace(policy, local_queue=local_queue, mirror=mirror)


def queue_of(policy: Policy, workload: Workload, cache: Cache, settings: Settings) -> Queue:
    admission = find_admission(workload, cache, settings)
    # The record of the object that has the label is the one that follows a change of that label.
    record = record_of(admission.obj) if admission.obj is not workload.obj else None
    checked = record.policy if record else policy
    if admission.local_queue == checked.local_queue:
        mirror = checked.mirror
    else:
        mirror = _find_mirror(policy, workload.namespace, admission.local_queue, cache, settings, is_stored=True)
    return mirror_queue(mirror, cache) if mirror else Queue(policy.queue, "")


def mirror_queue(name: str, cache: Cache) -> Queue:
    return Queue(name, kueue.QUEUE_FIELD, mirror=partial(capability_due, name, cache))


def _find_mirror(
    policy: Policy, namespace: str, local_queue: str, cache: Cache, settings: Settings, *, is_stored: bool = False
) -> str:
    scheduler = SCHEDULERS.get(policy.scheduler)
    if not (local_queue and scheduler and scheduler.queues and scheduler.queues.can_mirror):
        return ""
    if is_stored and policy.rules == FIRST_RULES:  # Its record names no mirror, so the Queue's own label has to tell.
        source = kueue.cluster_queue_of(namespace, local_queue, cache)
        if source and has_mirror_label(look_up(cache, Ref(kinds.QUEUE, source.name))):
            return source.name
    return mirror_for(namespace, local_queue, cache, settings) or ""
