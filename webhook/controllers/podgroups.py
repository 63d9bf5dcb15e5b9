"""Keeps exactly one PodGroup for each live gang, and no other.

Admission makes nothing, so a dry run or a later refusal leaves nothing behind. Groups come from stored objects,
and schedulers hold a group's pods until it appears.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from webhook import workloads
from webhook.admission.groups import live_gangs, pod_groups
from webhook.cluster.client import ApiError, Client
from webhook.cluster.events import Events
from webhook.cluster.store import Store
from webhook.cluster.watch_cache import GROUP_KINDS, WatchCache
from webhook.controllers.spec_patch import spec_patch
from webhook.controllers.work import NotYet, WorkQueue, listening
from webhook.model import keys, kinds
from webhook.model.cache import found
from webhook.model.finding import counted, listed
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.workloads import pod
from webhook.workloads.workload import owner_of

log = logging.getLogger(__name__)

_WORKERS = 16
_WATCH_CATCHES_UP = 2.0
# The queue is not among these: moving a group that has started would move its pods' accounts.
_OWNED = (
    "minMember",
    "minTaskMember",
    "minResources",
    "priorityClassName",
    "networkTopology",
    "scheduleTimeoutSeconds",
)


@dataclass(frozen=True, slots=True)
class Wanted:
    kind: Kind  # The workload's.
    objects: list[Json]  # One, or the Pods of a group.
    owners: list[Json]  # Those of them that a new group would belong to.
    groups: dict[Ref, Json]


class PodGroupController:
    """A key is `<namespace>/<the record's workload>`."""

    def __init__(
        self, client: Client, cache: WatchCache, events: Events, settings: Settings, on_error: Callable[[], None]
    ) -> None:
        self._client, self._cache, self._events, self._settings = client, cache, events, settings
        self._work = WorkQueue(self._reconcile, on_error)
        self._written_at: dict[str, float] = {}  # Keys whose last write the watch has not shown yet.

    async def run(self) -> None:
        stores = self._cache.stores
        listeners: list[tuple[Store, Callable[[str], None]]] = [
            *((stores[kind], self._work.add) for kind in (*workloads.RUNNERS, kinds.TRAIN_JOB)),
            *((stores[kind], self._group_changed) for kind in GROUP_KINDS),
            *((stores[kind], self._add_all) for kind in (kinds.LIMIT_RANGE, kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS)),
            (self._cache.jobset_jobs, self._child_changed),
        ]
        with listening(listeners):
            self._add_all("")
            await self._work.run(_WORKERS)

    def _add_all(self, namespace: str) -> None:
        for kind in (*workloads.RUNNERS, *GROUP_KINDS):
            for key in self._cache.stores[kind].scopes():
                if not namespace or key.startswith(f"{namespace}/"):
                    self._work.add(key)

    def _group_changed(self, key: str) -> None:
        self._written_at.pop(key, None)
        self._work.add(key)

    def _child_changed(self, jobset: str) -> None:
        namespace, _, name = jobset.partition("/")
        self._work.add(self._cache.stores[kinds.JOB_SET].scope_at(namespace, name) or "")

    async def _reconcile(self, key: str) -> None:
        if time.monotonic() - self._written_at.get(key, -_WATCH_CATCHES_UP) < _WATCH_CATCHES_UP:
            raise NotYet
        self._written_at.pop(key, None)
        wanted = self._wanted(key)
        stored = {Ref.to(kind, group): group for kind in GROUP_KINDS for group in self._cache.stores[kind].within(key)}
        failure = None
        # New groups first, so that room held for a stage passes to it with no gap.
        for ref in [*(ref for ref in (wanted.groups if wanted else ()) if ref not in stored), *stored]:
            try:
                await self._bring_in_step(key, ref, stored.get(ref), wanted)
            except ApiError as error:  # One gang's trouble must not hold up the others.
                failure = error
                self._written_at.pop(key, None)
                if wanted:
                    message = f"PodGroup {ref.name} could not be written, and will be tried again: {error}"
                    self._events.warn(wanted.kind, wanted.owners[0], "PodGroupFailed", message)
        if failure:
            raise failure
        if key in self._written_at:
            raise NotYet

    def _wanted(self, key: str) -> Wanted | None:
        for kind in workloads.RUNNERS:
            objects = sorted(self._cache.stores[kind].within(key), key=lambda obj: obj["metadata"]["name"])
            owners = self._active_pods(key, objects) if kind is kinds.POD else objects
            if not owners or not (record := record_of(owners[0])):
                continue
            workload = workloads.read(kind, owners[0], self._cache)
            parts = self._jobs_of(owners[0]) if kind is kinds.JOB_SET else objects
            gangs = live_gangs(workload, record, parts, self._cache, reserving=self._settings.reserve_later_stages)
            groups = pod_groups(workload, record.workload, record.policy, gangs, self._cache, self._settings)
            return Wanted(kind, objects, owners, {Ref.to(group_kind, group): group for group_kind, group in groups})
        return None

    def _active_pods(self, key: str, pods: list[Json]) -> list[Json]:
        """Where they disagree on their group's size, the largest comes first."""
        active = (pod.in_recorded_group(each, key.partition("/")[2]) for each in pods if pod.is_active(each))
        return sorted(active, key=lambda each: -pod.read(each, self._cache).roles[0].parallelism)

    def _jobs_of(self, jobset: Json) -> list[Json]:
        metadata = jobset["metadata"]
        jobs = self._cache.jobset_jobs.within(f"{metadata['namespace']}/{metadata['name']}")
        return [job for job in jobs if (owner := owner_of(job)) and owner.uid == metadata["uid"]]

    async def _bring_in_step(self, key: str, ref: Ref, stored: Json | None, wanted: Wanted | None) -> None:
        group = wanted.groups.get(ref) if wanted else None
        if wanted and group and not stored:
            self._written_at[key] = time.monotonic()
            await self._create(ref, group, wanted)
        elif wanted and group and stored and _belongs_to(stored, wanted.objects):
            await self._update(key, ref, stored, wanted)
        elif stored and not stored["metadata"].get("deletionTimestamp"):
            await self._require_owner_seen(stored)
            self._written_at[key] = time.monotonic()
            await self._delete(ref, stored)

    async def _update(self, key: str, ref: Ref, stored: Json, wanted: Wanted) -> None:
        spec = wanted.groups[ref]["spec"]
        patch = {"spec": spec_patch(stored.get("spec") or {}, spec, _OWNED)}
        if {each["metadata"]["uid"] for each in wanted.owners} - _owner_uids(stored):
            patch["metadata"] = {"ownerReferences": _references(wanted)}  # Or it would go with a group's first Pod.
        if not any(patch.values()):
            return
        self._written_at[key] = time.monotonic()
        patched = await self._client.patch(ref, patch)
        if lost := spec_patch(patched.get("spec") or {}, spec, _OWNED):  # An older CRD, or somebody's webhook.
            self._written_at.pop(key, None)
            message = f"This cluster does not keep {listed(lost, 'and')} as written in PodGroup {ref.name}."
            self._events.warn(wanted.kind, wanted.owners[0], "PodGroupFailed", message)

    async def _create(self, ref: Ref, group: Json, wanted: Wanted) -> None:
        group["metadata"]["ownerReferences"] = _references(wanted)
        try:
            await self._client.create(ref.kind, group)
        except ApiError as failure:
            if failure.status == 403 and "is being terminated" in str(failure):
                return  # The namespace is, and the workload is about to go too.
            existing = await self._client.find(ref) if failure.status == 409 else None
            if existing and labels_of(existing).get(keys.POD_GROUP) == ref.name:
                return  # The watch will show it.
            if not (existing and _belongs_to(existing, wanted.objects)):
                raise
            await self._client.patch(ref, {"metadata": {"labels": group["metadata"]["labels"]}})  # It lost our label.
            return
        log.info("created %s", ref)
        pods = counted(group["spec"]["minMember"], "pod")
        self._events.tell(wanted.kind, wanted.owners[0], "PodGroupCreated", f"{pods} will start together as {ref.name}")

    async def _require_owner_seen(self, group: Json) -> None:
        """Watches are not in step with each other: a group can show before the workload that it was made for."""
        for reference in (group["metadata"].get("ownerReferences") or ())[:1]:
            if not (kind := kind_of(reference)) or kind not in workloads.RUNNERS:
                continue
            ref = Ref(kind, reference["name"], group["metadata"]["namespace"])
            if dig(found(self._cache, ref), "metadata", "uid") != reference["uid"]:
                live = await self._client.find(ref)
                if live and live["metadata"]["uid"] == reference["uid"] and record_of(live):
                    raise NotYet

    async def _delete(self, ref: Ref, group: Json) -> None:
        try:
            await self._client.delete(ref, group["metadata"]["uid"])
            log.info("deleted %s", ref)
        except ApiError as failure:
            if failure.status not in (404, 409):  # Gone already, or the name is another's by now.
                raise


def _references(wanted: Wanted) -> list[Json]:
    """blockOwnerDeletion is left unset: where ownership is enforced it needs rights on the owners' finalizers."""
    owner = {"apiVersion": wanted.kind.api_version, "kind": wanted.kind.name, "controller": len(wanted.owners) == 1}
    return [owner | {"name": each["metadata"]["name"], "uid": each["metadata"]["uid"]} for each in wanted.owners]


def _belongs_to(group: Json, objects: list[Json]) -> bool:
    """After a delete and a create under one name, the old workload's group may still be there."""
    return not _owner_uids(group).isdisjoint(each["metadata"]["uid"] for each in objects)


def _owner_uids(group: Json) -> set[str]:
    return {reference["uid"] for reference in group["metadata"].get("ownerReferences") or ()}
