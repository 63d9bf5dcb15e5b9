"""Keeps a Volcano Queue in sync with each Kueue ClusterQueue that has the mirror label.

It never deletes or closes a Queue, and gives it no owner, because the pods in a lost Queue could not be scheduled.
"""

import logging
from collections.abc import Callable

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.events import Events
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.spec_patch import spec_patch
from webhook.controllers.work import WorkQueue, listening
from webhook.kueue.mirror import has_mirror_label, mirrored_quota
from webhook.model import keys, kinds
from webhook.model.cache import found, known
from webhook.model.kinds import Ref
from webhook.model.quantity import render_all
from webhook.model.tree import Json

log = logging.getLogger(__name__)

# This key reconciles every mirror. A queue's limit depends on the other queues in its cohort, so any change can affect
# all of them.
_EVERYTHING = "*"


class MirrorController:
    def __init__(self, client: Client, cache: WatchCache, events: Events, on_error: Callable[[], None]) -> None:
        self._client, self._cache, self._events = client, cache, events
        self._work = WorkQueue(self._reconcile, on_error)

    async def run(self) -> None:
        watched = (kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.QUEUE)
        for kind in watched:
            await self._cache.stores[kind].settled.wait()
        with listening([(self._cache.stores[kind], lambda _: self._work.add(_EVERYTHING)) for kind in watched]):
            self._work.add(_EVERYTHING)
            await self._work.run(workers=1)

    async def _reconcile(self, name: str) -> None:
        if name == _EVERYTHING:
            for each in filter(has_mirror_label, known(self._cache, kinds.CLUSTER_QUEUE)):
                self._work.add(each["metadata"]["name"])
            return
        source = found(self._cache, Ref(kinds.CLUSTER_QUEUE, name))
        if not source or not has_mirror_label(source):
            return
        if not self._cache.serves(kinds.QUEUE):
            self._warn(source, "Volcano is not installed, so there is no Queue to keep in sync.")
        elif (quota := mirrored_quota(source, self._cache)) is None:
            self._warn(source, "The cohorts of this ClusterQueue form a cycle, so its Volcano Queue is not updated.")
        else:
            try:
                await self._write(source, {field: render_all(resources) for field, resources in quota.items()})
            except ApiError as failure:
                if failure.status != 409:
                    self._warn(source, f"Queue {name} could not be written, and will be tried again: {failure}")
                raise

    async def _write(self, source: Json, spec: Json) -> None:
        ref = Ref(kinds.QUEUE, source["metadata"]["name"])
        queue: Json | None = found(self._cache, ref)
        if not queue or (has_mirror_label(queue) and spec_patch(queue.get("spec") or {}, spec, spec)):
            # Read it from the API server, because its label may have just been removed.
            queue = await self._client.find(ref)
        if not queue:
            metadata = {"name": ref.name, "labels": {keys.MIRROR: "true"}}
            # The Queue is not reclaimable, so that only Kueue takes quota back.
            manifest = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}
            await self._client.create(ref.kind, manifest | {"spec": spec | {"reclaimable": False}})
            log.info("created %s", ref)
        elif not has_mirror_label(queue):
            message = (
                f"Queue {ref.name} is not kept in sync with its ClusterQueue. To let Gangkeeper manage it, label it"
            )
            self._warn(source, f"{message} {keys.MIRROR}=true.")
            self._events.warn(ref.kind, queue, "MirrorFailed", f"{message} {keys.MIRROR}=true.")
        elif patch := spec_patch(queue.get("spec") or {}, spec, spec):
            unchanged = {"resourceVersion": queue["metadata"]["resourceVersion"]}
            await self._client.patch(ref, {"metadata": unchanged, "spec": patch})
            log.info("updated %s", ref)

    def _warn(self, source: Json, message: str) -> None:
        self._events.warn(kinds.CLUSTER_QUEUE, source, "MirrorFailed", message)
