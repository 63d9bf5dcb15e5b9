"""Takes the edits that a record names out of an object again."""

from collections.abc import Sequence

from webhook.model.record import Change, Record, RoleRecord, Split
from webhook.model.shape import require
from webhook.model.tree import Json, Path, dig, put
from webhook.plan.pod_edits import CONTAINERS, EDIT_LABEL
from webhook.plan.splits import why_frozen
from webhook.tpu import ranks, twin
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload


def undo_edits(workload: Workload, record: Record) -> Json:
    """Undo the changes that a record names. A field that has been edited since then is the user's, and stays."""
    obj = workload.obj
    for role in workload.roles if workload.editable is not Editable.NOTHING else ():
        if not (recorded := record.roles.get(role.name)):
            continue
        pod = role.pod
        if recorded.split and workload.editable is Editable.CONTAINERS:
            pod = _join_twins(workload, role, recorded.split) or pod
            obj = obj if dig(pod, *CONTAINERS, recorded.split.twin) else twin.join_rules(obj, recorded.split)
        obj = put(obj, role.path, _undo_changes(pod, recorded.changes))
        if workload.editable is Editable.TEMPLATES and role.job:
            obj = put(obj, (*role.job_path, *EDIT_LABEL), None)
    return _undo_changes(obj, record.changes)


def _undo_changes(holder: Json, changes: Sequence[Change]) -> Json:
    for path, before, after in reversed(changes):
        if dig(holder, *path) == after and has_its_container(holder, path):
            holder = put(holder, path, before)
    return holder


def standing_split(role: Role, earlier: Record) -> Split | None:
    """Return a split that could not be undone, because a later webhook made the twins differ."""
    split = earlier.roles.get(role.name, RoleRecord()).split
    return split if split and all(dig(role.pod, *CONTAINERS, name) for name in split) else None


def has_its_container(pod: Json, path: Path) -> bool:
    """Return False for a path into a container that the pod does not have."""
    return path[1] not in ("containers", "initContainers") or dig(pod, *path[:3]) is not None


def _join_twins(workload: Workload, role: Role, split: Split) -> Json | None:
    if why_frozen(workload):
        return None
    require(role.pod, POD_IN_DEPTH, role.path)
    joined = twin.join_pod(role.pod, split)
    return joined and ranks.with_trainers_ranks(joined, split, role.parallelism)
