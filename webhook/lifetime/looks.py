"""When a workload is worth a live read. The leader does not watch the pods of Jobs, so only a list shows those.

A workload that runs whole, or that waits with no pod on a node, costs no call.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from webhook.admission.hold import REQUEUE
from webhook.lifetime.broken import count_minimum
from webhook.lifetime.clock import Limit, Witness, count_run_seconds
from webhook.lifetime.pods import created_at
from webhook.lifetime.steps import Note, Step
from webhook.lifetime.stored import Lifetime, read_hold
from webhook.model import keys
from webhook.model.duration import render_duration
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig
from webhook.schedulers.scheduler import Progress
from webhook.state.gang import GangState
from webhook.state.tree import has_finished, says_it_runs
from webhook.state.workload import WorkloadState

_AT_A_SHORT_GANG = 60  # The seconds before the first look, and between looks. Most gangs have started by then.
_AT_AN_UNSURE_CLOCK = 20
_LEAST_GAP = 1
_LONGEST_NOTICE = 600


class Glance(Struct, frozen=True):
    """What the watches show of one workload."""

    kind: Kind
    head: Json
    states: Sequence[WorkloadState]
    lifetime: Lifetime | None  # This is None if it cannot be read.
    limit: Limit
    timeout: int | None
    is_contended: bool = False  # It and another workload each hold part of a quota, and need more of it.
    rival_waits: bool = False

    @property
    def has_pods_on_nodes(self) -> bool:
        """This is False if it is not known."""
        if has_finished(self.kind, self.head):
            return False
        return any(gang.counts.placed for gang in self.gangs) if self.states else says_it_runs(self.head)

    @property
    def gangs(self) -> list[GangState]:
        return [gang for state in self.states if state.phase != "Finished" for gang in state.gangs]


@dataclass(slots=True)
class Memory:
    """What the leader remembers of a workload. Losing it only makes a step come later."""

    uid: str
    leading_since: float
    has_changed: bool = True  # Whether the watches have shown a change since the last look.
    looked_at: float = 0
    look_again_at: float = math.inf
    saw_running_at: float = 0
    had_pods_on_nodes: bool = False  # By the watches, when they were last consulted.
    short_since: float = math.inf
    whole_since: float = math.inf
    is_partly_started: bool = False  # By the last look.
    has_started: bool = False  # Likewise. A pod that has started but is not ready looks missing in a Job's status.

    @property
    def witness(self) -> Witness:
        return Witness(self.leading_since, self.saw_running_at)

    def note_glance(self, glance: Glance, now: float) -> None:
        is_placed = glance.has_pods_on_nodes
        if is_placed or self.had_pods_on_nodes:  # A watch shows at once when the last pod goes.
            self.saw_running_at = now
        self.had_pods_on_nodes = is_placed
        is_short = glance.is_contended or self.is_partly_started or any(map(_may_be_broken, glance.states))
        self.short_since = min(self.short_since, now) if is_short else math.inf
        is_whole = is_placed and all(gang.counts.running >= count_minimum(gang) for gang in glance.gangs if gang.live)
        self.whole_since = min(self.whole_since, now) if is_whole else math.inf
        if is_whole:
            self.is_partly_started, self.short_since = False, math.inf

    def note_look(self, state: WorkloadState, step: Step, now: float) -> None:
        self.looked_at, self.look_again_at = now, step.look_again_at
        if step.lifetime and step.lifetime.running_since:
            self.saw_running_at = now
        self.has_started = all(gang.counts.running >= count_minimum(gang) for gang in state.gangs if gang.live)
        self.is_partly_started = not step.hold and _may_be_broken(state)


def find_look_time(glance: Glance, memory: Memory, now: float) -> float:
    """Return when to read the workload next. That is `now` or earlier if it is due, and infinity for never."""
    soon = memory.looked_at + _LEAST_GAP
    on_change = soon if memory.has_changed else math.inf
    lifetime, hold = glance.lifetime, read_hold(glance.head)
    if hold == REQUEUE and lifetime:
        has_waited_enough = lifetime.rival and not glance.rival_waits and memory.look_again_at == math.inf
        return soon if has_waited_enough else min(on_change, memory.look_again_at)
    if hold:
        return min(on_change, memory.look_again_at)
    if has_finished(glance.kind, glance.head):
        return min(on_change, memory.look_again_at) if lifetime and lifetime.running_since else math.inf
    times = [memory.look_again_at]
    if memory.short_since < math.inf and (memory.has_changed or not memory.has_started):
        times.append(max(memory.short_since, memory.looked_at) + min(_AT_A_SHORT_GANG, glance.timeout or math.inf))
    if lifetime:
        if (lifetime.broken_since or lifetime.rival) and memory.short_since == math.inf:
            times.append(min(on_change, memory.looked_at + _AT_A_SHORT_GANG))
        if lifetime.requeues:
            times.append(max(memory.whole_since + (glance.timeout or 0), memory.looked_at + _AT_AN_UNSURE_CLOCK))
        if glance.limit.is_ours or lifetime.running_since:
            times.append(_find_clock_time(glance, lifetime, memory, on_change))
    return min(times)


def _find_clock_time(glance: Glance, lifetime: Lifetime, memory: Memory, on_change: float) -> float:
    left = glance.limit.seconds - lifetime.run_seconds if glance.limit.is_ours else math.inf
    unsure = min(on_change, memory.looked_at + _AT_AN_UNSURE_CLOCK)
    if lifetime.running_since:
        at_limit = max(lifetime.running_since + left, memory.looked_at + _LEAST_GAP)
        return at_limit if glance.has_pods_on_nodes else min(at_limit, unsure)
    if left <= 0:
        return on_change
    answers = {_is_on_nodes(state, gang) for state in glance.states for gang in state.gangs}
    if glance.has_pods_on_nodes or True in answers:
        return unsure
    if None not in answers and (glance.states or not dig(glance.head, "status", "pending")):
        return math.inf
    # Its pods may be on nodes without being ready. Their timestamps will show since when, so a late look loses nothing.
    return max(memory.looked_at, lifetime.ran_until, created_at(glance.head)) + max(left / 2, _LEAST_GAP)


def find_notice_time(lifetime: Lifetime, limit: Limit) -> float:
    """Return when to warn of the time limit."""
    if not (limit.is_ours and lifetime.running_since):
        return math.inf
    return lifetime.running_since + limit.seconds - lifetime.run_seconds - min(limit.seconds / 2, _LONGEST_NOTICE)


def give_notice(kind: Kind, lifetime: Lifetime, limit: Limit, now: float) -> Note:
    left = render_duration(max(limit.seconds - count_run_seconds(lifetime, now), 0))
    message = (
        f"This {kind.name} reaches its time limit of {render_duration(limit.seconds)} in {left}. Its pods are then "
        f"deleted, and their logs go with them. To give it longer, raise its label {keys.TIME_LIMIT}."
    )
    return Note("TimeLimitNear", message)


def _may_be_broken(state: WorkloadState) -> bool:
    return state.phase != "Finished" and any(
        gang.live and gang.counts.running < count_minimum(gang) > 1 and _is_on_nodes(state, gang)
        for gang in state.gangs
    )


def _is_on_nodes(state: WorkloadState, gang: GangState) -> bool | None:
    """Return None if it is not known. A Job's status shows only ready pods, but a PodGroup's phase can show more."""
    if gang.counts.placed or not gang.counts.existing or state.tree.pods is not None:
        return bool(gang.counts.placed)
    phases = state.scheduler.groups.phases if state.scheduler and state.scheduler.groups else {}
    if phases.get(dig(gang.group, "status", "phase")) is Progress.STARTED:
        return True
    return False if Progress.ENQUEUED in phases.values() and gang.ours else None
