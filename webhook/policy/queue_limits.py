"""Finds the limits that apply to a workload: those of its own queues, and those of its namespace."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook import kueue
from webhook.kueue.managed import find_admission
from webhook.model import kinds
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.policy.accelerators import needs_a_queue
from webhook.policy.limits import Limits, read_limits
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.policy.resolve import choose_default_queue, queues_named_by
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Queues, Scheduler
from webhook.workloads.workload import Workload


def find_limits(
    workload: Workload, scheduler: str, queue: str, namespace: Namespace, cache: Cache, settings: Settings
) -> list[Limits]:
    """List the limits, with the namespace's last."""
    queues = _find_queues(workload, scheduler, queue, namespace, cache, settings)
    limits = [level for ref in queues if (level := read_limits(ref, look_up(cache, ref)))]
    return [*limits, namespace.limits] if namespace.limits else limits


def _find_queues(
    workload: Workload, name: str, queue: str, namespace: Namespace, cache: Cache, settings: Settings
) -> Iterator[Ref]:
    local_queue = find_admission(workload, cache, settings).local_queue
    if local_queue and (cluster_queue := kueue.cluster_queue_of(workload.namespace, local_queue, cache)):
        yield cluster_queue
    if (group := workload.explicit_group) and group.scheduler != name:  # It goes to its own scheduler all the same.
        name, queue = group.scheduler, group.queue
    scheduler = SCHEDULERS.get(name)
    if scheduler and (not workload.controlled or needs_a_queue(workload.obj, namespace, settings)):
        yield from _find_queues_of_groups(workload, scheduler, {queue}, cache)
    elif not workload.elsewhere:
        yield from _find_own_schedulers_queues(workload, namespace, cache, settings)


def _find_own_schedulers_queues(
    workload: Workload, namespace: Namespace, cache: Cache, settings: Settings
) -> Iterator[Ref]:
    """Pods whose scheduling is left alone still go to a queue, if they name a scheduler that has queues."""
    chosen = {role.pod["spec"].get("schedulerName") for role in workload.roles}.difference(NO_PREFERENCE)
    for scheduler in SCHEDULERS.values() if chosen else ():
        if (queues := scheduler.queues) and (name := scheduler.scheduler_name(settings, "")) in chosen:
            roles = [role for role in workload.roles if role.pod["spec"].get("schedulerName") == name]
            names = {queue.name if (queue := queues.chosen_for(workload, role)) else "" for role in roles}
            if unnamed := names & {"", queues.own_default({})}:
                names = names - unnamed | {_find_default(workload, scheduler, queues, namespace, cache, settings)}
            yield from _find_queues_of_groups(workload, scheduler, names, cache)


def _find_default(
    workload: Workload, scheduler: Scheduler, queues: Queues, namespace: Namespace, cache: Cache, settings: Settings
) -> str:
    """Gangkeeper moves a group out of the default queue only under the namespace's scheduler.

    A controller's pod stands in for its owner here, because the two usually have the same labels.
    """
    if scheduler.name != namespace.scheduler:
        return queues.own_default(look_up(cache, Ref(kinds.NAMESPACE, workload.namespace)))
    named = queues_named_by(replace(workload, roles=()), queues) if queues.copies_metadata else ()
    return (named[0] if named else choose_default_queue(queues, namespace, settings)).name


def _find_queues_of_groups(workload: Workload, scheduler: Scheduler, queues: set[str], cache: Cache) -> Iterator[Ref]:
    """Pods that join a group go to that group's queue. A controller's pod says nothing else about that queue."""
    if not (scheduler.groups and scheduler.queues and scheduler.queues.kind):
        return
    names: set[str] = set()
    for group in {scheduler.named_group(role.pod) for role in workload.roles} or {None}:
        stored = look_up(cache, Ref(scheduler.groups.kind, group, workload.namespace)) if group else {}
        if name := dig(stored, "spec", "queue"):
            names.add(name)
        elif not (group and workload.controlled):
            names.update(queues)
    for name in sorted(filter(None, names)):
        yield Ref(scheduler.queues.kind, name)
