"""Writing a plan into an object, and taking an earlier one out again."""

from collections.abc import Iterator

from webhook.admission.plan import PRIORITY_CLASS, Plan, why_frozen
from webhook.gangs.requests import defaults_in
from webhook.model import keys
from webhook.model.finding import Finding, listed, warning
from webhook.model.record import Change, Record, RoleRecord, Split, with_record
from webhook.model.shape import require
from webhook.model.tree import Json, Path, annotations_of, dig, put
from webhook.schedulers.group import PodEdits
from webhook.tpu import ranks, twin
from webhook.tpu.split import split_template
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload

SCHEDULER_NAME: Path = ("spec", "schedulerName")
EDIT_LABEL: Path = ("metadata", "labels", keys.EDIT)
CONTAINERS: Path = ("spec", "containers")


def mutated(plan: Plan, earlier: Record | None = None) -> Json:
    """The object to store. `earlier` is the record that it came with."""
    workload = plan.given
    obj, records = workload.obj, {}
    for given, role in zip(workload.roles, plan.submission.workload.roles, strict=True):
        if workload.editable is Editable.NOTHING:
            break
        edits_now = workload.editable is Editable.CONTAINERS
        pod, changes = mutated_pod(plan, given, role, containers=edits_now)
        split = plan.splits.get(role.name)
        obj = put(obj, role.path, pod)
        if edits_now and split:
            obj = twin.split_rules(obj, split)
        elif not edits_now and (split or _container_edits(plan, pod)):
            obj = put(obj, (*role.job_path, *EDIT_LABEL), "true")
        records[role.name] = RoleRecord(plan.groups.get(role.name), changes, split or _standing_split(role, earlier))
    return obj if workload.controlled else with_record(obj, Record(plan.identity, plan.policy, records))


def _standing_split(role: Role, earlier: Record | None) -> Split | None:
    """A split that could not be joined, as a later webhook made the twins differ. UPDATE still has to know of it."""
    split = earlier.roles.get(role.name, RoleRecord()).split if earlier else None
    return split if split and all(dig(role.pod, *CONTAINERS, name) for name in split) else None


def missing_mutation(plan: Plan, obj: Json) -> str | None:
    """A field that `/mutate` should have written, without which the object's pods would not be ganged."""
    if plan.given.controlled:
        return None
    if keys.DECISION not in annotations_of(obj):
        return f"metadata.annotations[{keys.DECISION}]"
    if plan.groups and plan.scheduler and plan.scheduler.GROUPS and plan.given.editable is not Editable.NOTHING:
        for role in plan.given.roles:
            if not plan.scheduler.named_group(dig(obj, *role.path)):
                return role.field(*next(iter(plan.scheduler.pod_edits(plan.submission, role, ""))))
    return None


def check_twins(workload: Workload, earlier: Record) -> Iterator[Finding]:
    for role in workload.roles if workload.editable is Editable.CONTAINERS else ():
        if split := _standing_split(role, earlier):
            yield warning(
                "TpuTwinDiffers",
                role.field(*CONTAINERS),
                f"the command runs twice on each host, but {listed(split, 'and')} have been edited apart, perhaps by "
                f'another webhook. Have both edited, or label the workload {keys.PARALLEL_CONTAINERS}: "never".',
            )


def mutated_pod(plan: Plan, given: Role, role: Role, *, containers: bool) -> tuple[Json, tuple[Change, ...]]:
    """A role's pod template, and the changes that made it. A split is not among them: it is undone by joining."""
    changes: list[Change] = []
    pod = edited(given.pod, _pod_edits(plan, role), changes)
    if containers and not why_frozen(plan.given):
        pod = edited(pod, _container_edits(plan, pod), changes)
    if containers and (split := plan.splits.get(role.name)):
        pod = split_template(role, pod, split, defaults_in(plan.submission.cache, plan.given.namespace))
    return pod, tuple(changes)


def edited(pod: Json, edits: PodEdits, changes: list[Change]) -> Json:
    for path, value in edits.items():
        if (before := dig(pod, *path)) != value:
            pod = put(pod, path, value)
            changes.append(Change(path, before, value))
    return pod


def _pod_edits(plan: Plan, role: Role) -> PodEdits:
    edits: PodEdits = {PRIORITY_CLASS: role.priority_class} if role.priority_class else {}
    if not plan.scheduler or plan.given.controlled:
        return edits
    group = plan.groups.get(role.name)
    joining = plan.scheduler.pod_edits(plan.submission, role, group) if group else {}
    return {**edits, SCHEDULER_NAME: plan.policy.scheduler_name, **joining}


def _container_edits(plan: Plan, pod: Json) -> PodEdits:
    return plan.scheduler.container_edits(pod) if plan.scheduler and not plan.given.controlled else {}


def without_mutations(workload: Workload, record: Record) -> Json:
    """The object without the changes that a record names. Whatever has been edited since is the person's, and stays."""
    obj = workload.obj
    for role in workload.roles if workload.editable is not Editable.NOTHING else ():
        if not (recorded := record.roles.get(role.name)):
            continue
        pod = role.pod
        if recorded.split and workload.editable is Editable.CONTAINERS:
            pod = _joined(workload, role, recorded.split) or pod
            obj = obj if dig(pod, *CONTAINERS, recorded.split.twin) else twin.joined_rules(obj, recorded.split)
        for path, before, after in reversed(recorded.changes):
            if dig(pod, *path) == after and _has_container(pod, path):
                pod = put(pod, path, before)
        obj = put(obj, role.path, pod)
        if workload.editable is Editable.TEMPLATES:
            obj = put(obj, (*role.job_path, *EDIT_LABEL), None)
    return obj


def _has_container(pod: Json, path: Path) -> bool:
    return path[1] not in ("containers", "initContainers") or dig(pod, *path[:3]) is not None


def _joined(workload: Workload, role: Role, split: Split) -> Json | None:
    if why_frozen(workload):
        return None
    require(role.pod, POD_IN_DEPTH, role.path)
    joined = twin.joined_pod(role.pod, split)
    return joined and ranks.with_trainers_ranks(joined, split, role.parallelism)


def ordered_like(obj: Json, model: Json, path: Path) -> Json:
    """The object with the named items of a list in the order that they have in another. New ones come last."""
    items, places = dig(obj, *path), {dig(item, "name"): index for index, item in enumerate(dig(model, *path) or ())}
    ordered = sorted(items or (), key=lambda item: places.get(dig(item, "name"), len(places)))
    return put(obj, path, ordered) if items and ordered != items else obj
