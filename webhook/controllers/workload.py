"""The reconcile for the PodGroups of a stored workload. Every write to them starts here."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence

from webhook.controllers.events import EventRecorder
from webhook.controllers.leader import Leader
from webhook.controllers.owners import owns
from webhook.controllers.podgroups import PodGroups
from webhook.controllers.reservations.groups import ReservationController
from webhook.controllers.restored import SharedGroups
from webhook.controllers.watched import WatchedWorkloads
from webhook.controllers.work import Again
from webhook.lifetime.outlook import keep_groups_until
from webhook.model.kinds import Ref
from webhook.model.tree import Json
from webhook.state.workload import WorkloadState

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
        states, stored = self._watched.build_states(key), self._watched.groups_of(key)
        states = await self._shared.assign(key, states, stored)
        self._leader.require_watches(
            *(state.tree.kind for state in states),
            *(group.kind for state in states for group in state.groups),
            *(group.kind for group in stored),
        )
        actions = self._reservations.observe(key, states, stored)
        kept, seconds = self._find_kept(key, states, stored)
        await self._groups.keep(kept)
        again = await self._groups.sync(key, states, {ref: stored[ref] for ref in stored if ref not in kept}, actions)
        again = again or (Again(seconds) if kept and seconds < math.inf else None)
        # A reservation for later pods is only for nodes that can hold it. Nodes change too often to follow each change.
        reserves_ahead = any(group.reserves_ahead for state in states for group in state.groups.values())
        return again or (Again(_NODES_MAY_HAVE_GONE) if reserves_ahead else None)

    def _find_kept(
        self, key: Ref, states: Sequence[WorkloadState], stored: Mapping[Ref, Json]
    ) -> tuple[dict[Ref, Json], float]:
        """Return the groups that are not wanted now but are kept for a requeue, and for how many seconds more."""
        unwanted = {
            ref: group
            for ref, group in stored.items()
            if any(owns(state, group) and ref not in state.groups and state.phase != "Finished" for state in states)
        }
        heads = self._watched.applied_under(key) if unwanted else ()
        seconds = max(map(keep_groups_until, heads), default=0) - time.time()
        return unwanted if seconds > 0 else {}, seconds
