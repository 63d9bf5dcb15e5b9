"""Wakes the gangs that a scheduler has turned down and would not try again.

Coscheduling is not told of a new node or a finished pod, so such a gang would sleep for five minutes with room free.
A change to any PodGroup makes it try every gang again, so a single write serves the whole cluster.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.store import Store
from webhook.model import keys
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.schedulers.scheduler import Wake

log = logging.getLogger(__name__)


async def keep_waking(
    client: Client, groups: Store, wake: Wake, settings: Settings, on_error: Callable[[], None]
) -> None:
    while seconds := settings[wake.seconds]:
        await asyncio.sleep(seconds)
        ours = (group for scope in groups.scopes() if scope for group in groups.within(scope))
        if group := next(filter(wake.may_wait, ours), None):
            ref = Ref.to(groups.source.kind, group)
            try:
                await client.patch(ref, {"metadata": {"annotations": {keys.WOKEN: str(int(time.time()))}}})
            except ApiError as failure:
                if failure.status != 404:
                    on_error()
                    log.error("cannot wake %s: %s", ref, failure)
