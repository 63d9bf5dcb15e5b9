"""The queue must be allowed in the namespace, and the scheduler must be able to run the workload in it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from webhook import kueue
from webhook.gangs.submission import Queue
from webhook.kueue.mirror import MIRROR, has_mirror_label
from webhook.model import codes, keys, kinds
from webhook.model.cache import list_objects, look_up
from webhook.model.finding import Finding, Suggestion, error, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.plan.plan import Plan
from webhook.policy.accelerators import CLAIMS, accelerators_of, needs_a_queue
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import NO_PREFERENCE, check_node_names, check_own_scheduling, find_hami_resource
from webhook.policy.resolve import QUEUE_FIELD, queues_named_by
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Scheduler

# Only CREATE reads these, so a later change to them opens no other queue.
_DECIDED = (QUEUE_FIELD, f"metadata.annotations[{keys.QUEUE_NAME}]")


def check_queue(plan: Plan) -> Iterable[Finding]:
    if not plan.scheduler or not plan.queue.name:
        return ()
    groups = [look_up(plan.cache, ref) for ref in plan.own_groups]
    # The cache may have only a group's name. Where its queue is needed, the refusal below has the whole group read.
    needs_their_queue = any(check_allowed(plan.queue, plan.namespace)) and not all("spec" in group for group in groups)
    if groups and all(groups) and not plan.queue.is_own and not needs_their_queue:
        return ()  # Such a group has a queue of its own, which was checked when the group was created.
    return _check_usable(plan, plan.scheduler)


def check_recorded_queue(plan: Plan) -> Iterable[Finding]:
    """A group of the user's own has its own queue and its own size."""
    if not plan.scheduler:
        return ()
    in_queue = plan.scheduler.check(plan) if plan.queue.name and not plan.own_groups else ()
    return chain(plan.scheduler.check_stored(plan.given), in_queue)


def check_recorded_queue_allowed(plan: Plan) -> Iterable[Finding]:
    """Kueue's label can lead to the mirror of another queue than the recorded one."""
    return check_allowed(plan.queue, plan.namespace) if plan.scheduler and plan.scheduler.queues else ()


def check_ways_out(plan: Plan, *, follows_owner: bool = False) -> Iterator[Finding]:
    """Find the fields that would take a workload's pods out of the queue that was decided for it or for its owner."""
    workload, namespace = plan.given, plan.namespace
    scheduler = plan.scheduler or SCHEDULERS.get(namespace.scheduler)
    if namespace.allowed_queues is None or not scheduler:
        return
    queue = plan.policy.queue
    ours = plan.policy.scheduler_name or scheduler.scheduler_name(plan.settings, queue)
    yield from check_own_scheduling(workload, ours, namespace)
    yield from check_node_names(workload, namespace)
    # A runtime's template may name a queue that its TrainJob overrides. A pod in one of our groups does not go there.
    if scheduler.queues and not (follows_owner and plan.scheduler and scheduler.groups):
        for named in queues_named_by(workload, scheduler.queues):
            yield from check_allowed(named, namespace) if named.name != queue and named.field not in _DECIDED else ()


def check_controlled_pod(plan: Plan) -> Iterator[Finding]:
    """The pod of some other controller gets no group. It gets a queue only if `allowed-queues` demands one."""
    scheduler, pod = plan.scheduler, plan.workload.obj
    if not scheduler or not scheduler.queues:
        return
    queue = plan.queue
    if needs_a_queue(pod, plan.namespace, plan.settings) and (obstacle := _obstacle(plan, scheduler)):
        name = next(iter(accelerators_of(pod, plan.settings)))
        subject = "resource claims are" if name == CLAIMS else f"{name} is"
        queues = listed(sorted(plan.namespace.allowed_queues or ())) or "none is allowed"
        field, reason, fix = obstacle
        problem = f"in this namespace {subject} given out only through a queue ({queues}), but {reason}."
        yield error(codes.OUTSIDE_THE_QUEUES, field, problem, fix)
    elif queue.name and (plan.queue_edits or (queue.is_own and not scheduler.named_group(pod))):
        yield from _check_usable(plan, scheduler)


def check_mirror(plan: Plan) -> Iterator[Finding]:
    """A mirror's quota is Kueue's to give out, and only a Queue with the label is a mirror."""
    queues, name, cache = plan.scheduler and plan.scheduler.queues, plan.queue.name, plan.cache
    if not (queues and queues.can_mirror and plan.settings[MIRROR] and cache.serves(kinds.CLUSTER_QUEUE)):
        return
    if plan.queue.mirror or plan.own_groups or (plan.queue_edits == {} and not plan.queue.is_own):
        return
    local_queue = kueue.local_queue_of(plan.workload.labels, cache)
    own = kueue.cluster_queue_of(plan.workload.namespace, local_queue, cache) if local_queue else None
    if own and own.name != name and has_mirror_label(look_up(cache, own)):
        problem = (
            f"queue {quoted(own.name)} is not the mirror of that ClusterQueue, so this job goes to {quoted(name)}."
        )
        fix = f"Have your platform team label that Queue {keys.MIRROR}=true, or rename one of the two."
        yield warning(codes.NOT_A_MIRROR, kueue.QUEUE_FIELD, problem, fix, Ref(kinds.QUEUE, own.name))
    queue, source = Ref(kinds.QUEUE, name), Ref(kinds.CLUSTER_QUEUE, name)
    if own != source and has_mirror_label(look_up(cache, queue)) and look_up(cache, source):
        problem = f"queue {quoted(name)} mirrors a Kueue ClusterQueue, and takes only the jobs that Kueue admits to it."
        leading = (
            local["metadata"]["name"]
            for local in list_objects(cache, kinds.LOCAL_QUEUE, plan.workload.namespace)
            if dig(local, "spec", "clusterQueue") == name
        )
        names = listed(sorted(leading)) or "a LocalQueue that leads to it"
        fix = f"Set the label {kueue.QUEUE_LABEL} to {names}, or use another queue."
        yield error(codes.MIRROR_NEEDS_KUEUE, plan.queue.field, problem, fix, queue, source)


def check_node_name(plan: Plan) -> Iterable[Finding]:
    return check_node_names(plan.workload, plan.namespace) if plan.scheduler else ()


def check_allowed(queue: Queue, namespace: Namespace) -> Iterator[Finding]:
    if namespace.allowed_queues is not None and queue.name not in namespace.allowed_queues:
        problem = f"queue {quoted(queue.name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        yield error(
            codes.QUEUE_NOT_ALLOWED, queue.field, problem, Suggestion(queue.name, namespace.allowed_queues, guess=False)
        )


def _check_usable(plan: Plan, scheduler: Scheduler) -> Iterable[Finding]:
    forbidden = list(check_allowed(plan.queue, plan.namespace)) if scheduler.queues else []
    return forbidden or scheduler.check(plan)


def _obstacle(plan: Plan, scheduler: Scheduler) -> tuple[str, str, str] | None:
    """Return the field, the reason and the fix, if a controller's pod is in no queue and cannot be put in one."""
    spec = plan.workload.obj["spec"]
    name = spec.get("schedulerName")
    if spec.get("nodeName"):
        return "spec.nodeName", "a pod that names its node skips the scheduler", "Use a nodeSelector instead."
    if name not in (*NO_PREFERENCE, plan.policy.scheduler_name):
        return "spec.schedulerName", f"this pod asks for scheduler {quoted(name)}", "Remove this field."
    if name != plan.policy.scheduler_name and (field := find_hami_resource(plan.workload.roles[0])):
        return field, "only HAMi's scheduler gives out such a GPU share", "Ask for whole GPUs."
    if not plan.queue_edits and not scheduler.named_group(plan.workload.obj):
        return "spec", f"{scheduler.name} cannot queue this pod as it is", "Run it as a Job or a JobSet."
    queue = plan.queue.name
    if plan.queue_edits and not plan.queue.is_own and queue not in (plan.namespace.allowed_queues or ()):
        fix = f"Label its pod template, or have the namespace labelled, with {keys.QUEUE}."
        return plan.queue.field, f"this pod names none, and the default queue is {quoted(queue)}", fix
    return None
