"""The one reconcile for a stored workload. Every write to a workload or to its PodGroups starts here."""

import asyncio

from webhook.controllers.events import EventRecorder
from webhook.controllers.leader import Leader
from webhook.controllers.podgroups import PodGroups
from webhook.controllers.reservations.groups import ReservationController
from webhook.controllers.restored import SharedGroups
from webhook.controllers.watched import WatchedWorkloads
from webhook.controllers.work import Again
from webhook.model.kinds import Ref

_WORKERS = 16
_NODES_MAY_HAVE_GONE = 10.0  # Seconds.


class WorkloadController:
    def __init__(self, leader: Leader, watched: WatchedWorkloads, events: EventRecorder) -> None:
        self._leader, self._watched = leader, watched
        self._work = leader.make_queue("podgroups", self._reconcile)
        self._reservations = ReservationController(leader, self._work.add)
        self._groups = PodGroups(leader, watched.kinds, events)
        self._shared = SharedGroups(leader, watched, events)
        watched.listeners.append(lambda key, urgent: self._work.add(key, urgent=urgent))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._reservations.run())
            tasks.create_task(self._work.run(_WORKERS))

    async def _reconcile(self, key: Ref) -> Again | None:
        states, stored = self._watched.states_of(key), self._watched.groups_of(key)
        states = await self._shared.assign(key, states, stored)
        self._leader.require_watches(
            *(state.tree.kind for state in states),
            *(group.kind for state in states for group in state.groups),
            *(group.kind for group in stored),
        )
        actions = self._reservations.observe(key, states, stored)
        again = await self._groups.sync(key, states, stored, actions)
        # A reservation for later pods is only for nodes that can hold it. Nodes change too often to follow each change.
        reserves_ahead = any(group.reserves_ahead for state in states for group in state.groups.values())
        return again or (Again(_NODES_MAY_HAVE_GONE) if reserves_ahead else None)
