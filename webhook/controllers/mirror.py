"""Keeps a Volcano Queue in sync with each Kueue ClusterQueue that has the mirror label.

It never deletes or closes a Queue, and gives it no owner, because the pods in a lost Queue could not be scheduled.
"""

import logging

from webhook.cluster.errors import ApiError
from webhook.controllers.events import EventRecorder, Subject
from webhook.controllers.leader import Leader, listening
from webhook.controllers.spec_patch import spec_patch
from webhook.kueue.mirror import has_mirror_label, mirrored_quota
from webhook.model import keys, kinds
from webhook.model.cache import list_objects, look_up
from webhook.model.kinds import Ref
from webhook.model.quantity import render_all
from webhook.model.tree import Json

log = logging.getLogger(__name__)

# This key reconciles every mirror. A queue's limit depends on the other queues in its cohort, so any change can affect
# all of them.
_EVERYTHING = Ref(kinds.CLUSTER_QUEUE)
_WATCHED = (kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.QUEUE)


class MirrorController:
    def __init__(self, leader: Leader, events: EventRecorder) -> None:
        self._leader, self._client, self._cache, self._events = leader, leader.client, leader.cache, events
        self._work = leader.make_queue("mirror", self._reconcile)

    async def run(self) -> None:
        with listening(*((self._cache.stores[kind].listeners, self._notice) for kind in _WATCHED)):
            self._work.add(_EVERYTHING)
            await self._work.run(workers=1)

    def _notice(self, scope: str) -> None:
        self._work.add(_EVERYTHING)

    async def _reconcile(self, key: Ref) -> None:
        self._leader.require_watches(*_WATCHED)
        if key == _EVERYTHING:
            for cluster_queue in filter(has_mirror_label, list_objects(self._cache, kinds.CLUSTER_QUEUE)):
                self._work.add(Ref.to(kinds.CLUSTER_QUEUE, cluster_queue))
            return
        source = look_up(self._cache, key)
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
                    self._warn(source, f"Queue {key.name} could not be written, and will be tried again: {failure}")
                raise

    async def _write(self, source: Json, spec: Json) -> None:
        ref = Ref(kinds.QUEUE, source["metadata"]["name"])
        queue: Json | None = look_up(self._cache, ref)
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
            message = f"Queue {ref.name} is not kept in sync with its ClusterQueue. "
            message += f"To let Gangkeeper manage it, label it {keys.MIRROR}=true."
            self._warn(source, message)
            self._events.warn(Subject.of(ref.kind, queue), "MirrorFailed", message)
        elif patch := spec_patch(queue.get("spec") or {}, spec, spec):
            unchanged = {"resourceVersion": queue["metadata"]["resourceVersion"]}
            await self._client.patch(ref, {"metadata": unchanged, "spec": patch})
            log.info("updated %s", ref)

    def _warn(self, source: Json, message: str) -> None:
        self._events.warn(Subject.of(kinds.CLUSTER_QUEUE, source), "MirrorFailed", message)
