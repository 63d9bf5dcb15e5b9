"""Shows the rules the state of each gang, and says what their decisions mean for its PodGroup."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from webhook.controllers.leader import Leader
from webhook.controllers.owners import owns
from webhook.controllers.reservations.rules import Action, Observed, Reservations
from webhook.controllers.work import Again
from webhook.gangs.priority import priority_of
from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.podgroups.reserved import HOLD_SECONDS
from webhook.podgroups.wanted import WantedGroup
from webhook.schedulers import GROUPS
from webhook.schedulers.scheduler import Progress
from webhook.state.workload import WorkloadState

_EVERY_GANG = Ref(kinds.VOLCANO_GROUP)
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


class ReservationController:
    """The rules compare workloads with each other, so they run under one key of their own."""

    def __init__(self, leader: Leader, reconcile_workload: Callable[[Ref], None]) -> None:
        self._cache, self._settings, self._reconcile_workload = leader.cache, leader.settings, reconcile_workload
        self._reservations = Reservations(leader.settings[HOLD_SECONDS])
        self._work = leader.make_queue("podgroups", self._advance)

    async def run(self) -> None:
        if self._settings[HOLD_SECONDS]:
            self._work.add(_EVERY_GANG)
            await self._work.run(workers=1)

    def observe(self, key: Ref, states: Sequence[WorkloadState], stored: Mapping[Ref, Json]) -> dict[Ref, Action]:
        """Take note of a workload's live gangs, and return what each one's group should be like for now."""
        gangs = [
            self._describe_gang(group, stored.get(ref))
            for state in states
            for ref, group in state.groups.items()
            if ref not in stored or owns(state, stored[ref])
        ]
        return self._reservations.observe(key, gangs, time.monotonic())

    async def _advance(self, key: Ref) -> Again:
        """No watch reports that time has passed, so this looks at the waiting gangs at intervals."""
        for workload, _, _ in self._reservations.advance(time.monotonic(), self._preempts):
            self._reconcile_workload(workload)
        return Again(self._settings[HOLD_SECONDS] / _CHECKS_PER_HOLD)

    def _describe_gang(self, wanted: WantedGroup, stored: Json | None) -> Observed:
        gang, spec = wanted.gang, wanted.manifest["spec"]
        return Observed(
            wanted.ref,
            _progress_of(wanted.ref.kind, stored),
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


def adjust_group(group: WantedGroup, action: Action) -> WantedGroup:
    if action is Action.KEEP:
        return group
    spec = {field: value for field, value in group.manifest["spec"].items() if field != _RESERVATION}
    return replace(group, manifest=group.manifest | {"spec": spec})


def describe_action(action: Action, group: Ref, before: Json, settings: Settings) -> tuple[str, str] | None:
    """Return the reason and the message of an Event, if the action has taken the reservation that the group had."""
    if action is Action.KEEP or not dig(before, "spec", _RESERVATION):
        return None
    reason, message = _EVENTS[action]
    return reason, message.format(group=group.name, hold=settings[HOLD_SECONDS])


def has_started(kind: Kind, group: Json) -> bool:
    """A phase that is not known counts too, because a doubt must never cost a gang its group."""
    return _progress_of(kind, group) not in (Progress.WAITING, Progress.ENQUEUED)


def _progress_of(kind: Kind, group: Json | None) -> Progress:
    return GROUPS[kind].phases.get(dig(group, "status", "phase"), Progress.UNKNOWN)
