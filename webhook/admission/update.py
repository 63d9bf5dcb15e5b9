"""An UPDATE decides nothing. It is refused only for a queue, class, scheduler or group that CREATE would refuse."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.decide import decide, decide_on_guards
from webhook.admission.decision import Decision
from webhook.admission.scaling import check_scaling
from webhook.edits.apply import CONTAINERS
from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, error, has_errors, limited, quoted, warning
from webhook.model.kinds import Kind
from webhook.model.record import Record, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.policy.namespace import DISABLED, ENFORCE, read_namespace
from webhook.schedulers import GROUPS, SCHEDULERS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Workload

_READ_AT_CREATE: tuple[Path, ...] = (
    *(("metadata", "labels", key) for key in (keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS, keys.GROUP)),
    ("metadata", "annotations", keys.QUEUE_NAME),
    *(path for groups in GROUPS.values() for path in groups.option_fields),
)
_GUARDED_IN_PODS: tuple[Path, ...] = (
    *(("spec", key) for key in ("priorityClassName", "schedulerName", "nodeName", "schedulingGroup", "workloadRef")),
    ("metadata", "annotations", keys.QUEUE_NAME),
)


def review_update(kind: Kind, new: Json, old: Json, cache: Cache, settings: Settings) -> Decision:
    if INTEGRATIONS[kind].template:
        return decide(kind, new, cache, settings)
    record = record_of(old)
    findings = [*_check_immutable(kind, new, old), *_check_too_late(new, old, record)] if record else []
    (after, new_faults), (before, old_faults) = (
        _read_what_is_valid(kind, new, cache),
        _read_what_is_valid(kind, old, cache),
    )
    findings += _only_new(new_faults, old_faults)  # A field that cannot be read could hide any change.
    if before and after and before.elsewhere and not after.elsewhere:
        findings += _check_taken_back(before, cache, settings)
    if after and not (before and _guarded_values(after) <= _guarded_values(before)):
        decision = decide_on_guards(_as_it_stands(after), cache, settings)
        if has_errors(decision.findings):
            known = decide_on_guards(_as_it_stands(before), cache, settings).findings if before else ()
            findings += _only_new(decision.findings, known)
    elif any(each.severity == "error" for each in findings):
        namespace = read_namespace(str(dig(new, "metadata", "namespace") or ""), cache, settings)
        decision = Decision(namespace.mode, new)
    else:
        decision = Decision(ENFORCE, new)
    if after and before and not has_errors(findings):
        findings += check_scaling(after, before, record, cache, settings)
    if decision.mode == DISABLED:  # The warnings are still true of a workload whose namespace has opted out since.
        return Decision(
            ENFORCE, new, limited(each for each in findings if each.severity == "warning"), None, decision.based_on
        )
    return replace(decision, obj=new, findings=limited(findings), plan=None)


def _read_what_is_valid(kind: Kind, obj: Json, cache: Cache) -> tuple[Workload | None, tuple[Finding, ...]]:
    """Read an object without the fields of its spec that are invalid, so that those cannot stop the other checks."""
    try:
        workloads.require_shape(kind, obj)
        return workloads.read(kind, obj, cache), ()
    except Invalid as invalid:
        faults = invalid.findings
    if not (removable := INTEGRATIONS[kind].shape.faults(obj)):
        return None, faults
    for path, *_ in removable:
        obj = put(obj, path[:2], None)
    try:
        workloads.require_shape(kind, obj)
        return workloads.read(kind, obj, cache), faults
    except Invalid:
        return None, faults


def _guarded_values(workload: Workload) -> set[tuple[object, str]]:
    """Collect every value by which a workload chooses its queue, class, scheduler or group."""
    values: list[tuple[object, object]] = [
        (key, workload.labels.get(key)) for key in (kueue.QUEUE_LABEL, kueue.CLASS_LABEL)
    ]
    values += [(each.field, each.name) for each in (*workload.queues, *workload.classes)]
    if group := workload.explicit_group:
        values += [("queue", group.queue), ("class", group.priority_class), ("scheduler", group.scheduler_name)]
    for role in workload.roles:
        values += [(path, dig(role.pod, *path)) for path in _GUARDED_IN_PODS]
        for scheduler in SCHEDULERS.values():
            values.append((scheduler.name, scheduler.named_group(role.pod)))
            values += scheduler.queues.named_in(role.pod) if scheduler.queues else ()
    return {(key, str(value)) for key, value in values}


def _only_new(findings: tuple[Finding, ...], known: tuple[Finding, ...]) -> list[Finding]:
    problems = {(each.code, each.problem) for each in known}
    return [each for each in findings if each.severity == "error" and (each.code, each.problem) not in problems]


def _as_it_stands(workload: Workload) -> Workload:
    """On UPDATE, an explicit group gets no queue from its owner or its namespace, even in the default queue."""
    if not (group := workload.explicit_group):
        return workload
    obj = workload.obj if group.names_queue else put(workload.obj, ("metadata", "ownerReferences"), None)
    return replace(workload, obj=obj, labels={**workload.labels, keys.QUEUE: group.queue})


def _check_immutable(kind: Kind, new: Json, old: Json) -> Iterator[Finding]:
    for path, default in INTEGRATIONS[kind].immutable.items():
        if (dig(new, *path) or default) != (dig(old, *path) or default):
            problem = "this decides which pods start together, so it cannot be changed."
            yield error(codes.IMMUTABLE_FIELD, field_name(path), problem, "Delete the object, and create it again.")


def _check_taken_back(workload: Workload, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """Some CRDs let `managedBy` be removed. The workload would then run here, although it was never given a queue."""
    namespace = read_namespace(workload.namespace, cache, settings)
    if namespace.allowed_queues is not None or namespace.allowed_classes is not None:
        problem = f"this was accepted for {quoted(workload.managed_by)} to run, so its managedBy cannot be changed."
        yield error(codes.IMMUTABLE_FIELD, "spec", problem, "Delete the object, and create it again.")


def _check_too_late(new: Json, old: Json, record: Record) -> Iterator[Finding]:
    for path in _READ_AT_CREATE:
        if dig(new, *path) != dig(old, *path):
            problem = "this is read only when the object is created, so the change has no effect."
            yield warning(codes.DECIDED_AT_CREATION, field_name(path), problem, "Create the object again.")
    for split in (role.split for role in record.roles.values() if role.split):
        image, twins = (dig(new, *CONTAINERS, name, "image") for name in split)  # Only a Pod's image can change.
        if twins and image != twins and image != dig(old, *CONTAINERS, split.container, "image"):
            field, problem = (
                f"spec.containers[{split.container}].image",
                f"its twin {quoted(split.twin)} still runs {quoted(twins)}.",
            )
            yield warning(codes.TPU_TWIN_DIFFERS, field, problem, "Set that container's image too.")
