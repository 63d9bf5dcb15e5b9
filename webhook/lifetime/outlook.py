"""What has happened to a workload, and what will happen next, in the words that `status` and the Events use."""

import math
from typing import NamedTuple

from webhook.admission.hold import REQUEUE
from webhook.lifetime.broken import Break, LastEvent, find_break
from webhook.lifetime.clock import Witness, advance_clock, count_run_seconds, find_limit
from webhook.lifetime.deadlock import describe_deadlock, name_workload
from webhook.lifetime.exemptions import Exemption, find_exemption, find_timeout
from webhook.lifetime.stored import VERSION, Lifetime, UnreadableLifetime, read_hold, read_lifetime
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.duration import render_duration
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.state.workload import WorkloadState

_SECOND_PAUSE = 300
_LONGEST_PAUSE = 3600
_TIME_TO_MAKE_PODS = 30
UNREADABLE = Exemption(f"its annotation {keys.LIFETIME} cannot be read")
_GOES_FIRST = Exemption("it is the oldest of them", "It starts once the younger ones have given way.")


class RunTime(NamedTuple):
    run_seconds: int | None  # This is None if it cannot be known.
    limit_seconds: int | None  # This is None if there is no limit.
    is_stopped: bool  # Whether Gangkeeper has stopped it at that limit.


class Outlook(NamedTuple):
    message: str  # A clause that starts in lower case and has no full stop.
    fix: str  # Whole sentences.
    due: float | None = None  # When the gang will be requeued or resumed, if that is known.


def measure_run_time(state: WorkloadState, cache: Cache, settings: Settings, now: float) -> RunTime:
    """A workload with no limit has no stored clock, so its time counts from its oldest unfinished pod on a node."""
    tree = state.tree
    limit = find_limit(tree.kind, tree.head, cache, settings).seconds or None
    if not (lifetime := read_if_possible(tree.head)):
        return RunTime(None, limit, False)
    is_known = tree.pods is not None or lifetime.running_since or lifetime.ran_until
    is_current = tree.pods is None or lifetime.stopped_at or read_hold(tree.head)
    seconds = count_run_seconds(lifetime if is_current else advance_clock(lifetime, tree, now, Witness()), now)
    return RunTime(seconds if is_known else None, limit, bool(lifetime.stopped_at))


def explain_stop(head: Json) -> Outlook | None:
    """Explain a workload that Gangkeeper has stopped at its time limit."""
    lifetime = read_if_possible(head)
    if not lifetime or not lifetime.stopped_at:
        return None
    message = f"it was stopped at its time limit, after it had run for {render_duration(lifetime.run_seconds)}"
    if not read_hold(head):
        return Outlook(message, f"Give the next one a higher {keys.TIME_LIMIT} label.")
    return Outlook(message, f"To resume it, raise its label {keys.TIME_LIMIT}. Otherwise delete it.")


def explain_broken_gang(
    state: WorkloadState, last_event: LastEvent, cache: Cache, settings: Settings, now: float
) -> Outlook | None:
    """Explain a gang that is broken, or that is suspended for a requeue."""
    head, stored = state.tree.head, read_if_possible(state.tree.head)
    lifetime = stored or Lifetime(VERSION, "")
    if read_hold(head) == REQUEUE:
        return explain_requeue(lifetime, now)
    broken = find_break(state, last_event, now) or (
        describe_deadlock(state, lifetime.rival) if lifetime.rival else None
    )
    if not broken:
        return None
    due = find_due_time(state, broken, lifetime, cache, settings, now) if stored else UNREADABLE
    return explain_break(broken, due, now)


def find_due_time(
    state: WorkloadState, broken: Break, lifetime: Lifetime, cache: Cache, settings: Settings, now: float
) -> float | Exemption:
    """Return when a broken gang is to be requeued, or why it never is."""
    if broken.rival == name_workload(state.tree.kind, state.tree.head):
        return _GOES_FIRST
    if exemption := find_exemption(state, broken.gang, lifetime, cache, settings):
        return exemption
    return max(lifetime.broken_since or now, broken.not_before) + (find_timeout(state.tree.head, cache, settings) or 0)


def explain_break(broken: Break, due: float | Exemption, now: float) -> Outlook:
    message = f"its gang is broken: {broken.problem}"
    if isinstance(due, Exemption):
        return Outlook(message, f"Gangkeeper does not requeue it, because {due.reason}. {due.advice}")
    fix = (
        f"Unless it recovers, Gangkeeper requeues it {_say_when(due, now)}: its pods are deleted, and start again "
        f"together. To prevent that, give the job the label {keys.RECOVERY_TIMEOUT}=never."
    )
    return Outlook(message, fix, due)


def explain_requeue(lifetime: Lifetime, now: float) -> Outlook:
    due = find_resume_time(lifetime)
    when = _say_when(due, now) if due > now else "once its pods have gone"
    when = f"once {lifetime.rival} has the room that it waits for" if lifetime.rival else when
    row = f" ({lifetime.requeues} times in a row)" if lifetime.requeues > 1 else ""
    fix = f"Gangkeeper resumes it {when}. To resume it at once, give the job the label {keys.RECOVERY_TIMEOUT}=never."
    return Outlook(f"its gang was broken, so it is suspended for a requeue{row}", fix, None if lifetime.rival else due)


def find_resume_time(lifetime: Lifetime) -> int:
    """The first requeue in a row has no pause. The second has 5 minutes, and each further one twice as long."""
    pause = min(_SECOND_PAUSE << min(lifetime.requeues - 2, 10), _LONGEST_PAUSE) if lifetime.requeues > 1 else 0
    return lifetime.requeued_at + pause


def keep_groups_until(head: Json) -> float:
    """A requeued gang keeps its PodGroups, and so its age in the queue, until its operator has made its pods again."""
    if read_hold(head) == REQUEUE:
        return math.inf
    lifetime = read_if_possible(head)
    return lifetime.resumed_at + _TIME_TO_MAKE_PODS if lifetime and not lifetime.stopped_at else 0


def read_if_possible(head: Json) -> Lifetime | None:
    try:
        return read_lifetime(head)
    except UnreadableLifetime:
        return None


def _say_when(due: float, now: float) -> str:
    seconds = round(due - now)
    return f"in {render_duration(round(seconds / 60) * 60 if seconds > 90 else seconds)}" if seconds > 0 else "shortly"
