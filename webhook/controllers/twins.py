"""Fails a split TPU pod when one of its two containers has crashed and the other goes on waiting for it.

It sets the pod's `activeDeadlineSeconds`, and the kubelet does the rest. Deleting the pod would lose its logs. Evicting
it would count as a disruption, which many Jobs retry without limit.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.events import Events
from webhook.cluster.store import Source, Store
from webhook.controllers.work import WorkQueue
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

    def __init__(self, client: Client, events: Events, on_error: Callable[[], None]) -> None:
        self._client, self._events = client, events
        self._pods = Store(Source(kinds.POD, SHAPE, query=_RUNNING_SPLIT_PODS, scope=_uid_if_crashed, packed=True))
        self._work = WorkQueue(self._reconcile, on_error)
        self._pods.listeners.append(self._work.add)
        self._grace_ends: dict[str, float] = {}  # By the pod's UID, on the monotonic clock.

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pods.run(self._client))
            tasks.create_task(self._work.run(workers=4))

    async def _reconcile(self, uid: str) -> None:
        pod = next(iter(self._pods.within(uid)), None)
        if not pod or not (crash := crash_in(pod)):
            self._grace_ends.pop(uid, None)
            return
        now = time.monotonic()
        wait = self._grace_ends.setdefault(uid, now + grace_left(crash.finished_at, time.time())) - now
        if wait > 0:
            asyncio.get_running_loop().call_later(wait, self._work.add, uid)
        else:
            await self._fail(pod, crash)

    async def _fail(self, pod: Json, crash: Crash) -> None:
        ref = Ref.to(kinds.POD, pod)
        cause = (
            f"Container {quoted(crash.container)} failed with exit code {crash.exit_code}, but its twin "
            f"{quoted(crash.survivor)} has not ended and still holds TPUs."
        )
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        try:
            await self._client.patch(ref, {"metadata": unchanged, "spec": {"activeDeadlineSeconds": _EXPIRED}})
        except ApiError as failure:
            if failure.status in (404, 409):
                return  # The pod has changed, and the watch will bring the change.
            message = f"{cause} Gangkeeper could not fail the pod, and will try again: {failure}"
            self._events.warn(kinds.POD, pod, "TpuTwinNotStopped", message)
            raise
        log.info("failed %s, because container %s crashed", ref, crash.container)
        message = f"{cause} Gangkeeper set activeDeadlineSeconds to fail the pod. See the log of {crash.container}."
        self._events.warn(kinds.POD, pod, "TpuTwinFailed", message)


def grace_left(finished_at: str, now: float) -> float:
    """The grace counts from the crash, so a new leader does not restart it. A node's wrong clock cannot extend it."""
    try:
        elapsed = now - datetime.fromisoformat(finished_at).timestamp()
    except ValueError:
        return GRACE_SECONDS
    return min(max(GRACE_SECONDS - elapsed, 0), GRACE_SECONDS)


def _uid_if_crashed(kind: Kind, pod: Json) -> str:
    """Every other pod gets the empty scope, which the work queue ignores."""
    needs_failing = pod["spec"].get("activeDeadlineSeconds") != _EXPIRED and crash_in(pod)
    return str(pod["metadata"]["uid"]) if needs_failing else ""
