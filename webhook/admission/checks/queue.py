"""The queue must be allowed here, and the scheduler must find it usable."""

from collections.abc import Iterator

from webhook.admission.namespace import Namespace
from webhook.admission.plan import Plan
from webhook.admission.policy import ResolvedPolicy
from webhook.gangs.requests import asked_by
from webhook.gangs.submission import Submission
from webhook.model.cache import found
from webhook.model.finding import Finding, error, listed, quoted, suggestion
from webhook.schedulers import Scheduler
from webhook.tpu.hardware import CHIPS
from webhook.workloads.template import containers_of


def check_queue(plan: Plan, resolved: ResolvedPolicy, namespace: Namespace) -> Iterator[Finding]:
    submission, queue = plan.submission, plan.submission.queue
    if not plan.scheduler or not queue.name:
        return
    if queue.mirror and resolved.names_queue and resolved.queue.name != queue.name:
        message = f"this job's Kueue queue is mirrored by queue {quoted(queue.name)}, so it cannot also go to"
        yield error("NotTheMirror", resolved.queue.field, f"{message} {quoted(resolved.queue.name)}. Remove this.")
    if plan.own_groups and not resolved.names_queue and all(found(submission.cache, ref) for ref in plan.own_groups):
        return  # Such a group has a queue of its own, which was checked when the group was made.
    yield from check_usable(plan.scheduler, submission, namespace)


def check_usable(scheduler: Scheduler, submission: Submission, namespace: Namespace) -> Iterator[Finding]:
    (name, field, _), allowed = submission.queue, namespace.allowed_queues
    if scheduler.HAS_QUEUES and allowed is not None and name not in allowed:
        message = f"queue {quoted(name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        yield error("QueueNotAllowed", field, f"{message} {suggestion(name, allowed, guess=False)}")
    else:
        yield from scheduler.check(submission)


def check_outsider(plan: Plan, resolved: ResolvedPolicy, namespace: Namespace) -> Iterator[Finding]:
    """A pod of some other controller gets no group from us, so it is in a queue only if it names a group itself."""
    (role,) = plan.given.roles
    if not plan.scheduler or plan.scheduler.named_group(role.pod):
        return
    if resolved.names_queue and resolved.queue.name:
        yield from check_usable(plan.scheduler, plan.submission, namespace)
    for section, index, container in containers_of(role.pod) if namespace.allowed_queues is not None else ():
        for resource, amount in asked_by(container).items():
            if amount and (resource.endswith("/gpu") or resource == CHIPS):
                yield error(
                    "OutsideTheQueues",
                    role.field("spec", section, index, "resources"),
                    f"in this namespace {resource} is only given out through a queue "
                    f"({listed(sorted(namespace.allowed_queues or ()))}), and this pod names no group in one. Run it "
                    "as a Job or JobSet, or give its template a PodGroup.",
                )
