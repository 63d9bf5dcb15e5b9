"""The next step in a workload's life: keep the clock, requeue, resume, stop, or do nothing. The time limit wins.

A step is decided on a live read, and is stored in one patch. So a leader can be replaced between any two steps.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.hold import REQUEUE, TIME_LIMIT
from webhook.kueue.managed import is_managed
from webhook.lifetime.broken import Break
from webhook.lifetime.clock import Limit, Witness, advance_clock, count_run_seconds, find_limit, stop_clock
from webhook.lifetime.exemptions import Exemption, find_timeout
from webhook.lifetime.outlook import UNREADABLE, explain_requeue, find_due_time, find_resume_time, read_if_possible
from webhook.lifetime.pods import is_overdue, is_unfinished, list_pods
from webhook.lifetime.stored import Lifetime, read_hold
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.duration import render_duration
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.state.tree import WorkloadTree, has_finished
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import DEADLINE
from webhook.workloads.kinds.pod import has_ended
from webhook.workloads.workload import controller_of

_TIME_TO_OBEY = 120  # An operator that has not deleted the pods by then is taken to ignore the switch.
_WHILE_PODS_END = 5  # The seconds between looks at a held workload, since no watch shows that a Job's pod has gone.
_WHILE_PODS_LINGER = 30


class Action(Enum):
    SUSPEND = auto()
    RESUME = auto()
    FAIL = auto()


class Note(NamedTuple):
    """An Event."""

    reason: str
    message: str


class Situation(Struct, frozen=True):
    state: WorkloadState  # This is built from a live read.
    broken: Break | None = None
    witness: Witness = Witness()
    whole_since: float = math.inf  # Since when the leader has seen it run whole.
    rival_waits: bool = False  # Whether the workload that it gave way to still lacks pods.
    may_requeue_at: float = 0  # When the whole cluster's limit on requeues allows another.


class Step(Struct, frozen=True):
    lifetime: Lifetime | None  # What to store. None leaves an annotation that cannot be read as it is.
    hold: str | None = None
    action: Action | None = None
    note: Note | None = None
    look_again_at: float = math.inf
    due: float | Exemption | None = None  # For a gang that stays broken: when it is requeued, or why it never is.


def next_step(situation: Situation, cache: Cache, settings: Settings, now: float) -> Step:
    tree = situation.state.tree
    hold, lifetime = read_hold(tree.head), read_if_possible(tree.head)
    if hold and is_managed(tree.workload, cache, settings):  # It was given to Kueue meanwhile, and so is the switch.
        return Step(lifetime and replace(lifetime, stopped_at=0, rival=""))
    if not lifetime:
        if hold:
            return Step(None, None, Action.RESUME, _note_resumed(UNREADABLE.reason))
        return Step(None, due=UNREADABLE if situation.broken else None)
    limit = find_limit(tree.kind, tree.head, cache, settings)
    if has_finished(tree.kind, tree.head):
        lifetime = replace(advance_clock(lifetime, tree, now, situation.witness), broken_since=0, rival="")
        return Step(lifetime, hold if hold == TIME_LIMIT else None)
    if hold and hold != REQUEUE:
        return _stay_stopped(tree, lifetime, limit, now)
    if not hold and (limit.is_ours or lifetime.running_since):
        lifetime = advance_clock(lifetime, tree, now, situation.witness)
    if limit.is_ours and count_run_seconds(lifetime, now) >= limit.seconds and (hold or not tree.suspended):
        return _stop(tree, lifetime, limit, now)
    timeout = find_timeout(tree.head, cache, settings)
    if hold:
        return _stay_requeued(situation, lifetime, timeout, now)
    lifetime = replace(lifetime, stopped_at=0)
    if not (broken := situation.broken):
        is_row_over = situation.state.phase == "Running" and now >= situation.whole_since + (timeout or 0)
        return Step(replace(lifetime, broken_since=0, rival="", requeues=0 if is_row_over else lifetime.requeues))
    due = find_due_time(situation.state, broken, lifetime, cache, settings, now)
    if isinstance(due, Exemption):  # A deadlock is stored all the same, because `status` cannot see it otherwise.
        return Step(replace(lifetime, broken_since=0, rival=broken.rival), due=due)
    if now < (allowed := max(due, situation.may_requeue_at)):
        since = lifetime.broken_since or math.ceil(now)
        return Step(replace(lifetime, broken_since=since, rival=broken.rival), look_again_at=allowed, due=due)
    return _requeue(tree, broken, lifetime, now)


def _requeue(tree: WorkloadTree, broken: Break, lifetime: Lifetime, now: float) -> Step:
    waited = render_duration(int(now) - max(lifetime.broken_since, broken.not_before))
    lifetime = replace(stop_clock(lifetime, now), requeues=lifetime.requeues + 1, requeued_at=int(now))
    lifetime = replace(lifetime, broken_since=0, rival=broken.rival)
    message = (
        f"This {tree.kind.name} is suspended for a requeue, because its gang has been broken for {waited}: "
        f"{broken.problem}. This is requeue {lifetime.requeues} in a row. {explain_requeue(lifetime, now).fix}"
    )
    return Step(lifetime, REQUEUE, Action.SUSPEND, Note("Requeued", message), now + _WHILE_PODS_END)


def _stay_requeued(situation: Situation, lifetime: Lifetime, timeout: int | None, now: float) -> Step:
    tree = situation.state.tree
    generation = tree.head["metadata"].get("generation") or 1
    released = replace(lifetime, resumed_at=int(now), rival="")
    if not _is_switched_off(tree):  # Someone has resumed it without the webhook.
        return Step(released)
    if timeout is None:
        return Step(released, None, Action.RESUME, _note_resumed(f"{keys.RECOVERY_TIMEOUT} is never"))
    is_late = now >= lifetime.requeued_at + _TIME_TO_OBEY
    if is_late and _still_runs(tree):
        return Step(released, None, Action.RESUME, _note_ignored(tree, "so Gangkeeper has undone the requeue"))
    if any(not (has_ended(pod) or is_overdue(pod, now)) for pod in list_pods(tree)) or not (
        tree.pods is not None or is_late
    ):
        return Step(lifetime, REQUEUE, look_again_at=now + (_WHILE_PODS_LINGER if is_late else _WHILE_PODS_END))
    if now < (resume_at := find_resume_time(lifetime)):
        return Step(lifetime, REQUEUE, look_again_at=resume_at)
    if lifetime.rival and situation.rival_waits:
        return Step(lifetime, REQUEUE)
    note = _note_resumed("its requeue is over. Its pods will start together when there is room")
    return Step(replace(released, generation=generation + 1), None, Action.RESUME, note)


def _stop(tree: WorkloadTree, lifetime: Lifetime, limit: Limit, now: float) -> Step:
    """A suspended Job never finishes, so an owner such as a CronJob would wait for it for ever."""
    is_failed = INTEGRATIONS[tree.kind].pods.can_be_failed and controller_of(tree.head)
    if is_failed and lifetime.stopped_at and dig(tree.head, *DEADLINE) == 1:
        return Step(stop_clock(lifetime, lifetime.stopped_at))
    lifetime = replace(stop_clock(lifetime, now), stopped_at=int(now), broken_since=0, rival="")
    reached = f"This {tree.kind.name} has reached its time limit of {render_duration(limit.seconds)}"
    if is_failed:
        return Step(lifetime, None, Action.FAIL, Note("TimeLimitReached", f"{reached}, so Gangkeeper has failed it."))
    message = f"{reached}, so Gangkeeper has suspended it. To resume it, raise its label {keys.TIME_LIMIT}."
    return Step(lifetime, TIME_LIMIT, Action.SUSPEND, Note("TimeLimitReached", message), now + _TIME_TO_OBEY)


def _stay_stopped(tree: WorkloadTree, lifetime: Lifetime, limit: Limit, now: float) -> Step:
    if not 0 < limit.written <= lifetime.run_seconds:
        note = _note_resumed("its time limit has been raised")
        return Step(replace(lifetime, stopped_at=0), None, Action.RESUME, note)
    if not _is_switched_off(tree):
        if not limit.is_ours:
            return Step(replace(lifetime, stopped_at=0))
        return Step(lifetime, TIME_LIMIT, Action.SUSPEND, look_again_at=now + _WHILE_PODS_LINGER)
    if now < lifetime.stopped_at + _TIME_TO_OBEY:
        return Step(lifetime, TIME_LIMIT, look_again_at=lifetime.stopped_at + _TIME_TO_OBEY)
    if _still_runs(tree):
        return Step(lifetime, TIME_LIMIT, note=_note_ignored(tree, "so it runs beyond its time limit"))
    return Step(lifetime, TIME_LIMIT)


def _is_switched_off(tree: WorkloadTree) -> bool:
    """This asks the object that the user applied, and not its child."""
    switch = INTEGRATIONS[tree.kind].suspend
    return bool(dig(tree.head, *switch)) if switch else tree.suspended


def _still_runs(tree: WorkloadTree) -> bool:
    return any(map(is_unfinished, list_pods(tree)))


def _note_resumed(reason: str) -> Note:
    return Note("Resumed", f"Gangkeeper has resumed this job, because {reason}.")


def _note_ignored(tree: WorkloadTree, outcome: str) -> Note:
    ignored = (
        f"This {tree.kind.name} was suspended {render_duration(_TIME_TO_OBEY)} ago, but its pods have not been deleted"
    )
    return Note("SuspendIgnored", f"{ignored}, {outcome}. See the log of {INTEGRATIONS[tree.kind].operator}.")
