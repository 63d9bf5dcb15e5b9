"""Who owns a PodGroup, according to the cache and according to the API server.

A watch can die silently, and nobody knows that for a minute. So before a group is deleted, or is created a second time,
that decision is made again from a live read.
"""

from collections.abc import Collection

from webhook import workloads
from webhook.controllers.leader import Leader
from webhook.controllers.watched import build_state
from webhook.controllers.work import NotYet
from webhook.model import keys
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.record import is_admitted
from webhook.model.tree import Json, annotations_of
from webhook.model.watch import trim
from webhook.podgroups.wanted import origin_of
from webhook.state.tree import group_of, has_finished
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import pod
from webhook.workloads.workload import POD_GROUP, Workload, controller_of


def owns(state: WorkloadState, group: Json) -> bool:
    """Compare UIDs, because a deleted workload's group may still exist when a new workload gets its name."""
    return not owner_uids(group).isdisjoint(obj["metadata"]["uid"] for obj in _objects_of(state))


def owner_uids(group: Json) -> set[str]:
    return {reference.get("uid", "") for reference in group["metadata"].get("ownerReferences") or ()}


def build_references(state: WorkloadState) -> list[Json]:
    """blockOwnerDeletion is left unset, because it needs rights on the owner's finalizers in some clusters."""
    kind, objects = state.tree.kind, _objects_of(state)
    owners = (list(filter(pod.is_active, objects)) if state.tree.workload.group else None) or objects
    return [
        {
            "apiVersion": obj.get("apiVersion") or kind.api_version,
            "kind": kind.name,
            "name": obj["metadata"]["name"],
            "uid": obj["metadata"]["uid"],
            "controller": len(owners) == 1,
        }
        for obj in owners
    ]


def list_owners(group: Json, watched: Collection[Kind]) -> list[tuple[Ref, str]]:
    """List the owners of a group that are of a watched kind, each with its UID."""
    return [
        (Ref(kind, reference.get("name", ""), group["metadata"]["namespace"]), reference.get("uid", ""))
        for reference in group["metadata"].get("ownerReferences") or ()
        if (kind := kind_of(reference)) and kind in watched
    ]


async def is_abandoned(leader: Leader, group: Json, watched: Collection[Kind]) -> bool:
    """Return whether a group's workload is gone. A group of a kind that this release does not know never is."""
    references, owners = group["metadata"].get("ownerReferences") or (), list_owners(group, watched)
    if not references:
        kind_name = annotations_of(group).get(keys.WORKLOAD, "").partition("/")[0]
        return kind_name in ("", POD_GROUP, *(kind.name for kind in watched))
    if len(owners) < len(references):
        return False
    leader.require_watches(*(ref.kind for ref, _ in owners))
    if any(_is_admitted_as(leader.cache.get(ref), uid) for ref, uid in owners):
        return False
    for ref, uid in owners:
        if _is_admitted_as(await leader.client.find(ref), uid):
            raise NotYet  # Watches are not in sync with each other, so a group can show before its workload.
    return True


async def wants_group_now(leader: Leader, state: WorkloadState, group: Ref) -> bool:
    """Read a workload and its parts from the API server, and return whether it wants the group."""
    if origin_of(state.tree.head) and group not in state.groups:
        return False  # It stood in for a workload, and another object makes the group now.
    members = await _read_members(leader, state.tree.workload)
    if not members:
        return False
    workload, integration, parts = members[0], INTEGRATIONS[state.tree.kind], []
    # The pods that a finished workload leaves behind are no gang, so they are not worth a list.
    if integration.pods.parts and not has_finished(workload.kind, workload.obj):
        kind, label = integration.pods.parts.kind, integration.pods.parts.label
        selector = f"{label}={workload.name}" if integration.pods.name_labels.get(kind) == label else label
        async for part in leader.client.stream(Ref(kind, namespace=group.namespace), {"labelSelector": selector}):
            if integration.pods.parts.belongs_to(part, workload):
                parts.append(trim(part, integration.pods.parts.shape))
    elif integration.pods.parts:
        parts = list(state.tree.parts)
    return group in build_state(members, parts, leader.cache, leader.settings).groups


async def _read_members(leader: Leader, workload: Workload) -> list[Workload]:
    kind, shape = workload.kind, INTEGRATIONS[workload.kind].watch.shape
    if workload.group:
        admitted = leader.client.stream(Ref(kind, namespace=workload.namespace), {"labelSelector": keys.ADMITTED})
        objects = [trim(obj, shape) async for obj in admitted if group_of(obj) == workload.group]
    else:
        obj = await leader.client.find(Ref.to(kind, workload.obj))
        objects = [trim(obj, shape)] if obj and _is_admitted_as(obj, workload.obj["metadata"]["uid"]) else []
    return [workloads.read(kind, obj, leader.cache) for obj in objects]


def _is_admitted_as(obj: object, uid: str) -> bool:
    if not isinstance(obj, dict) or obj["metadata"].get("uid") != uid:
        return False
    return is_admitted(obj) and not (controller_of(obj) and origin_of(obj))  # An adopted Pod stands in no longer.


def _objects_of(state: WorkloadState) -> list[Json]:
    """A Pod `group` is owned by all of its Pods."""
    return list(state.tree.parts) if state.tree.workload.group else [state.tree.workload.obj]
