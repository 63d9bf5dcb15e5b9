"""Wakes the gangs that a scheduler has turned down and would not try again.

Coscheduling is not told of a new node or a finished pod, so such a gang would sleep for five minutes with room free.
A change to any PodGroup makes it try every gang again, so a single write serves the whole cluster.
"""

import time

from webhook.cluster.errors import ApiError
from webhook.controllers.leader import Leader
from webhook.controllers.work import Again
from webhook.model import keys
from webhook.model.kinds import Ref
from webhook.schedulers import GROUPS


class WakeController:
    """Each key is a kind of PodGroup."""

    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._wakes = {kind: groups.wake for kind, groups in GROUPS.items() if groups.wake}
        self._work = leader.make_queue("podgroups", self._reconcile)

    async def run(self) -> None:
        for kind, wake in self._wakes.items():
            if seconds := self._leader.settings[wake.seconds]:
                self._work.add(Ref(kind), after=seconds)
        await self._work.run(workers=1)

    async def _reconcile(self, key: Ref) -> Again:
        self._leader.require_watches(key.kind)
        wake, groups = self._wakes[key.kind], self._leader.cache.stores[key.kind]
        ours = (group for scope in groups.scopes() if scope for group in groups.within(scope))
        if group := next(filter(wake.may_wait, ours), None):
            patch = {"metadata": {"annotations": {keys.WOKEN: str(int(time.time()))}}}
            try:
                await self._leader.client.patch(Ref.to(key.kind, group), patch)
            except ApiError as failure:
                if failure.status != 404:
                    raise
        return Again(self._leader.settings[wake.seconds])
