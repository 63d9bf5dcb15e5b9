"""Keeps exactly one PodGroup for each live gang, and no others.

Admission creates nothing, so a dry run or a later refusal leaves nothing behind. Groups are made from stored objects,
and a scheduler holds a group's pods until the group appears.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from webhook import workloads
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.events import Events
from webhook.cluster.store import Store
from webhook.cluster.watch_cache import WatchCache, is_our_group
from webhook.controllers.group_owners import GroupOwner, group_owners, owner_uids
from webhook.controllers.spec_patch import spec_patch
from webhook.controllers.stuck_gangs import StuckGangs
from webhook.controllers.work import NotYet, WorkQueue, listening
from webhook.model import keys, kinds
from webhook.model.cache import MALFORMED, found
from webhook.model.finding import counted, listed
from webhook.model.kinds import Ref, kind_of
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.podgroups.wanted import WantedGroup
from webhook.schedulers import GROUPS
from webhook.workloads.workload import POD_GROUP

log = logging.getLogger(__name__)

_WORKERS = 16
_WATCH_CATCHES_UP = 2.0


class PodGroupController:
    """The key of each piece of work is `<namespace>/<the record's workload>`."""

    def __init__(
        self, client: Client, cache: WatchCache, events: Events, settings: Settings, on_error: Callable[[], None]
    ) -> None:
        self._client, self._cache, self._events, self._settings = client, cache, events, settings
        self._integrations = {kind: each for kind, each in workloads.enabled(settings).items() if kind not in GROUPS}
        self._work = WorkQueue(self._reconcile, on_error)
        self._stuck_gangs = StuckGangs(cache, events, settings)
        self._written_at: dict[str, float] = {}  # The keys whose last write the watch has not shown yet.

    async def run(self) -> None:
        stores = self._cache.stores
        listeners: list[tuple[Store, Callable[[str], None]]] = [
            *((stores[kind], self._work.add) for kind in self._integrations),
            *((stores[kind], self._group_changed) for kind in GROUPS),
            *((stores[kind], self._add_all) for kind in (kinds.LIMIT_RANGE, kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS)),
            *(
                (self._cache.parts[integration.parts], partial(self._part_changed, stores[kind]))
                for kind, integration in self._integrations.items()
                if integration.parts
            ),
        ]
        with listening(listeners):
            self._add_all("")
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._stuck_gangs.run(self._work.add))
                tasks.create_task(self._work.run(_WORKERS))

    def _add_all(self, namespace: str) -> None:
        for kind in (*self._integrations, *GROUPS):
            for key in self._cache.stores[kind].scopes():
                if not namespace or key.startswith(f"{namespace}/"):
                    self._work.add(key)

    def _group_changed(self, key: str) -> None:
        self._written_at.pop(key, None)
        self._work.add(key)

    def _part_changed(self, owners: Store, scope: str) -> None:
        namespace, _, name = scope.partition("/")
        self._work.add(owners.scope_at(namespace, name) or "")

    async def _reconcile(self, key: str) -> None:
        if time.monotonic() - self._written_at.get(key, -_WATCH_CATCHES_UP) < _WATCH_CATCHES_UP:
            raise NotYet
        self._written_at.pop(key, None)
        owners = group_owners(key, self._integrations.values(), self._cache, self._settings)
        stored = {Ref.to(kind, group): group for kind in GROUPS for group in self._cache.stores[kind].within(key)}
        owners = self._stuck_gangs.adjust(key, owners, stored)
        missing = {ref: owner for owner in owners for ref in owner.groups if ref not in stored}
        failure = None
        # New groups come first, so that the room reserved for a stage passes to it with no gap.
        for ref in (*missing, *stored):
            owner = missing.get(ref) or next((each for each in owners if each.owns(stored[ref])), None)
            try:
                await self._sync(key, ref, stored.get(ref), owner)
            except ApiError as error:  # One gang's trouble must not hold up the others.
                failure = error
                self._written_at.pop(key, None)
                if owner:
                    self._warn(owner, f"PodGroup {ref.name} could not be written, and will be tried again: {error}")
        if failure:
            raise failure
        if key in self._written_at:
            raise NotYet

    async def _sync(self, key: str, ref: Ref, stored: Json | None, owner: GroupOwner | None) -> None:
        """A stored group is changed or deleted only for the workload that owns it, or once that workload is gone."""
        if stored is None:
            if owner and self._cache.get(ref) is not MALFORMED:
                self._written_at[key] = time.monotonic()
                await self._create(owner.groups[ref], owner)
        elif any(self._cache.get(each) is MALFORMED for each, _ in self._references_of(stored)):
            return
        elif owner and ref in owner.groups:
            await self._update(key, owner.groups[ref], stored, owner)
        elif not stored["metadata"].get("deletionTimestamp") and (owner or await self._is_abandoned(stored)):
            self._written_at[key] = time.monotonic()
            await self._delete(ref, stored)

    async def _update(self, key: str, wanted: WantedGroup, stored: Json, owner: GroupOwner) -> None:
        ref, spec, owned = wanted.ref, wanted.manifest["spec"], GROUPS[wanted.ref.kind].owned
        patch = {"spec": spec_patch(stored.get("spec") or {}, spec, owned)}
        if {each["uid"] for each in owner.references} - owner_uids(stored):
            patch["metadata"] = {"ownerReferences": owner.references}  # Or deleting one Pod would delete the group.
        if not any(patch.values()):
            return
        self._written_at[key] = time.monotonic()
        if lost := spec_patch((await self._client.patch(ref, patch)).get("spec") or {}, spec, owned):
            self._written_at.pop(key, None)  # The CRD is an older one, or some other webhook changes the group.
            self._warn(owner, f"This cluster does not keep {listed(lost, 'and')} as written in PodGroup {ref.name}.")

    async def _create(self, wanted: WantedGroup, owner: GroupOwner) -> None:
        ref, metadata = wanted.ref, wanted.manifest["metadata"]
        try:
            await self._client.create(
                ref.kind, wanted.manifest | {"metadata": metadata | {"ownerReferences": owner.references}}
            )
        except ApiError as failure:
            if failure.status == 403 and "is being terminated" in str(failure):
                return  # The namespace is being deleted, and the workload is about to go too.
            existing = await self._client.find(ref) if failure.status == 409 else None
            is_for_it = (
                existing and annotations_of(existing).get(keys.WORKLOAD) == metadata["annotations"][keys.WORKLOAD]
            )
            if existing and is_for_it and is_our_group(existing):
                return  # The watch will show it.
            if not (existing and owner.owns(existing)):
                raise
            await self._client.patch(ref, {"metadata": {part: metadata[part] for part in ("labels", "annotations")}})
            return  # It had lost the label or the annotation by which it is found.
        log.info("created %s", ref)
        pods = counted(wanted.manifest["spec"]["minMember"], "pod")
        self._events.tell(owner.kind, owner.obj, "PodGroupCreated", f"{pods} will start together as {ref.name}")

    async def _is_abandoned(self, group: Json) -> bool:
        """Return whether a group's workload is gone. A group of a kind that this release does not know never is."""
        references = group["metadata"].get("ownerReferences") or ()
        if not references:
            kind_name = annotations_of(group).get(keys.WORKLOAD, "").partition("/")[0]
            return kind_name in ("", POD_GROUP, *(kind.name for kind in self._integrations))
        if len(known := self._references_of(group)) < len(references):
            return False
        ref, uid = known[0]
        cached = found(self._cache, ref)
        if dig(cached, "metadata", "uid") == uid:
            return not is_admitted(cached)
        live = await self._client.find(ref)
        if live and live["metadata"]["uid"] == uid and is_admitted(live):
            raise NotYet  # Watches are not in sync with each other, so a group can show before its workload.
        return True

    def _references_of(self, group: Json) -> list[tuple[Ref, str]]:
        """List the owners of a group that are of a kind that this controller watches, each with its UID."""
        return [
            (Ref(kind, each.get("name", ""), group["metadata"]["namespace"]), each.get("uid", ""))
            for each in group["metadata"].get("ownerReferences") or ()
            if (kind := kind_of(each)) and kind in self._integrations
        ]

    async def _delete(self, ref: Ref, group: Json) -> None:
        try:
            await self._client.delete(ref, group["metadata"]["uid"])
            log.info("deleted %s", ref)
        except ApiError as failure:
            if failure.status not in (404, 409):  # It is gone already, or the name belongs to another group by now.
                raise

    def _warn(self, owner: GroupOwner, message: str) -> None:
        self._events.warn(owner.kind, owner.obj, "PodGroupFailed", message)
