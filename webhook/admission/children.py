"""Objects that follow their owner's decision, such as a JobSet's Jobs and a TrainJob's JobSet.

Controllers run as a different user in each installation, so a child is known by its owner's UID. Anyone can write
that UID. So a child gets only what its stored owner got, and skips only the checks that its owner passed.
"""

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.decision import Decision
from webhook.checks.allow_lists import check_allow_lists
from webhook.checks.queue import check_allowed
from webhook.edits.apply import SPLIT_LABEL
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Queue
from webhook.model import codes
from webhook.model.cache import MALFORMED, Cache, EmptyCache, Missing
from webhook.model.finding import Finding, Invalid, warning
from webhook.model.record import Record, RoleRecord, Split, is_admitted, record_of
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, put
from webhook.plan.plan import plan_for
from webhook.plan.templates import NO_RECORD, edited
from webhook.podgroups.wanted import queue_now, was_moved
from webhook.policy.accelerators import takes_more_than
from webhook.policy.namespace import AUDIT, DISABLED, Namespace
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME
from webhook.tpu import twin
from webhook.tpu.split import impossible, split_template, whole_host_container
from webhook.workloads import Claim
from webhook.workloads.integration import RoleChild, WorkloadChild
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Workload


def decide_child(
    child: Workload, claim: Claim, namespace: Namespace, cache: Cache, settings: Settings
) -> Decision | None:
    """Return None if the object is not to follow the owner that it names. It is then a workload of its own."""
    owner = _stored_owner(claim, cache, settings)
    if owner is MALFORMED:  # There is nothing to compare the child with, so it is left alone only where that is safe.
        has_lists = namespace.allowed_queues is not None or namespace.allowed_classes is not None
        return None if has_lists else Decision(namespace.mode, child.obj)
    if isinstance(owner, Missing) or owner.elsewhere:
        return None
    record = record_of(owner.obj)
    in_a_queue = record is not None and record.policy.scheduler in SCHEDULERS
    if namespace.allowed_queues is not None and not in_a_queue and takes_more_than(child, owner, settings):
        return None
    if isinstance(claim.child, RoleChild):
        decision = _follow_role(child, claim.child, owner, record, namespace, cache)
    else:
        decision = _follow_policy(child, claim.child, owner, record, namespace, cache, settings)
    if not decision or namespace.mode == DISABLED:
        return decision
    follower = decision.plan.given if decision.plan else workloads.read(child.kind, decision.obj, cache)
    findings = _not_passed_by_owner(follower, owner, record, namespace, cache, settings)
    if decision.plan and kueue.QUEUE_LABEL in child.labels:  # This label can lead to the mirror of another queue.
        policy = decision.plan.policy
        own, owners = (queue_now(policy, child.namespace, each.labels, cache, settings) for each in (child, owner))
        findings += check_allowed(Queue(own, kueue.QUEUE_FIELD), namespace) if own != owners else ()
    return replace(decision, findings=(*decision.findings, *findings))


def _stored_owner(claim: Claim, cache: Cache, settings: Settings) -> Workload | Missing:
    """An owner of a kind that is switched off cannot be read either, so it counts as malformed."""
    ref, uid = claim.owner
    stored = MALFORMED if claim.integration.name in settings.disabled_kinds else cache.get(ref)
    if isinstance(stored, Missing):
        return stored
    if stored["metadata"].get("uid") != uid:
        return Missing.ABSENT
    if is_admitted(stored) and not record_of(stored):
        return MALFORMED
    try:
        # Only what the owner itself holds is trusted. A runtime can have been edited since the owner was checked.
        return workloads.read(ref.kind, stored, EmptyCache())
    except Invalid:
        return MALFORMED


def _follow_policy(
    child: Workload,
    relation: WorkloadChild,
    owner: Workload,
    record: Record | None,
    namespace: Namespace,
    cache: Cache,
    settings: Settings,
) -> Decision | None:
    if relation.shares_name and child.name != owner.name:
        return None
    if not record or child.elsewhere:
        return Decision(namespace.mode, child.obj if namespace.mode == AUDIT else _without_template_records(child))
    if relation.decided_afresh:
        return None
    identity, policy = record.workload if relation.shares_name else child.identity, record.policy
    if child.editable is Editable.CONTAINERS:  # A helper Job, such as Ray's submitter, is a gang of one pod.
        policy = replace(policy, gang=False)
    plan = plan_for(child, identity, policy, Queue(policy.queue, ""), namespace, cache, settings)
    return Decision(namespace.mode, child.obj, plan=plan)


def _follow_role(
    child: Workload, relation: RoleChild, owner: Workload, record: Record | None, namespace: Namespace, cache: Cache
) -> Decision | None:
    name = relation.role_of(child.obj, owner.name)
    if not any(role.name == name for role in owner.roles):
        return None
    if not record or (relation.may_be_moved and was_moved(child.roles[0].pod, record)):
        return Decision(namespace.mode, child.obj if namespace.mode == AUDIT else _without_template_records(child))
    (role,), recorded = child.roles, record.roles.get(name, RoleRecord())
    # A real child has all of these edits already, from its template.
    edits = {**NO_RECORD, **{path: after for path, _, after in recorded.changes}}
    edits |= {SCHEDULER_NAME: record.policy.scheduler_name} if record.policy.scheduler_name else {}
    pod = edited(role.pod, edits)
    if (scheduler := SCHEDULERS.get(record.policy.scheduler)) and scheduler.container_edits:
        pod = edited(pod, scheduler.container_edits(pod))
    job = put(child.obj, role.path, pod)
    if not recorded.split or not (container := whole_host_container(pod)):
        return Decision(namespace.mode, job)

    require(pod, POD_IN_DEPTH, role.path)
    defaults = defaults_in(cache, child.namespace)
    split = Split(container["name"], twin.twin_name(pod, container["name"]))
    if reason := impossible(replace(role, pod=pod), container, split, defaults):
        problem, fix = f"this Job can no longer be split, because {reason}.", "It runs as one container."
        return Decision(namespace.mode, job, (warning(codes.TPU_NOT_SPLIT, role.field("spec"), problem, fix),))
    pod = split_template(role, put(pod, SPLIT_LABEL, "true"), split, defaults)
    return Decision(namespace.mode, twin.split_rules(put(job, role.path, pod), split))


def _without_template_records(child: Workload) -> Json:
    obj = child.obj
    for role in child.roles:
        if (pod := edited(role.pod, NO_RECORD)) is not role.pod:
            obj = put(obj, role.path, pod)
    return obj


def _not_passed_by_owner(
    child: Workload, owner: Workload, record: Record | None, namespace: Namespace, cache: Cache, settings: Settings
) -> list[Finding]:
    findings = list(check_allow_lists(child, record, namespace, cache, settings))
    if not findings:
        return findings
    passed = {(each.code, each.problem) for each in check_allow_lists(owner, record, namespace, cache, settings)}
    return [each for each in findings if (each.code, each.problem) not in passed]
