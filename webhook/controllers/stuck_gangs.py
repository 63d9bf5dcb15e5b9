"""Applies the decisions of reservations.py to the groups that a workload wants, and tells the workload about them."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from webhook.cluster.events import Events
from webhook.controllers.group_owners import GroupOwner
from webhook.controllers.reservations import Action, Observed, Reservations
from webhook.gangs.priority import priority_of
from webhook.model.cache import Cache
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.podgroups.wanted import WantedGroup
from webhook.schedulers import GROUPS
from webhook.schedulers.scheduler import Progress

_RESERVATION = "minResources"
_CHECKS_PER_HOLD = 30
_EVENTS = {
    Action.RELEASE: (
        "ReservationReleased",
        "PodGroup {group} has not started after {hold} s, so it no longer holds room that other jobs could use. "
        "It keeps waiting, and its pods will still start together.",
    ),
    Action.PREEMPT: (
        "ReservationReleased",
        "PodGroup {group} has found no free room after {hold} s, so it may now preempt jobs of a lower priority.",
    ),
    Action.PAUSE: (
        "ReservationPaused",
        "PodGroup {group} was given room, but its pods could not be placed. It is deleted so that other jobs can use "
        "that room, and the job tries again in about {hold} s. The Events of its pods or Jobs give the cause.",
    ),
}


class StuckGangs:
    def __init__(self, cache: Cache, events: Events, settings: Settings) -> None:
        self._cache, self._events, self._settings = cache, events, settings
        self._reservations = Reservations(settings.hold_seconds)

    async def run(self, reconcile_soon: Callable[[str], None]) -> None:
        """No watch reports that time has passed, so this looks at the waiting gangs at intervals."""
        while hold := self._settings.hold_seconds:
            await asyncio.sleep(hold / _CHECKS_PER_HOLD)
            for key, _, _ in self._reservations.advance(time.monotonic(), self._preempts):
                reconcile_soon(key)

    def adjust(self, key: str, owners: Sequence[GroupOwner], stored: Mapping[Ref, Json]) -> list[GroupOwner]:
        """Return the owners with the groups that they should have for now."""
        observed = [
            self._observed(group, stored.get(ref))
            for owner in owners
            for ref, group in owner.groups.items()
            if ref not in stored or owner.owns(stored[ref])
        ]
        actions = self._reservations.observe(key, observed, time.monotonic())
        return [self._adjusted(owner, actions, stored) for owner in owners]

    def _adjusted(self, owner: GroupOwner, actions: Mapping[Ref, Action], stored: Mapping[Ref, Json]) -> GroupOwner:
        groups = {}
        for ref, group in owner.groups.items():
            action = actions.get(ref, Action.KEEP)
            if action is not Action.PAUSE:
                groups[ref] = group if action is Action.KEEP else _without_reservation(group)
            if action is not Action.KEEP and dig(stored.get(ref), "spec", _RESERVATION):
                reason, message = _EVENTS[action]
                message = message.format(group=ref.name, hold=self._settings.hold_seconds)
                self._events.warn(owner.kind, owner.obj, reason, message)
        return replace(owner, groups=groups)

    def _observed(self, wanted: WantedGroup, stored: Json | None) -> Observed:
        gang, spec = wanted.gang, wanted.manifest["spec"]
        return Observed(
            wanted.ref,
            GROUPS[wanted.ref.kind].phases.get(dig(stored, "status", "phase"), Progress.UNKNOWN),
            queue=dig(stored, "spec", "queue") or "",
            priority=priority_of(gang.priority_class, self._cache),
            pods=gang.min_member,
            reserves=_RESERVATION in spec,
            released=not dig(stored, "spec", _RESERVATION),
            reserves_ahead=wanted.reserves_ahead,
            awaits_stages=wanted.reserves_ahead and all(member.count == member.pods for member in gang.members),
        )

    def _preempts(self, kind: Kind) -> bool | None:
        return GROUPS[kind].preempts(self._cache, self._settings)


def _without_reservation(group: WantedGroup) -> WantedGroup:
    spec = {field: value for field, value in group.manifest["spec"].items() if field != _RESERVATION}
    return WantedGroup(group.ref, group.manifest | {"spec": spec}, group.gang, group.reserves_ahead)
