"""Writes a plan into an object, and takes an earlier one out again."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Submission
from webhook.model import keys
from webhook.model.record import Change, Record, RoleRecord, Split, record_of, with_record
from webhook.model.shape import require
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.plan.plan import Plan, why_frozen
from webhook.plan.templates import class_edits, edited, pasted_edits
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME, PodEdits
from webhook.tpu import ranks, twin
from webhook.tpu.split import split_template
from webhook.workloads import INTEGRATIONS
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload

EDIT_LABEL: Path = ("metadata", "labels", keys.EDIT)
SPLIT_LABEL: Path = ("metadata", "labels", keys.SPLIT)
CONTAINERS: Path = ("spec", "containers")


class MutatedRole(NamedTuple):
    role: Role  # The role as it came.
    pod: Json
    record: RoleRecord


def mutated(plan: Plan, earlier: Record | None = None) -> Json:
    """Return the object to store. `earlier` is the record that it came with."""
    workload, obj = plan.given, plan.given.obj
    if workload.editable is Editable.NOTHING:
        classes = sorted({role.priority_class for role in workload.roles} - {""})
        return with_record(obj, Record(plan.identity, plan.policy, {}, tuple(classes)))
    edits_containers, records = workload.editable is Editable.CONTAINERS, {}
    for role, pod, record in mutated_roles(plan, earlier, containers=edits_containers):
        obj = put(obj, role.path, pod)
        if edits_containers and record.split and role.name in plan.splits:
            obj = twin.split_rules(obj, record.split)
        elif not edits_containers and (record.split or _container_edits(plan, pod)):
            obj = put(obj, (*role.job_path, *EDIT_LABEL), "true")  # Its Jobs must not be created without the webhook.
        records[role.name] = record
    return obj if workload.controlled else with_record(obj, Record(plan.identity, plan.policy, records))


def mutated_roles(plan: Plan, earlier: Record | None = None, *, containers: bool) -> Iterator[MutatedRole]:
    """Yield each role's new pod template. A split is not among the recorded changes, since joining undoes it."""
    workload, cache = plan.given, plan.submission.cache
    editable = workload.editable is Editable.CONTAINERS
    joining = joining_edits(plan.submission, plan.identity, plan.groups)
    defaults = defaults_in(cache, workload.namespace) if containers and plan.splits else None
    for role, prepared in zip(workload.roles, plan.submission.workload.roles, strict=True):
        changes: dict[Path, Change] = {}
        pod, split = role.pod, plan.splits.get(role.name)
        if prepared is not role:
            pasted = {path: value for path, value in pasted_edits(pod).items() if editable or path[:2] != CONTAINERS}
            pod = edited(pod, {**pasted, **class_edits(role, plan.policy.priority_class, cache)}, changes)
        pod = edited(pod, plan.queue_edits if workload.controlled else joining[role.name], changes)
        if containers and not why_frozen(workload):
            pod = edited(pod, _container_edits(plan, pod), changes)
        if defaults and split:
            pod = split_template(role, edited(pod, {SPLIT_LABEL: "true"}, changes), split, defaults)
        elif containers and earlier and (split := standing_split(role, earlier)):
            pod = edited(pod, {SPLIT_LABEL: "true"}, changes)
        yield MutatedRole(role, pod, RoleRecord(plan.groups.get(role.name), tuple(changes.values()), split))


def joining_edits(submission: Submission, identity: str, groups: Mapping[str, str]) -> dict[str, PodEdits]:
    """Return, for each role, the edits that hand its pods to the scheduler and put them in their group."""
    workload, scheduler = submission.workload, SCHEDULERS.get(submission.policy.scheduler)
    if not scheduler:
        return {role.name: {} for role in workload.roles}
    common: dict[Path, Any] = {SCHEDULER_NAME: submission.policy.scheduler_name}
    if not groups:
        joins_own = {**common, **scheduler.own_group_edits}
        return {role.name: joins_own if scheduler.named_group(role.pod) else common for role in workload.roles}
    if (parts := INTEGRATIONS[workload.kind].parts) and parts.label == keys.MEMBER:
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


def missing_mutation(plan: Plan, obj: Json) -> str | None:
    """Return a field that `/mutate` should have written, without which the pods would not be ganged or queued."""
    if plan.given.controlled:
        return next((field_name(path) for path, value in plan.queue_edits.items() if dig(obj, *path) != value), None)
    record, policy = record_of(obj), plan.policy
    if not record or (record.policy.scheduler, record.policy.queue) != (policy.scheduler, policy.queue):
        return f"metadata.annotations[{keys.DECISION}]"
    if plan.groups and plan.scheduler and plan.scheduler.groups and plan.given.editable is not Editable.NOTHING:
        marker = plan.scheduler.groups.marker
        return next((role.field(*marker) for role in plan.given.roles if not dig(obj, *role.path, *marker)), None)
    return None


def standing_split(role: Role, earlier: Record) -> Split | None:
    """Return a split that could not be undone, because a later webhook made the twins differ."""
    split = earlier.roles.get(role.name, RoleRecord()).split
    return split if split and all(dig(role.pod, *CONTAINERS, name) for name in split) else None


def without_mutations(workload: Workload, record: Record) -> Json:
    """Undo the changes that a record names. A field that has been edited since then is the user's, and stays."""
    obj = workload.obj
    for role in workload.roles if workload.editable is not Editable.NOTHING else ():
        if not (recorded := record.roles.get(role.name)):
            continue
        pod = role.pod
        if recorded.split and workload.editable is Editable.CONTAINERS:
            pod = _joined(workload, role, recorded.split) or pod
            obj = obj if dig(pod, *CONTAINERS, recorded.split.twin) else twin.joined_rules(obj, recorded.split)
        for path, before, after in reversed(recorded.changes):
            if dig(pod, *path) == after and has_its_container(pod, path):
                pod = put(pod, path, before)
        obj = put(obj, role.path, pod)
        if workload.editable is Editable.TEMPLATES and role.job:
            obj = put(obj, (*role.job_path, *EDIT_LABEL), None)
    return obj


def has_its_container(pod: Json, path: Path) -> bool:
    """Return False for a path into a container that the pod does not have."""
    return path[1] not in ("containers", "initContainers") or dig(pod, *path[:3]) is not None


def ordered_like(obj: Json, model: Json, path: Path) -> Json:
    """Put the named items of a list in the order that they have in another object. New items come last."""
    items, models = dig(obj, *path), dig(model, *path)
    if type(items) is not list or type(models) is not list:  # No shape vouches for a list such as `env`.
        return obj
    places = {str(dig(item, "name")): index for index, item in enumerate(models)}
    ordered = sorted(items, key=lambda item: places.get(str(dig(item, "name")), len(places)))
    return put(obj, path, ordered) if ordered != items else obj


def _container_edits(plan: Plan, pod: Json) -> PodEdits:
    edit = plan.scheduler.container_edits if plan.scheduler and not plan.given.controlled else None
    return edit(pod) if edit else {}


def _joined(workload: Workload, role: Role, split: Split) -> Json | None:
    if why_frozen(workload):
        return None
    require(role.pod, POD_IN_DEPTH, role.path)
    joined = twin.joined_pod(role.pod, split)
    return joined and ranks.with_trainers_ranks(joined, split, role.parallelism)
