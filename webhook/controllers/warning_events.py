"""Repeats the warnings of admission as Events, because most clients other than kubectl throw warnings away.

Admission must have no side effects, and the record holds only decisions. So the leader reads each new workload once,
and decides on it again.
"""

import asyncio
import time
from collections.abc import Callable
from hashlib import sha256

from webhook.admission.stored import warnings_for
from webhook.cluster.client import Client
from webhook.cluster.events import write_once
from webhook.controllers.submitted import Change, created_at
from webhook.controllers.work import WorkQueue
from webhook.model.cache import Cache
from webhook.model.kinds import Ref
from webhook.model.settings import Settings

_NEW_FOR = 600  # Seconds. After this long the cluster may have changed too much to give the same warnings.
_CLOCK_SKEW = 2
_CATCH_UP = 1.0  # Seconds for the watches to bring the objects that were applied together with the workload.
_PAUSE = 0.05  # This follows each call, so there are at most 20 calls a second.
_MOST_EVENTS = 20


class WarningEvents:
    """Workloads from before `since`, the time at which this replica started, are left alone."""

    def __init__(
        self, client: Client, cache: Cache, settings: Settings, since: float, on_error: Callable[[], None]
    ) -> None:
        self._client, self._cache, self._settings, self._since = client, cache, settings, since - _CLOCK_SKEW
        self._work = WorkQueue(self._reconcile, on_error)
        self._new: dict[str, Ref] = {}  # These are by UID. Each stays until it is no longer new, and is handled once.

    def notice(self, change: Change) -> None:
        if not change.obj or (uid := change.obj["metadata"]["uid"]) in self._new:
            return
        created = created_at(change.obj)
        if created >= self._since and (seconds_left := created + _NEW_FOR - time.time()) > 0:
            self._new[uid] = change.ref
            loop = asyncio.get_running_loop()
            loop.call_later(_CATCH_UP, self._work.add, uid)
            loop.call_later(seconds_left, self._new.pop, uid)

    async def run(self) -> None:
        await self._work.run(workers=1)

    async def _reconcile(self, uid: str) -> None:
        if not (ref := self._new.get(uid)):
            return
        await asyncio.sleep(_PAUSE)
        obj = await self._client.find(ref)
        if not obj or obj["metadata"]["uid"] != uid:
            return
        seen: dict[tuple[str, str], int] = {}
        for finding in warnings_for(ref.kind, obj, self._cache, self._settings)[:_MOST_EVENTS]:
            # The name leaves the text out, so that another leader finds it taken even if a number in the text differs.
            place = finding.code, finding.field
            seen[place] = seen.get(place, 0) + 1
            digest = sha256(repr((*place, seen[place])).encode()).hexdigest()[:10]
            await asyncio.sleep(_PAUSE)
            name = f"gangkeeper-warning-{uid}-{digest}"
            await write_once(self._client, name, ref.kind, obj, "Warning", finding.code, str(finding))
