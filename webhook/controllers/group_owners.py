"""Finds the stored workloads that have one key of the PodGroup controller, and the groups that each wants now."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from webhook import workloads
from webhook.cluster.watch_cache import WatchCache
from webhook.model.kinds import Kind, Ref
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.podgroups.wanted import StoredWorkload, WantedGroup, wanted_gangs
from webhook.schedulers import SCHEDULER_NAMES
from webhook.workloads.integration import Integration
from webhook.workloads.kinds import pod


@dataclass(frozen=True, slots=True)
class GroupOwner:
    kind: Kind
    obj: Json  # Events are attached to this object.
    uids: frozenset[str]  # A Pod `group` has one for each of its Pods.
    references: list[Json]  # The owner references for its groups.
    groups: dict[Ref, WantedGroup]

    def owns(self, group: Json) -> bool:
        """Compare UIDs, because a deleted workload's group may still exist when a new workload gets its name."""
        return not self.uids.isdisjoint(owner_uids(group))


def group_owners(
    key: str, integrations: Iterable[Integration], cache: WatchCache, settings: Settings
) -> list[GroupOwner]:
    """A key normally has one workload. A forged record can add another, which gains nothing by that."""
    owners = []
    for integration in (each for each in integrations if each.pods_left):
        store = cache.stores[integration.kind]
        stored = sorted(_read_each(integration, store.within(key), cache), key=lambda each: each.workload.name)
        peers = [each for each in stored if each.workload.group]
        for members in (*([each] for each in stored if not each.workload.group), *([peers] if peers else ())):
            try:
                owners.append(_owner(integration, members, cache, settings))
            except Exception as failure:  # One workload must not stop the controller, whatever is wrong with it.
                store.skip(members[0].workload.obj, failure)
    return owners


def owner_uids(group: Json) -> set[str]:
    return {reference.get("uid", "") for reference in group["metadata"].get("ownerReferences") or ()}


def _read_each(integration: Integration, objects: Iterable[Json], cache: WatchCache) -> Iterator[StoredWorkload]:
    """Leave out a workload whose scheduler only a later release knows, so that its groups are left alone."""
    for obj in objects:
        try:
            workload, record = workloads.read(integration.kind, obj, cache), record_of(obj)
        except Exception as failure:
            cache.stores[integration.kind].skip(obj, failure)
            continue
        if record and record.policy.scheduler in SCHEDULER_NAMES and not workload.controlled:
            yield StoredWorkload(workload, record)


def _owner(
    integration: Integration, members: Sequence[StoredWorkload], cache: WatchCache, settings: Settings
) -> GroupOwner:
    """`members` is one workload, or the Pods of a `group`. If those disagree on its size, the largest size counts."""
    objects = [each.workload.obj for each in members]
    active = [each for each in members if not each.workload.group or pod.is_active(each.workload.obj)] or members
    first = max(active, key=lambda each: sum(role.pods for role in each.workload.roles))
    workload, parts = first.workload, objects if first.workload.group else []
    if integration.parts:
        candidates = cache.parts[integration.parts].within(f"{workload.namespace}/{workload.name}")
        parts = [part for part in candidates if integration.parts.belongs_to(part, workload)]
    wanted = wanted_gangs(StoredWorkload(workload, first.record, parts), cache, settings)
    return GroupOwner(
        integration.kind,
        workload.obj,
        frozenset(each["metadata"]["uid"] for each in objects),
        [_reference(integration.kind, each.workload.obj, is_controller=len(active) == 1) for each in active],
        {each.group.ref: each.group for each in wanted if each.live and each.group},
    )


def _reference(kind: Kind, obj: Json, *, is_controller: bool) -> Json:
    """blockOwnerDeletion is left unset, because it needs rights on the owner's finalizers in some clusters."""
    return {
        "apiVersion": obj.get("apiVersion") or kind.api_version,
        "kind": kind.name,
        "name": obj["metadata"]["name"],
        "uid": obj["metadata"]["uid"],
        "controller": is_controller,
    }
