"""Writes a plan into an object."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from webhook.edits.undo import standing_split
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Submission
from webhook.model import keys
from webhook.model.record import Change, Record, RoleRecord, record_of, with_record
from webhook.model.tree import Json, Path, dig, put
from webhook.plan.default_class import class_edits
from webhook.plan.pasted import pasted_edits
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import CONTAINERS, EDIT_LABEL, SPLIT_LABEL, apply_edits
from webhook.plan.size import summarize_size
from webhook.plan.splits import why_frozen
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.policy.time_limit import time_limit_edits
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME, PodEdits
from webhook.tpu import twin
from webhook.tpu.split import split_template
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Editable, Role


class EditedRole(NamedTuple):
    role: Role  # The role as it came.
    pod: Json
    record: RoleRecord


def apply_plan(plan: Plan) -> Json:
    """Return the object to store, with its record."""
    workload, obj = plan.given, plan.given.obj
    if workload.editable is Editable.NOTHING or not workload.roles:
        return finish_object(obj, plan, _record_for_children(plan), {})
    edits_containers, records = workload.editable is Editable.CONTAINERS, {}
    for role, pod, record in edit_roles(plan, containers=edits_containers):
        obj = put(obj, role.path, pod)
        if edits_containers and record.split and role.name in plan.splits:
            obj = twin.split_rules(obj, record.split)
        elif not edits_containers and (record.split or _container_edits(plan, pod)):
            obj = put(obj, (*role.job_path, *EDIT_LABEL), "true")  # Its Jobs must not be created without the webhook.
        records[role.name] = record
    return finish_object(obj, plan, Record(plan.identity, plan.policy, records), {})


def finish_object(obj: Json, plan: Plan, record: Record, edits: PodEdits) -> Json:
    """Make the edits outside the pod templates, and add the record."""
    changes: dict[Path, Change] = {}
    edits = {**edits, **time_limit_edits(plan.given, plan.policy.time_limit, plan.cache, plan.settings)}
    obj = apply_edits(obj, edits, changes)
    return with_record(obj, replace(record, warned=plan.warned, changes=(*changes.values(),), user=plan.user))


def _record_for_children(plan: Plan) -> Record:
    """The workload's children get the edits, and rely on what passed here."""
    return Record(
        plan.identity,
        plan.policy,
        {},
        checked_classes=tuple(sorted({role.priority_class for role in plan.given.roles} - {""})),
        checked_size=summarize_size(plan, plan.limits),
        split_roles=tuple(plan.splits),
    )


def edit_roles(plan: Plan, *, containers: bool) -> Iterator[EditedRole]:
    """Yield each role's new pod template. A split is not among the recorded changes, since joining undoes it."""
    workload, cache = plan.given, plan.cache
    editable = workload.editable is Editable.CONTAINERS
    joining = joining_edits(plan, plan.identity, plan.groups)
    defaults = defaults_in(cache, workload.namespace) if containers and plan.splits else None
    for role, prepared in zip(workload.roles, plan.workload.roles, strict=True):
        changes: dict[Path, Change] = {}
        pod, split = role.pod, plan.splits.get(role.name)
        if prepared.pod is not role.pod:
            pasted = {path: value for path, value in pasted_edits(pod).items() if editable or path[:2] != CONTAINERS}
            pod = apply_edits(pod, {**pasted, **class_edits(role, plan.policy.priority_class, cache)}, changes)
        pod = apply_edits(pod, joining[role.name] if plan.queue_edits is None else plan.queue_edits, changes)
        if containers and not why_frozen(workload):
            pod = apply_edits(pod, _container_edits(plan, pod), changes)
        if defaults and split:
            pod = split_template(role, apply_edits(pod, {SPLIT_LABEL: "true"}, changes), split, defaults)
        elif containers and plan.earlier and (split := standing_split(role, plan.earlier)):
            pod = apply_edits(pod, {SPLIT_LABEL: "true"}, changes)
        yield EditedRole(role, pod, RoleRecord(plan.groups.get(role.name), tuple(changes.values()), split))


def may_edit_containers(plan: Plan) -> bool:
    """If this is False, `edit_roles` gives the same with and without `containers`."""
    return bool(plan.splits or plan.earlier or (plan.scheduler and plan.scheduler.container_edits))


def joining_edits(submission: Submission, identity: str, groups: Mapping[str, str]) -> dict[str, PodEdits]:
    """Return, for each role, the edits that hand its pods to the scheduler and put them in their group."""
    workload, scheduler = submission.workload, SCHEDULERS.get(submission.policy.scheduler)
    if not scheduler:
        return {role.name: {} for role in workload.roles}
    common: dict[Path, Any] = {SCHEDULER_NAME: submission.policy.scheduler_name}
    if scheduler.queues and scheduler.gangs_by_itself(workload):
        name = submission.queue.name
        return {role.name: {**common, **(scheduler.queues.pod_edits(role.pod, name) or {})} for role in workload.roles}
    if not groups:
        joins_own = {**common, **scheduler.own_group_edits}
        return {role.name: joins_own if scheduler.named_group(role.pod) else common for role in workload.roles}
    if INTEGRATIONS[workload.kind].pods.are_watched:
        common |= {("metadata", "labels", keys.MEMBER): "true", ("metadata", "annotations", keys.WORKLOAD): identity}
    by_group: dict[str, list[Role]] = {}
    for role in workload.roles:
        by_group.setdefault(groups[role.name], []).append(role)
    gangs = {gang.name: gang for gang in submission.gangs}
    return {
        role.name: {**common, **edits}
        for group, roles in by_group.items()
        for role, edits in zip(roles, scheduler.pod_edits(submission, group, gangs.get(group), roles), strict=True)
    }


def find_missing_edit(plan: Plan, obj: Json) -> str | None:
    record, policy = record_of(obj), plan.policy
    if not record or (record.policy.scheduler, record.policy.queue) != (policy.scheduler, policy.queue):
        return f"metadata.annotations[{keys.DECISION}]"
    if plan.groups and plan.scheduler and plan.scheduler.groups and plan.given.editable is not Editable.NOTHING:
        marker = plan.scheduler.groups.marker
        for role in plan.given.roles:
            if not dig(obj, *role.path, *marker):
                return role.field(*marker)
            if dig(obj, *role.path, *SCHEDULER_NAME) in NO_PREFERENCE and policy.scheduler_name not in NO_PREFERENCE:
                return role.field(*SCHEDULER_NAME)
    return None


def order_like(obj: Json, model: Json, path: Path) -> Json:
    """Put the named items of a list in the order that they have in another object. New items come last."""
    items, models = dig(obj, *path), dig(model, *path)
    if type(items) is not list or type(models) is not list:  # No shape vouches for a list such as `env`.
        return obj
    places = {str(dig(item, "name")): index for index, item in enumerate(models)}
    ordered = sorted(items, key=lambda item: places.get(str(dig(item, "name")), len(places)))
    return put(obj, path, ordered) if ordered != items else obj


def _container_edits(plan: Plan, pod: Json) -> PodEdits:
    edit = plan.scheduler.container_edits if plan.scheduler and plan.queue_edits is None else None
    return edit(pod) if edit else {}
