"""Gangs that will work, but perhaps not as the person expects."""

from collections.abc import Iterator

from webhook.admission.plan import Plan, why_frozen
from webhook.gangs.gang import classes_of
from webhook.model import keys
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.tree import annotations_of, field_name
from webhook.quotas import kueue
from webhook.schedulers import Scheduler
from webhook.workloads.workload import Editable


def check_groups(plan: Plan) -> Iterator[Finding]:
    if not plan.scheduler:
        return
    yield from _mixed_priority(plan)
    yield from _unused_minimum(plan)
    yield from _hidden_from_kueue(plan, plan.scheduler) if plan.given.editable is Editable.CONTAINERS else ()
    yield from () if plan.groups else _left_out_of_own_group(plan, plan.scheduler)
    yield from _trainers_queue(plan) if plan.own_groups and plan.scheduler.HAS_QUEUES else ()


def _mixed_priority(plan: Plan) -> Iterator[Finding]:
    for gang in plan.gangs:
        if len(classes := classes_of(gang.members)) > 1:
            odd = next(each.role for each in gang.members if each.role.priority_class not in ("", gang.priority_class))
            yield warning(
                "MixedPriority",
                odd.field("spec", "priorityClassName"),
                f"pods that start together have the classes {listed(classes, 'and')}. They queue as "
                f"{quoted(gang.priority_class)}, the highest. Use one class for all.",
            )


def _unused_minimum(plan: Plan) -> Iterator[Finding]:
    workload = plan.given
    if keys.MIN_MEMBER not in workload.annotations:
        return
    field = field_name(("metadata", "annotations", keys.MIN_MEMBER))
    if workload.editable is not Editable.CONTAINERS:
        yield warning("MisplacedKey", field, "this has no effect here. It is an annotation of a Job template.")
    elif not plan.policy.gang:
        message = f'this has no effect, as the pods are not ganged. Label the workload {keys.GANG}: "always".'
        yield warning("MinMemberWithoutGang", field, message)


def _hidden_from_kueue(plan: Plan, scheduler: Scheduler) -> Iterator[Finding]:
    """Kueue counts a Job's or a Pod's own containers, so edits to their resources change what it sees."""
    submission, (role,) = plan.submission, plan.submission.workload.roles
    frozen = why_frozen(plan.given)
    if not (frozen or kueue.local_queue_of(plan.given.labels, submission.cache)):
        return
    joining = scheduler.pod_edits(submission, role, plan.groups[role.name]) if plan.groups else {}
    annotations = annotations_of(role.pod) | {str(path[-1]): value for path, value in joining.items()}
    if not scheduler.container_edits(role.pod | {"metadata": {"annotations": annotations}}):
        return
    needs = f"{plan.policy.scheduler} needs the GPUs taken out of this object's containers"
    if frozen:
        yield error("ContainersFrozen", role.field("spec"), f"{needs}, but {frozen}. Submit it as a JobSet.")
    else:
        yield warning(
            "GpusHiddenFromKueue", role.field("spec"), f"{needs}, so Kueue will not count them. Use a JobSet."
        )


def _left_out_of_own_group(plan: Plan, scheduler: Scheduler) -> Iterator[Finding]:
    for role in plan.given.roles:
        if not scheduler.named_group(role.pod) and scheduler.pod_edits(plan.submission, role, "any"):
            message = f"other roles name their own group and {quoted(role.name)} does not, so its pods are in none."
            yield warning("RoleWithoutGroup", role.field("metadata"), f"{message} Name a group in all roles or none.")


def _trainers_queue(plan: Plan) -> Iterator[Finding]:
    theirs, ours = annotations_of(plan.given.inherited).get(keys.QUEUE_NAME), plan.submission.queue
    if theirs not in (None, "default", ours.name):
        message = f"the runtime sends Trainer's own group to queue {quoted(theirs)}, not to {quoted(ours.name)}."
        yield warning("TrainerGroupInOtherQueue", ours.field, f"{message} Remove this, or use another runtime.")
