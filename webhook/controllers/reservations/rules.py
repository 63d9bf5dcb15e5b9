"""Keeps a gang that cannot start from holding the room that other jobs need.

Volcano sets a group's `minResources` aside as soon as it enqueues the group, and keeps that room even if no pod can
ever be placed. And no scheduler preempts for a group whose `minResources` does not fit. So a reservation is limited
in time, in one of three ways:

- Most gangs are all-or-nothing through `minMember` alone. They simply go on waiting without `minResources`.
- A gang that also reserves for pods that do not exist yet must not be placed without its reservation, or two such
  gangs could each take what the other needs. Its group is deleted for a while instead, which sends it to the back.
- If such a gang does not fit but outranks a running one, it goes without `minResources` until it is enqueued, so
  that it can preempt.

This module only decides. All state is in memory, so a new leader starts each wait again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from webhook.model.kinds import Kind, Ref
from webhook.schedulers.scheduler import Progress

_SHORT_TURN = 1 / 6  # Of the hold time. A scheduler tries a group in the same cycle in which it enqueues it.
_PODS_PER_SECOND = 20  # How fast the Job controller makes pods by default. A large gang is given that much longer.
_NOT_STARTED = (Progress.WAITING, Progress.ENQUEUED)

# Whether the scheduler of a kind of PodGroup preempts. None means that this is not known.
Preempts = Callable[[Kind], bool | None]


class Action(Enum):
    KEEP = auto()  # The group has its minResources.
    RELEASE = auto()  # It has none until the gang starts.
    PREEMPT = auto()  # It has none until it is enqueued.
    PAUSE = auto()  # There is no group for now.


@dataclass(frozen=True, slots=True)
class Observed:
    """What is known of one live gang and its stored group."""

    ref: Ref
    progress: Progress
    queue: str = ""
    priority: int = 0
    pods: int = 1  # Its minMember.
    reserves: bool = True  # It is meant to have minResources.
    released: bool = False  # The stored group has none.
    reserves_ahead: bool = False  # Its minResources covers pods that do not exist yet.
    awaits_stages: bool = False  # Some of those pods belong to later stages.


@dataclass(slots=True)
class _Gang:
    workload: Ref
    seen: Observed
    since: float  # When its present wait, turn or pause began.
    action: Action = Action.KEEP
    preempting: bool = False


class Reservations:
    def __init__(self, hold_seconds: float) -> None:
        self._hold = hold_seconds
        self._short_turn = hold_seconds * _SHORT_TURN
        self._workloads: dict[Ref, dict[Ref, _Gang]] = {}
        self._last_pause = -inf

    def observe(self, workload: Ref, gangs: Sequence[Observed], now: float) -> dict[Ref, Action]:
        """Take note of all the live gangs of a workload, and return what each one's group should be like."""
        known = self._workloads.pop(workload, {})
        if not gangs or not self._hold:
            return {}
        current = {seen.ref: known.get(seen.ref) or _Gang(workload, seen, now) for seen in gangs}
        for seen in gangs:
            _follow(current[seen.ref], seen, now)
        self._workloads[workload] = current
        return {ref: gang.action for ref, gang in current.items()}

    def advance(self, now: float, preempts: Preempts) -> Iterator[tuple[Ref, Ref, Action]]:
        """Yield each group whose time has come, with its workload and what it should now be like."""
        gangs = [gang for workload in self._workloads.values() for gang in workload.values()]
        reserving = (gang for gang in gangs if gang.seen.reserves and gang.action is Action.KEEP)
        waiting = [gang for gang in reserving if gang.seen.progress in _NOT_STARTED]
        overdue = [gang for gang in waiting if now - gang.since >= self._hold]
        kept_out = [gang for gang in overdue if gang.seen.reserves_ahead and gang.seen.progress is Progress.WAITING]
        changes = [(gang, Action.RELEASE) for gang in overdue if not gang.seen.reserves_ahead]
        if stuck := [gang for gang in waiting if self._has_had_its_turn(gang, now, hurry=bool(kept_out))]:
            self._last_pause = now
            changes += [(gang, Action.PAUSE) for gang in stuck]
        # The room that a pause frees goes to those in line. Nobody comes back or jumps ahead until they have had it.
        if now - self._last_pause >= 2 * self._short_turn:
            paused = (gang for gang in gangs if gang.action is Action.PAUSE)
            changes += [(gang, Action.KEEP) for gang in paused if now - gang.since >= self._hold]
            changes += [(gang, Action.PREEMPT) for gang in self._may_preempt(kept_out, gangs, preempts)]
        for gang, action in changes:
            gang.action, gang.since, gang.preempting = action, now, action is Action.PREEMPT
            yield gang.workload, gang.seen.ref, action

    def _has_had_its_turn(self, gang: _Gang, now: float, *, hurry: bool) -> bool:
        """Turns are short while another gang is overdue, so that several stuck gangs do not add up to a long wait."""
        seen = gang.seen
        if not (seen.reserves_ahead and seen.progress is Progress.ENQUEUED):
            return False
        turn = self._short_turn if hurry else self._hold
        if gang.preempting:
            turn = 2 * self._hold  # The pods that it evicts have a grace period, which is 30 seconds by default.
        return now - gang.since >= turn + seen.pods / _PODS_PER_SECOND

    def _may_preempt(self, kept_out: Sequence[_Gang], gangs: Sequence[_Gang], preempts: Preempts) -> list[_Gang]:
        """Choose at most one gang. It may take room that others count on only if it can also evict those others."""
        lowest: dict[str, int] = {}
        for seen in (gang.seen for gang in gangs if gang.seen.progress is Progress.STARTED):
            lowest[seen.queue] = min(seen.priority, lowest.get(seen.queue, seen.priority))
        if not (candidates := [gang for gang in kept_out if gang.seen.priority > lowest.get(gang.seen.queue, inf)]):
            return []
        workloads = filter(_is_starting, self._workloads.values())
        starting = [gang for workload in workloads for gang in workload.values()]
        for gang in sorted(candidates, key=lambda gang: (-gang.seen.priority, gang.since)):
            can_evict = preempts(gang.seen.ref.kind)
            rivals = (other.seen for other in starting if other.workload != gang.workload)
            if can_evict is not False and all(can_evict and _outranks(gang.seen, rival) for rival in rivals):
                return [gang]
        return []


def _follow(gang: _Gang, seen: Observed, now: float) -> None:
    """Bring a gang up to date with what its scheduler has done."""
    before, gang.seen = gang.seen, seen
    if seen.progress is Progress.STARTED or not seen.reserves:
        # A running gang gets its minResources back. Volcano would otherwise count its pods as room to give away.
        gang.action, gang.since, gang.preempting = Action.KEEP, now, False
    elif gang.action is Action.PAUSE:
        return  # Only time ends a pause.
    elif seen.progress is Progress.UNKNOWN:
        gang.action, gang.since = Action.KEEP, now
    elif not seen.reserves_ahead:
        if before.progress not in _NOT_STARTED:
            gang.since = now
        # The stored group tells a new leader what the last one decided.
        gang.action = Action.RELEASE if seen.released or gang.action is Action.RELEASE else Action.KEEP
    elif seen.progress is not before.progress or not before.reserves_ahead:
        gang.action, gang.since = Action.KEEP, now


def _is_starting(workload: dict[Ref, _Gang]) -> bool:
    """Whether a workload has been given some room, and depends on getting more."""
    has_room = any(
        gang.seen.progress is Progress.STARTED
        or (gang.seen.reserves_ahead and (gang.seen.progress is Progress.ENQUEUED or gang.preempting))
        for gang in workload.values()
    )
    return has_room and any(
        gang.seen.progress is not Progress.STARTED or gang.seen.awaits_stages for gang in workload.values()
    )


def _outranks(gang: Observed, other: Observed) -> bool:
    return gang.queue == other.queue and gang.priority > other.priority
