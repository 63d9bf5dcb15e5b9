"""The queue must be allowed in the namespace, and the scheduler must be able to run the workload in it."""

from collections.abc import Iterable, Iterator

from webhook.checks.request import Request
from webhook.gangs.submission import Queue
from webhook.model import codes, keys
from webhook.model.cache import found
from webhook.model.finding import Finding, Suggestion, error, listed, quoted
from webhook.plan.plan import needs_a_queue
from webhook.policy.accelerators import CLAIMS, accelerators_of
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import NO_PREFERENCE, check_node_names
from webhook.schedulers.scheduler import Scheduler


def check_queue(request: Request) -> Iterator[Finding]:
    plan, resolved, queue = request.plan, request.resolved, request.plan.submission.queue
    if not plan.scheduler or not queue.name or request.owner_passed_queue:
        return
    if queue.mirror and resolved.names_queue and resolved.queue.name != queue.name:
        problem = f"this job's Kueue queue is mirrored by queue {quoted(queue.name)}, so it cannot also go to"
        yield error(
            codes.NOT_THE_MIRROR, resolved.queue.field, f"{problem} {quoted(resolved.queue.name)}.", "Remove this."
        )
    groups = [found(request.cache, ref) for ref in plan.own_groups]
    # The cache may have only a group's name. Where its queue is needed, the refusal below has the whole group read.
    needs_their_queue = any(check_allowed(queue, request.namespace)) and not all("spec" in each for each in groups)
    if groups and all(groups) and not resolved.names_queue and not needs_their_queue:
        return  # Such a group has a queue of its own, which was checked when the group was created.
    yield from _check_usable(request, plan.scheduler)


def check_controlled_pod(request: Request) -> Iterator[Finding]:
    """The pod of some other controller gets no group. It gets a queue only if `allowed-queues` demands one."""
    plan, scheduler, pod = request.plan, request.plan.scheduler, request.workload.obj
    if not scheduler or not scheduler.queues:
        return
    queue, names_queue = plan.submission.queue, request.resolved.names_queue
    if needs_a_queue(plan.submission) and (obstacle := _obstacle(request, scheduler)):
        name = next(iter(accelerators_of(pod, request.settings)))
        subject = "resource claims are" if name == CLAIMS else f"{name} is"
        queues = listed(sorted(request.namespace.allowed_queues or ())) or "none is allowed"
        field, reason, fix = obstacle
        problem = f"in this namespace {subject} given out only through a queue ({queues}), but {reason}."
        yield error(codes.OUTSIDE_THE_QUEUES, field, problem, fix)
    elif queue.name and (plan.queue_edits or (names_queue and not scheduler.named_group(pod))):
        yield from _check_usable(request, scheduler)


def check_node_name(request: Request) -> Iterable[Finding]:
    return check_node_names(request.workload, request.namespace) if request.plan.scheduler else ()


def check_allowed(queue: Queue, namespace: Namespace) -> Iterator[Finding]:
    if namespace.allowed_queues is not None and queue.name not in namespace.allowed_queues:
        problem = f"queue {quoted(queue.name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        yield error(
            codes.QUEUE_NOT_ALLOWED, queue.field, problem, Suggestion(queue.name, namespace.allowed_queues, guess=False)
        )


def _check_usable(request: Request, scheduler: Scheduler) -> Iterable[Finding]:
    submission = request.plan.submission
    forbidden = list(check_allowed(submission.queue, request.namespace)) if scheduler.queues else []
    return forbidden or scheduler.check(submission)


def _obstacle(request: Request, scheduler: Scheduler) -> tuple[str, str, str] | None:
    """Return the field, the reason and the fix, if a controller's pod is in no queue and cannot be put in one."""
    plan, spec = request.plan, request.workload.obj["spec"]
    name = spec.get("schedulerName")
    if spec.get("nodeName"):
        return "spec.nodeName", "a pod that names its node skips the scheduler", "Use a nodeSelector instead."
    if name not in (*NO_PREFERENCE, plan.policy.scheduler_name):
        return "spec.schedulerName", f"this pod asks for scheduler {quoted(name)}", "Remove this field."
    if not plan.queue_edits and not scheduler.named_group(request.workload.obj):
        return "spec", f"{scheduler.name} cannot queue this pod as it is", "Run it as a Job or a JobSet."
    queue = plan.submission.queue.name
    if plan.queue_edits and not request.resolved.names_queue and queue not in (request.namespace.allowed_queues or ()):
        fix = f"Label its pod template, or have the namespace labelled, with {keys.QUEUE}."
        return plan.submission.queue.field, f"this pod names none, and the default queue is {quoted(queue)}", fix
    return None
