"""Gangs that will work, but perhaps not as the user expects."""

from collections.abc import Iterable, Iterator

from webhook import kueue
from webhook.edits.apply import joining_edits
from webhook.gangs.priority import classes_of
from webhook.model import codes, keys
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.tree import annotations_of, field_name
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import apply_edits
from webhook.plan.splits import why_frozen
from webhook.validation.operators import operator_of
from webhook.workloads.workload import Editable, Role, Workload


def check_reader_problems(plan: Plan) -> Iterable[Finding]:
    """Report what the reader found. Trainer's own group cannot block pods that join Gangkeeper's groups."""
    problems = plan.workload.problems
    return (
        [finding for finding in problems if finding.code != codes.TRAINER_GROUP_NEVER_STARTS]
        if plan.groups
        else problems
    )


def check_mixed_priority(plan: Plan) -> Iterator[Finding]:
    for gang in plan.our_gangs:
        roles = [member.role for member in gang.members]
        if len(classes := list(filter(None, classes_of(roles, plan.cache)))) > 1:
            odd = min(roles, key=lambda role: (role.priority_class == gang.priority_class, not role.priority_class))
            why = "the workload's own" if plan.workload.classes else "the highest that they name"
            yield warning(
                codes.MIXED_PRIORITY,
                odd.field("spec", "priorityClassName"),
                f"pods that start together have the classes {listed(classes, 'and')}. They queue as "
                f"{quoted(gang.priority_class)}, which is {why}.",
                "Use one class for all.",
            )


def check_min_member(plan: Plan) -> Iterator[Finding]:
    if not plan.scheduler or keys.MIN_MEMBER not in plan.given.annotations:
        return
    field = field_name(("metadata", "annotations", keys.MIN_MEMBER))
    if plan.given.editable is not Editable.CONTAINERS:
        problem = f"this has no effect on the kind {plan.given.kind.name}."
        yield warning(codes.MISPLACED_KEY, field, problem, fix_min_member(plan.given, plan.given.roles))
    elif not plan.policy.gang:
        problem = "this has no effect, because the pods are not ganged."
        yield warning(codes.MIN_MEMBER_WITHOUT_GANG, field, problem, f'Label the workload {keys.GANG}: "always".')


def fix_min_member(workload: Workload, roles: Iterable[Role]) -> str:
    """Say where a misplaced `group-min-member` belongs. Only some kinds have a Job to put it on."""
    if own_field := operator_of(workload).min_member_field:
        return f"Remove it, and set {own_field} instead."
    if role := next((role for role in roles if role.job), None):
        return f"Move it to {role.origin}{field_name((*role.job_path, 'metadata', 'annotations'))}."
    return "Remove it."


def check_hidden_gpus(plan: Plan) -> Iterator[Finding]:
    """Kueue counts a Job's or a Pod's own containers, so edits to their resources change what it sees."""
    scheduler = plan.scheduler
    if not scheduler or not scheduler.container_edits or plan.given.editable is not Editable.CONTAINERS:
        return
    (role,), frozen = plan.workload.roles, why_frozen(plan.given)
    if not (frozen or kueue.local_queue_of(plan.given.labels, plan.cache)):
        return
    if not scheduler.container_edits(apply_edits(role.pod, joining_edits(plan, "", plan.groups)[role.name])):
        return
    needs = f"{scheduler.name} needs the GPUs taken out of this object's containers"
    if frozen:
        yield error(codes.CONTAINERS_FROZEN, role.field("spec"), f"{needs}, but {frozen}.", "Submit it as a JobSet.")
    else:
        problem = f"{needs}, so Kueue will not count them."
        yield warning(codes.GPUS_HIDDEN_FROM_KUEUE, role.field("spec"), problem, "Submit it as a JobSet.")


def check_own_groups(plan: Plan) -> Iterator[Finding]:
    scheduler, roles = plan.scheduler, plan.workload.roles
    if not scheduler or plan.groups or scheduler.gangs_by_itself(plan.workload):
        return
    for role, edits in zip(roles, scheduler.pod_edits(plan, "", None, roles), strict=True):
        if edits and not role.runs_apart and not scheduler.named_group(role.pod):  # With no edits it needs no group.
            problem = f"other roles name their own group and {quoted(role.name)} does not, so its pods are in none."
            yield warning(
                codes.ROLE_WITHOUT_GROUP, role.field("metadata"), problem, "Name a group in all roles or in none."
            )
    theirs, ours = annotations_of(plan.given.inherited).get(keys.QUEUE_NAME), plan.queue
    if plan.own_groups and scheduler.queues and theirs not in (None, "default", ours.name):
        problem = f"the runtime sends Trainer's own group to queue {quoted(theirs)}, not to {quoted(ours.name)}."
        yield warning(codes.TRAINER_GROUP_IN_OTHER_QUEUE, ours.field, problem, "Remove this, or use another runtime.")
