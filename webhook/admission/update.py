"""UPDATE decides nothing. It puts back what CREATE changed, so that the original file applies again."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.create import decide
from webhook.admission.decision import Decision
from webhook.admission.explicit_groups import DEFAULT, QUEUE
from webhook.admission.mutation import CONTAINERS, EDIT_LABEL, ordered_like
from webhook.admission.namespace import DISABLED, ENFORCE
from webhook.gangs.requests import written
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, quoted, warning
from webhook.model.kinds import Kind
from webhook.model.record import Record, RoleRecord, Split, record_of, relabelled, with_record_from, without_record
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.quotas import kueue
from webhook.schedulers.volcano import TOPOLOGY_MODE, TOPOLOGY_TIER
from webhook.tpu import twin
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload

_READ_AT_CREATE: tuple[Path, ...] = (
    *(("metadata", "labels", key) for key in (keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS, keys.GROUP)),
    *(("metadata", "annotations", key) for key in (keys.QUEUE_NAME, TOPOLOGY_MODE, TOPOLOGY_TIER)),
)
_CHECKED_AGAIN: tuple[Path, ...] = (
    ("metadata", "labels", kueue.QUEUE_LABEL),
    ("metadata", "labels", kueue.CLASS_LABEL),
    QUEUE,
    ("spec", "priorityClassName"),
)


def restored(kind: Kind, new: Json, old: Json, cache: Cache) -> Json:
    """Only fields that have gone back to how CREATE found them are touched, so a real edit is never hidden."""
    try:
        workloads.require_shape(kind, new)
        old = relabelled(old)
        record = record_of(old)
        if not record:
            return without_record(new)
        workloads.require_shape(kind, old)
        workload, stored = (workloads.read(kind, each, cache) for each in (new, old))
        return with_record_from(_restored(workload, stored, record), old)
    except Invalid:
        return new  # The API server has better words for what is wrong with it.


def review_update(kind: Kind, new: Json, old: Json, cache: Cache, settings: Settings) -> Decision:
    """The one refusal: moving to a queue or class that CREATE would refuse."""
    record = record_of(old)
    notes = tuple(_too_late(new, old, record)) if record else ()
    if all(dig(new, *path) == dig(old, *path) for path in _CHECKED_AGAIN):
        return Decision(ENFORCE, new, notes)
    after, before = (decide(kind, _as_it_stands(each), cache, settings) for each in (new, old))
    known = {(each.code, each.message) for each in before.findings}
    errors = (each for each in after.findings if each.severity == "error" and (each.code, each.message) not in known)
    mode = ENFORCE if after.mode == DISABLED else after.mode
    return replace(after, mode=mode, obj=new, findings=(*errors, *notes), plan=None)


def _as_it_stands(obj: Json) -> Json:
    """On UPDATE a Volcano object's queue is the one that it names, even `default`."""
    queue = dig(obj, *QUEUE)
    return put(without_record(obj), ("metadata", "labels", keys.QUEUE), queue) if queue else obj


def _restored(workload: Workload, stored: Workload, record: Record) -> Json:
    obj = workload.obj
    if workload.explicit_group:
        chose = dig(stored.obj, *QUEUE) == record.policy.queue and workload.explicit_group.queue == DEFAULT
        return put(obj, QUEUE, record.policy.queue) if chose else obj
    old_roles = {role.name: role for role in stored.roles}
    for role in workload.roles if workload.editable is not Editable.NOTHING else ():
        old, recorded = old_roles.get(role.name), record.roles.get(role.name)
        if not old or not recorded:
            continue
        pod = _with_changes(role.pod, old.pod, recorded)
        if workload.editable is Editable.TEMPLATES:
            obj = put(obj, (*role.job_path, *EDIT_LABEL), dig(old.job, *EDIT_LABEL))
        elif recorded.split:
            require(pod, POD_IN_DEPTH)
            pod, obj = _with_split(pod, old.pod, recorded.split), _with_rules(obj, old, recorded.split)
        obj = put(obj, role.path, pod)
    return obj


def _with_changes(pod: Json, old: Json, recorded: RoleRecord) -> Json:
    for path, before, _ in recorded.changes:
        value = dig(pod, *path)
        in_container = path[1] in ("containers", "initContainers")
        if value in (None, before) and value != dig(old, *path) and (not in_container or dig(pod, *path[:3])):
            pod = put(pod, path, dig(old, *path))
            pod = ordered_like(pod, old, path[:-1]) if path[-2] == "env" else pod
    return pod


def _with_split(pod: Json, old: Json, split: Split) -> Json:
    """A re-applied pod is a hybrid: whole limits, perhaps halved requests, and perhaps still its twin."""
    at = (*CONTAINERS, split.container)
    container, halved = dig(pod, *at), dig(old, *at)
    if not container or not halved:
        return pod
    for part in ("requests", "limits"):
        given = written(container, part)
        for name, half in written(halved, part).items():
            if given.get(name, 2 * half) == 2 * half:
                pod = put(pod, (*at, "resources", part, name), halved["resources"][part][name])
    added: tuple[Path, ...] = ((*CONTAINERS, split.twin), ("metadata", "annotations", twin.APP_ARMOR + split.twin))
    for path in added:
        pod = put(pod, path, dig(old, *path)) if dig(pod, *path) is None else pod
    return ordered_like(pod, old, CONTAINERS)


def _with_rules(job: Json, old: Role, split: Split) -> Json:
    unsplit = dig(twin.joined_rules(old.job or {}, split), *twin.RULES)
    return put(job, twin.RULES, dig(old.job, *twin.RULES)) if unsplit and dig(job, *twin.RULES) == unsplit else job


def _too_late(new: Json, old: Json, record: Record) -> Iterator[Finding]:
    for path in _READ_AT_CREATE:
        if dig(new, *path) != dig(old, *path):
            message = "this is read once, when the object is created, so the change has no effect. Create it again."
            yield warning("DecidedAtCreation", field_name(path), message)
    for split in (role.split for role in record.roles.values() if role.split):
        image, twins = (dig(new, *CONTAINERS, name, "image") for name in split)  # Only a Pod's image can change.
        if twins and image != twins and image != dig(old, *CONTAINERS, split.container, "image"):
            message = f"its twin {quoted(split.twin)} still runs {quoted(twins)}. Set that container's image too."
            yield warning("TpuTwinDiffers", f"spec.containers[{split.container}].image", message)
