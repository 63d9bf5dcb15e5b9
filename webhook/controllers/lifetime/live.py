"""Reads one workload and its pods from the API server. A watch can die silently, so no step rests on the cache."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from webhook.cluster.errors import ApiError
from webhook.controllers.compact_lists import CompactReader, TooMany
from webhook.controllers.leader import Leader
from webhook.controllers.work import NotYet
from webhook.lifetime.broken import Break, find_break
from webhook.lifetime.deadlock import (
    Contender,
    describe_contender,
    describe_deadlock,
    find_deadlock,
    find_queue_deadlock,
)
from webhook.lifetime.pods import list_pods
from webhook.lifetime.stages import is_stalled, read_queue_quota
from webhook.model import kinds
from webhook.model.cache import Missing, look_up
from webhook.model.kinds import Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json, labels_of
from webhook.state.workload import WorkloadState, state_of
from webhook.status.context import Context
from webhook.status.one_workload import OneWorkloadCache, Selection
from webhook.status.user_cache import owners_of
from webhook.status.workload_tree import find_head, tree_of
from webhook.workloads import INTEGRATIONS


class LiveReader:
    def __init__(self, leader: Leader) -> None:
        self._leader, self._reader = leader, CompactReader(leader.client)

    async def read(self, key: Ref, rivals: Mapping[Ref, Contender]) -> tuple[WorkloadState, Break | None] | None:
        """Return None if the workload is gone. `rivals` are the other contenders for the same quotas."""
        if not (seen := await self._read_workload(key)):
            return None
        state, broken = seen
        return state, broken or (await self._find_deadlock(state, rivals) if rivals else None)

    async def require_current_namespace(self, name: str) -> None:
        """Someone may just have switched requeueing off there."""
        ref = Ref(kinds.NAMESPACE, name)
        if labels_of(await self._leader.client.find(ref) or {}) != labels_of(look_up(self._leader.cache, ref)):
            raise NotYet

    async def _read_workload(self, key: Ref) -> tuple[WorkloadState, Break | None] | None:
        cache, read_list = OneWorkloadCache(self._leader.cache), self._reader.start()

        async def read(selection: Selection) -> Sequence[Json] | None:
            try:
                return await read_list(selection)
            except TooMany:  # The workload's own status then has to do.
                return None

        try:
            if not (state := await cache.settle(lambda: self._build_state(key, cache), read)):
                return None
            last_event = Context(state, state.waiting, cache, self._leader.settings, datetime.now(UTC)).last_event
            return state, await cache.settle(lambda: find_break(state, last_event, time.time()), read)
        finally:
            cache.clear()

    def _build_state(self, key: Ref, cache: OneWorkloadCache) -> WorkloadState | None:
        head = find_head(key, cache)
        if isinstance(head, Missing) or head[0] is not key.kind:
            return None
        tree, children = tree_of(*head, cache), INTEGRATIONS[key.kind].children
        if tree.pods is not None and any(child.kind is tree.workload.kind for child in children[1:]):
            # The tree shows a RayJob's submitter while that waits, but the cluster's pods hold their nodes meanwhile.
            clusters = cache.where(children[0].kind, key.namespace, owners_of, head[1]["metadata"]["uid"]) or ()
            pods = [pod for cluster in clusters for pod in list_pods(tree_of(children[0].kind, cluster, cache))]
            tree = replace(tree, pods={**tree.pods, "": pods})
        return state_of(tree, cache, self._leader.settings, self._leader.cache.get)

    async def _find_deadlock(self, state: WorkloadState, rivals: Mapping[Ref, Contender]) -> Break | None:
        if not (own := describe_contender(state.tree.kind, state.tree.head, state)):
            return None
        if any(rival.queue != own.queue for rival in rivals.values()):  # It has changed since the watches showed it.
            return None
        if own.queue:
            return await self._find_queue_deadlock(state, own, rivals) if is_stalled(state) else None
        cache, ref = self._leader.cache, Ref(kinds.RESOURCE_QUOTA, namespace=state.tree.workload.namespace)
        quotas = [quota async for quota in self._leader.client.stream(ref, {})]
        if own not in (deadlock := find_deadlock([own, *rivals.values()], quotas, cache)):
            return None
        if oldest_key := next((key for key, rival in rivals.items() if rival is deadlock[0]), None):
            seen = await self._read_workload(oldest_key)
            oldest = seen and describe_contender(oldest_key.kind, seen[0].tree.head, seen[0])
            if not oldest or own not in find_deadlock([oldest, *deadlock[1:]], quotas, cache):
                return None
        return describe_deadlock(state, deadlock[0].name)

    async def _find_queue_deadlock(self, state: WorkloadState, own: Contender, rivals: Iterable[Ref]) -> Break | None:
        """Every rival is read, because what they hold is the only evidence that the queue is full."""
        quota = read_queue_quota(state, await self._read_queues(state), self._leader.cache, self._leader.settings)
        contenders = [own]
        for key in rivals if quota else ():
            if (seen := await self._read_workload(key)) and seen[0].queue == own.queue and is_stalled(seen[0]):
                contenders += filter(None, [describe_contender(key.kind, seen[0].tree.head, seen[0])])
        deadlock = find_queue_deadlock(contenders, quota)
        return describe_deadlock(state, deadlock[0].name) if own in deadlock else None

    async def _read_queues(self, state: WorkloadState) -> Objects:
        """Return the queues that can be read. A failure must not hold up the workload's time limit."""
        assert state.scheduler
        assert state.scheduler.queues
        watch = next(watch for watch in state.scheduler.watches if watch.kind is state.scheduler.queues.kind)
        queues = Objects()
        with suppress(ApiError):
            async for queue in self._leader.client.stream(Ref(watch.kind), {}):
                if not watch.shape.faults(queue):
                    queues.add(watch.kind, queue)
        return queues
