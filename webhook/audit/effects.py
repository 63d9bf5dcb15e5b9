"""What `enforce` would do to one object."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from webhook.admission.cases.scheduler_group import QUEUE
from webhook.admission.decide import decide
from webhook.audit.subjects import Subject
from webhook.model.cache import Cache
from webhook.model.finding import Finding, quoted
from webhook.model.record import Record, record_of
from webhook.model.settings import Settings
from webhook.model.tree import dig, field_name
from webhook.plan.plan import Plan
from webhook.policy.namespace import ENFORCE
from webhook.schedulers.scheduler import SCHEDULER_NAME
from webhook.tpu.split import ANNOUNCEMENTS

Action = Literal["refuse", "change", "warn", "depends"]

ACTIONS: tuple[Action, ...] = ("refuse", "change", "warn", "depends")


class Effect(NamedTuple):
    action: Action
    code: str
    field: str
    message: str


def effects_on(subject: Subject, cache: Cache, settings: Settings) -> Iterator[Effect]:
    """A change that the object's record already holds is left out."""
    obj = subject.submitted
    decision, record = decide(subject.submitted_kind, obj, cache, settings, mode=ENFORCE), record_of(obj)
    is_split = record and any(role.split for role in record.roles.values())
    for finding in decision.findings:
        if not (is_split and finding.code in ANNOUNCEMENTS):
            yield Effect(_choose_action(finding), finding.code, _name_field(finding.field, subject), finding.message)
    if decision.errors:
        return
    if plan := decision.pod_plan:
        yield from _describe_scheduling(plan, record, decision.find_missing_edit(obj))
        yield from _describe_priority(plan, record)
    elif (queue := dig(decision.to_store(obj), *QUEUE)) != dig(obj, *QUEUE):
        yield Effect("change", "QueueSet", field_name(QUEUE), f"it would move to queue {quoted(queue)}.")


def _describe_scheduling(plan: Plan, record: Record | None, missing_edit: str | None) -> Iterator[Effect]:
    policy, scheduler, workload = plan.policy, plan.scheduler, plan.given
    if not scheduler:
        return
    name, queue = quoted(policy.scheduler_name), f"queue {quoted(plan.queue.name)}"
    if workload.controlled:
        if missing_edit:
            yield Effect("change", "QueueSet", "", f"each new pod would go to scheduler {name}, in {queue}.")
    elif record and (record.policy.scheduler, record.policy.gang) == (policy.scheduler, policy.gang):
        if scheduler.queues and record.policy.queue != policy.queue:
            yield Effect("change", "QueueSet", "", f"it would move to {queue}.")
    elif plan.groups:
        how = "as a gang" if policy.gang else "one by one"
        where = f", in {queue}" if scheduler.queues else ""
        yield Effect("change", "SchedulerSet", "", f"its pods would go to scheduler {name} {how}{where}.")
    elif any(dig(role.pod, *SCHEDULER_NAME) != policy.scheduler_name for role in workload.roles):
        yield Effect("change", "SchedulerSet", "", f"its pods would go to scheduler {name}, in their own group.")


def _describe_priority(plan: Plan, record: Record | None) -> Iterator[Effect]:
    name, pairs = plan.policy.priority_class, zip(plan.given.roles, plan.workload.roles, strict=True)
    is_given = any(old.priority_class != new.priority_class for old, new in pairs)
    if is_given and name and not (record and record.policy.priority_class == name):
        yield Effect("change", "PriorityClassSet", "", f"its pods would get priority class {quoted(name)}.")


def _choose_action(finding: Finding) -> Action:
    if finding.severity == "error":
        return "refuse"
    return "change" if finding.code in ANNOUNCEMENTS else "warn"


def _name_field(field: str, subject: Subject) -> str:
    is_in_template = subject.template_field and field.partition(".")[0] in ("metadata", "spec")
    return f"{subject.template_field}.{field}" if is_in_template else field
