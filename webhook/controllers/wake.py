"""Wakes the gangs that coscheduling has turned down.

The plugin is not told of a new node or a finished pod, so such a gang would sleep for five minutes with room free.
Any change to any PodGroup makes it try every one again, so a single write serves the whole cluster.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from webhook.cluster.client import ApiError, Client
from webhook.cluster.watch_cache import WatchCache
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import Json, dig

log = logging.getLogger(__name__)

_KIND = kinds.COSCHEDULING_GROUP


async def keep_waking(client: Client, cache: WatchCache, seconds: int, on_error: Callable[[], None]) -> None:
    store = cache.stores[_KIND]
    while True:
        await asyncio.sleep(seconds)
        ours = (group for scope in store.scopes() if scope for group in store.within(scope))
        if group := next(filter(_may_wait, ours), None):
            mark = {"metadata": {"annotations": {keys.WOKEN: str(int(time.time()))}}}
            try:
                await client.patch(Ref.to(_KIND, group), mark)
            except ApiError as failure:
                if failure.status != 404:
                    on_error()
                    log.error("cannot wake %s: %s", Ref.to(_KIND, group), failure)


def _may_wait(group: Json) -> bool:
    """scheduler-plugins' controller writes the status, and stops counting once it takes the group to have ended."""
    phase, running = dig(group, "status", "phase"), dig(group, "status", "running") or 0
    return bool(phase) and (phase in ("Failed", "Finished") or running < (dig(group, "spec", "minMember") or 0))
