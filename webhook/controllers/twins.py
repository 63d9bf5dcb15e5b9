"""Fails a split TPU pod when one of its two containers has crashed and the other goes on waiting for it.

It sets the pod's `activeDeadlineSeconds`, and the kubelet does the rest. Deleting the pod would lose its logs. Evicting
it would count as a disruption, which many Jobs retry without limit.
"""

import logging
import time
from datetime import datetime

from webhook.cluster.errors import ApiError
from webhook.cluster.store import Source, Store
from webhook.controllers.events import EventRecorder, Subject
from webhook.controllers.leader import Leader
from webhook.controllers.work import Again
from webhook.model import keys, kinds
from webhook.model.finding import quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json
from webhook.tpu.crashes import SHAPE, Crash, crash_in

log = logging.getLogger(__name__)

# How long the other container has to end by itself, with its own exit code. With the 30 s that a pod gets by default
# to stop, the pod has failed within a minute.
GRACE_SECONDS = 20

# A deadline counts from the pod's start, and may only ever be lowered. 1 is the lowest, so it can replace any other.
_EXPIRED = 1
_RUNNING_SPLIT_PODS = {
    "labelSelector": f"{keys.SPLIT}=true",
    "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed",
}


class TwinController:
    """It has a watch of its own, so the replicas that do not lead never hold these pods."""

    _pods: Store

    def __init__(self, leader: Leader, events: EventRecorder) -> None:
        self._leader, self._events = leader, events
        self._work = leader.make_queue("twins", self._reconcile)
        self._grace_ends: dict[Ref, tuple[str, float]] = {}  # The pod's UID, and a time on the monotonic clock.

    async def run(self) -> None:
        source = Source(kinds.POD, SHAPE, query=_RUNNING_SPLIT_PODS, scope=_name_if_crashed, packed=True)
        async with self._leader.cache.watching(source) as self._pods:
            self._pods.listeners.append(self._notice)
            await self._work.run(workers=4)

    def _notice(self, scope: str) -> None:
        namespace, _, name = scope.partition("/")
        if name:
            self._work.add(Ref(kinds.POD, name, namespace))

    async def _reconcile(self, key: Ref) -> Again | None:
        pod = next(iter(self._pods.within(f"{key.namespace}/{key.name}")), None)
        if not pod or not (crash := crash_in(pod)):
            self._grace_ends.pop(key, None)
            return None
        now, uid = time.monotonic(), pod["metadata"]["uid"]
        if key not in self._grace_ends or self._grace_ends[key][0] != uid:
            self._grace_ends[key] = uid, now + grace_left(crash.finished_at, time.time())
        if (wait := self._grace_ends[key][1] - now) > 0:
            return Again(wait)
        self._leader.require_watches(kinds.POD)
        await self._fail(pod, crash)
        return None

    async def _fail(self, pod: Json, crash: Crash) -> None:
        ref = Ref.to(kinds.POD, pod)
        cause = (
            f"Container {quoted(crash.container)} failed with exit code {crash.exit_code}, but its twin "
            f"{quoted(crash.survivor)} has not ended and still holds TPUs."
        )
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        try:
            await self._leader.client.patch(ref, {"metadata": unchanged, "spec": {"activeDeadlineSeconds": _EXPIRED}})
        except ApiError as failure:
            if failure.status in (404, 409):
                return  # The pod has changed, and the watch will bring the change.
            message = f"{cause} Gangkeeper could not fail the pod, and will try again: {failure}"
            self._events.warn(Subject.of(kinds.POD, pod), "TpuTwinNotStopped", message)
            raise
        log.info("failed %s, because container %s crashed", ref, crash.container)
        message = f"{cause} Gangkeeper set activeDeadlineSeconds to fail the pod. See the log of {crash.container}."
        self._events.warn(Subject.of(kinds.POD, pod), "TpuTwinFailed", message)


def grace_left(finished_at: str, now: float) -> float:
    """The grace counts from the crash, so a new leader does not restart it. A node's wrong clock cannot extend it."""
    try:
        elapsed = now - datetime.fromisoformat(finished_at).timestamp()
    except ValueError:
        return GRACE_SECONDS
    return min(max(GRACE_SECONDS - elapsed, 0), GRACE_SECONDS)


def _name_if_crashed(kind: Kind, pod: Json) -> str:
    """Every other pod gets the empty scope, and is ignored."""
    needs_failing = pod["spec"].get("activeDeadlineSeconds") != _EXPIRED and crash_in(pod)
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" if needs_failing else ""
