"""Keeps exactly one PodGroup for each live gang, and no others.

Admission creates nothing, so a dry run or a later refusal leaves nothing behind. Groups are made from stored objects,
and a scheduler holds a group's pods until the group appears.
"""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import NamedTuple

from webhook.cluster.errors import ApiError
from webhook.cluster.watch_cache import is_our_group
from webhook.controllers import owners
from webhook.controllers.events import EventRecorder, Subject, is_terminating
from webhook.controllers.leader import Leader
from webhook.controllers.reservations.groups import adjust_group, describe_action, has_started
from webhook.controllers.reservations.rules import Action
from webhook.controllers.spec_patch import spec_patch
from webhook.controllers.work import Again, NotYet, require_retry
from webhook.model import keys
from webhook.model.cache import MALFORMED
from webhook.model.finding import counted, listed
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, annotations_of, dig
from webhook.podgroups.wanted import WantedGroup
from webhook.schedulers import GROUPS
from webhook.state.workload import WorkloadState

log = logging.getLogger(__name__)

_WATCH_CATCHES_UP = 2.0
_A_LOOP_WITHIN = 60.0  # A group that has to be made again twice in this time is made at the pace of retries.


class _Write(NamedTuple):
    """A write that the watch has not shown yet."""

    at: float
    before: Json | None  # What the cache had of the group.


class PodGroups:
    def __init__(self, leader: Leader, watched: Collection[Kind], events: EventRecorder) -> None:
        self._leader, self._client, self._watched, self._events = leader, leader.client, watched, events
        self._unseen: dict[Ref, dict[Ref, _Write]] = {}  # By the workload's key, and then by group.
        # Likewise, the wanted groups that have existed, each with the time when it last had to be made again.
        self._existed: dict[Ref, dict[Ref, float]] = {}
        self._refused: set[tuple[str, Kind, str]] = set()  # The namespace, kind and verb of the writes that fail.

    async def sync(
        self, key: Ref, states: Sequence[WorkloadState], stored: Mapping[Ref, Json], actions: Mapping[Ref, Action]
    ) -> Again | None:
        wanted = {ref: state for state in states for ref in state.groups if actions.get(ref) is not Action.PAUSE}
        earlier = dict.fromkeys(stored, -inf) | self._existed.pop(key, {})
        existed = {ref: made_again_at for ref, made_again_at in earlier.items() if ref in wanted}
        unseen = {ref: write for ref, write in self._unseen.pop(key, {}).items() if write.before == stored.get(ref)}
        failure: Exception | None = None
        # New groups come first, so that the room reserved for a stage passes to it with no gap.
        for ref in (*(ref for ref in wanted if ref not in stored), *stored):
            group = stored.get(ref)
            owner = next((state for state in states if owners.owns(state, group)), None) if group else wanted[ref]
            now, has_vanished = time.monotonic(), not group and ref in existed
            if ref in unseen and now - unseen[ref].at < _WATCH_CATCHES_UP:
                continue
            is_repeat = ref in unseen or (has_vanished and now - existed[ref] < _A_LOOP_WITHIN)
            try:
                if is_repeat:
                    require_retry(is_repeat=True)
                if has_vanished and not await owners.wants_group_now(self._leader, wanted[ref], ref):
                    raise NotYet  # The group went with its workload, and the watch has not shown that yet.
                if await self._sync_one(ref, group, owner, actions.get(ref, Action.KEEP)):
                    unseen[ref] = _Write(time.monotonic(), group)
                    if not group:
                        existed[ref] = now if has_vanished else -inf
                else:
                    unseen.pop(ref, None)
            except ApiError as error:  # One gang's trouble must not hold up the others.
                failure = error
                if owner:
                    self._warn(owner, f"PodGroup {ref.name} could not be written, and will be tried again: {error}")
            except NotYet as not_yet:
                failure = failure or not_yet
        if existed:
            self._existed[key] = existed
        if unseen := {ref: write for ref, write in unseen.items() if ref in wanted or ref in stored}:
            self._unseen[key] = unseen
        if failure:
            raise failure
        return Again(_WATCH_CATCHES_UP) if unseen else None

    async def _sync_one(self, ref: Ref, group: Json | None, owner: WorkloadState | None, action: Action) -> bool:
        """Return whether something was written that the watch should show.

        A stored group is changed or deleted only for the workload that owns it, or once that workload is gone.
        """
        cache = self._leader.cache
        if group is None:
            return bool(owner and cache.get(ref) is not MALFORMED and await self._create(ref, owner, action))
        if any(cache.get(its_owner) is MALFORMED for its_owner, _ in owners.list_owners(group, self._watched)):
            return False
        if owner and ref in owner.groups and action is not Action.PAUSE:
            return await self._update(adjust_group(owner.groups[ref], action), group, owner, action)
        if group["metadata"].get("deletionTimestamp"):
            return False
        return await self._delete(ref, group, owner, action)

    async def keep(self, groups: Mapping[Ref, Json]) -> None:
        """Keep the groups of a gang that is being requeued. Meanwhile they must reserve nothing."""
        for ref, group in groups.items():
            if dig(group, "spec", "minResources"):
                with self._writing(ref, "patch"):
                    await self._client.patch(ref, {"spec": {"minResources": None}})

    @contextmanager
    def _writing(self, ref: Ref, verb: str) -> Iterator[None]:
        """Once such a write has failed in a namespace, the next ones go at the pace of retries until one succeeds."""
        sort = (ref.namespace, ref.kind, verb)
        if sort in self._refused:
            require_retry(is_repeat=False)
        try:
            yield
        except ApiError:
            self._refused.add(sort)
            raise
        self._refused.discard(sort)

    async def _create(self, ref: Ref, owner: WorkloadState, action: Action) -> bool:
        manifest = adjust_group(owner.groups[ref], action).manifest
        metadata = manifest["metadata"] | {"ownerReferences": owners.build_references(owner)}
        with self._writing(ref, "create"):
            try:
                await self._client.create(ref.kind, manifest | {"metadata": metadata})
            except ApiError as failure:
                if not is_terminating(failure) and not (failure.status == 409 and await self._adopt(ref, owner)):
                    raise
                return True
        log.info("created %s", ref)
        pods = counted(manifest["spec"]["minMember"], "pod")
        self._events.tell(_subject_of(owner), "PodGroupCreated", f"{pods} will start together as {ref.name}")
        return True

    async def _adopt(self, ref: Ref, owner: WorkloadState) -> bool:
        """Return whether the group that has taken the name is this workload's own, which the watch will then show."""
        metadata, existing = owner.groups[ref].manifest["metadata"], await self._client.find(ref)
        if not existing:
            return False
        is_for_it = annotations_of(existing).get(keys.WORKLOAD) == metadata["annotations"][keys.WORKLOAD]
        if is_for_it and is_our_group(existing):
            return True
        if owners.owns(owner, existing):  # It has lost the label or the annotation by which it is found.
            await self._client.patch(ref, {"metadata": {part: metadata[part] for part in ("labels", "annotations")}})
            return True
        return False

    async def _update(self, wanted: WantedGroup, group: Json, owner: WorkloadState, action: Action) -> bool:
        ref, spec, owned = wanted.ref, wanted.manifest["spec"], GROUPS[wanted.ref.kind].owned
        patch: Json = {"spec": spec_patch(group.get("spec") or {}, spec, owned)}
        references = owners.build_references(owner)
        if {reference["uid"] for reference in references} - owners.owner_uids(group):
            patch["metadata"] = {"ownerReferences": references}  # Or deleting one Pod would delete the group.
        if not any(patch.values()):
            return False
        with self._writing(ref, "patch"):
            written = await self._client.patch(ref, patch)
        self._report_action(ref, group, owner, action)
        # The CRD may be an older one, or some other webhook may change the group.
        if lost := spec_patch(written.get("spec") or {}, spec, owned):
            self._warn(owner, f"This cluster does not keep {listed(lost, 'and')} as written in PodGroup {ref.name}.")
        return not lost

    async def _delete(self, ref: Ref, group: Json, owner: WorkloadState | None, action: Action) -> bool:
        version = ""
        with self._writing(ref, "delete"):
            if not owner:
                if not await owners.is_abandoned(self._leader, group, self._watched):
                    return False
            elif action is Action.PAUSE:
                if not (live := await self._client.find(ref)) or has_started(ref.kind, live):
                    raise NotYet
                version = live["metadata"]["resourceVersion"]
            elif await owners.wants_group_now(self._leader, owner, ref):
                raise NotYet
            try:
                await self._client.delete(ref, group["metadata"]["uid"], version)
            except ApiError as failure:
                if failure.status not in (404, 409):  # It is gone already, or it has changed since it was read.
                    raise
                return True
        log.info("deleted %s", ref)
        if owner:
            self._report_action(ref, group, owner, action)
        return True

    def _report_action(self, ref: Ref, before: Json, owner: WorkloadState, action: Action) -> None:
        if event := describe_action(action, ref, before, self._leader.settings):
            self._events.warn(_subject_of(owner), *event)

    def _warn(self, owner: WorkloadState, message: str) -> None:
        self._events.warn(_subject_of(owner), "PodGroupFailed", message)


def _subject_of(state: WorkloadState) -> Subject:
    return Subject.of(state.tree.kind, state.tree.head)
