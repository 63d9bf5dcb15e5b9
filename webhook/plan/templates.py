"""The edits that a pod template gets before it joins a gang, and the way in which every edit is made and noted."""

from typing import Any

from msgspec.structs import replace

from webhook.model import keys, kinds
from webhook.model.cache import Cache, found
from webhook.model.kinds import Ref
from webhook.model.record import Change
from webhook.model.tree import Json, Path, dig, put
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import PodEdits
from webhook.workloads.workload import Role, Workload

PRIORITY_CLASS: Path = ("spec", "priorityClassName")
# The API server refuses a pod in which these differ from its class's, and fills them in where they are absent.
FROM_THE_CLASS: PodEdits = {("spec", "priority"): None, ("spec", "preemptionPolicy"): None}
# A Job's pods skip the webhook, so a record in their template would reach the controller as if it were real.
NO_RECORD: PodEdits = {("metadata", "labels", keys.ADMITTED): None, ("metadata", "annotations", keys.DECISION): None}
_OUR_KEYS = (*NO_RECORD, ("metadata", "labels", keys.MEMBER), ("metadata", "annotations", keys.WORKLOAD))


def edited(pod: Json, edits: PodEdits, changes: dict[Path, Change] | None = None) -> Json:
    """Apply edits to a pod template. `changes` then holds each field that differs from how it first was."""
    for path, value in edits.items():
        if (before := dig(pod, *path)) == value:
            continue
        pod = put(pod, path, value)
        if changes is not None:
            before = changes.pop(path).before if path in changes else before
            changes |= {path: Change(path, before, value)} if before != value else {}
    return pod


def pasted_edits(pod: Json) -> PodEdits:
    """Return the edits that undo Gangkeeper's in a template that was copied from an admitted workload."""
    if not (metadata := pod.get("metadata")):
        return {}
    edits: dict[Path, Any] = {path: None for path in _OUR_KEYS if path[2] in (metadata.get(path[1]) or ())}
    for scheduler in SCHEDULERS.values():
        edits |= scheduler.pasted_edits(pod)
    return edits


def without_pasted_edits(workload: Workload) -> Workload:
    if workload.controlled or workload.explicit_group:
        return workload
    edits = [pasted_edits(role.pod) for role in workload.roles]
    if not any(edits):
        return workload
    return _with_pods(workload, [edited(role.pod, each) for role, each in zip(workload.roles, edits, strict=True)])


def class_edits(role: Role, name: str, cache: Cache) -> PodEdits:
    """Return the edits that give a default class to a role that names none."""
    if not name or names_a_class(role, cache):
        return {}
    # The API server wrote a Pod's priority itself, so `to_store` removes it and does not record that.
    return {PRIORITY_CLASS: name, **FROM_THE_CLASS} if role.path else {PRIORITY_CLASS: name}


def with_class(workload: Workload, name: str, cache: Cache) -> Workload:
    if not name or workload.controlled or workload.elsewhere:
        return workload
    return _with_pods(workload, [edited(role.pod, class_edits(role, name, cache)) for role in workload.roles])


def names_a_class(role: Role, cache: Cache) -> bool:
    """A Pod arrives with the cluster's default class filled in. Only managedFields tells whether a user wrote it."""
    managers = None if role.path else dig(role.pod, "metadata", "managedFields")
    if not role.priority_class or not isinstance(managers, list):
        return bool(role.priority_class)
    written = any(dig(manager, "fieldsV1", "f:spec", "f:priorityClassName") is not None for manager in managers)
    return written or not found(cache, Ref(kinds.PRIORITY_CLASS, role.priority_class)).get("globalDefault")


def _with_pods(workload: Workload, pods: list[Json]) -> Workload:
    pairs = zip(workload.roles, pods, strict=True)
    return replace(workload, roles=tuple([role if pod is role.pod else replace(role, pod=pod) for role, pod in pairs]))
