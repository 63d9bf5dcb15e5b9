"""When a gang's reservation ends. Time is simulated here, and test_stuck_gangs.py uses a real API server."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.controllers.reservations.rules import Action, Observed, Reservations
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.schedulers.scheduler import Progress

HOLD = 30
UNKNOWN, WAITING, ENQUEUED, STARTED = Progress


def gang(name, progress, **fields):
    return Observed(Ref(kinds.VOLCANO_GROUP, name, "ml"), progress, **fields)


def staged(name, progress, **fields):
    return gang(name, progress, **{"reserves_ahead": True, "awaits_stages": True} | fields)


def observing(*gangs, hold=HOLD):
    """Each gang belongs to the workload that its name starts with."""
    reservations = Reservations(hold)
    for workload in dict.fromkeys(each.ref.name.partition("-")[0] for each in gangs):
        reservations.observe(workload, [each for each in gangs if each.ref.name.partition("-")[0] == workload], 0)
    return reservations


def changes(reservations, now, preempts=True):
    return {ref.name: action for _, ref, action in reservations.advance(now, lambda kind: preempts)}


def action_on(reservations, seen, now):
    return reservations.observe(seen.ref.name, [seen], now)[seen.ref]


@pytest.mark.parametrize(
    ("seen", "action"),
    [
        (gang("a", WAITING), Action.RELEASE),
        (gang("a", ENQUEUED), Action.RELEASE),
        (gang("a", UNKNOWN), None),
        (gang("a", STARTED), None),
        (gang("a", ENQUEUED, reserves=False), None),
        (staged("a", WAITING), None),
        (staged("a", ENQUEUED), Action.PAUSE),
        (staged("a", ENQUEUED, pods=1000), None),
        (staged("a", ENQUEUED, reserves=False), None),
        (staged("a", STARTED), None),
    ],
)
def test_what_happens_to_a_gang_after_the_hold_time(seen, action):
    reservations = observing(seen)

    assert not changes(reservations, HOLD - 1)
    assert changes(reservations, HOLD + 1).get("a") is action
    assert not changes(reservations, HOLD + 2)


def test_a_hold_time_of_zero_holds_for_ever():
    assert not changes(observing(gang("a", ENQUEUED), staged("b", ENQUEUED), hold=0), 10**6)


def test_being_enqueued_does_not_start_an_ordinary_gangs_wait_again():
    reservations = observing(gang("a", WAITING))
    action_on(reservations, gang("a", ENQUEUED), HOLD - 1)

    assert changes(reservations, HOLD) == {"a": Action.RELEASE}


def test_a_released_gang_reserves_again_once_it_starts_and_gets_a_new_wait_when_it_restarts():
    reservations = Reservations(HOLD)  # As for a new leader.

    assert action_on(reservations, gang("a", ENQUEUED, released=True), 0) is Action.RELEASE
    assert action_on(reservations, gang("a", STARTED, released=True), 100) is Action.KEEP
    assert action_on(reservations, gang("a", WAITING), 200) is Action.KEEP
    assert not changes(reservations, 200 + HOLD - 1)
    assert changes(reservations, 200 + HOLD) == {"a": Action.RELEASE}


def test_a_gang_that_starts_just_as_it_is_paused_keeps_its_group():
    reservations = observing(staged("a", ENQUEUED))
    assert changes(reservations, HOLD + 1) == {"a": Action.PAUSE}

    assert action_on(reservations, staged("a", STARTED), HOLD + 1) is Action.KEEP


LOW, URGENT = gang("low", STARTED, priority=1), staged("urgent", WAITING, priority=9)


@pytest.mark.parametrize(
    ("gangs", "may_preempt"),
    [
        ([URGENT, LOW], True),
        ([URGENT, replace(LOW, priority=9)], False),
        ([URGENT, replace(LOW, queue="other")], False),
        ([URGENT, staged("b", STARTED, priority=1)], True),
        ([URGENT, LOW, staged("b", STARTED, priority=9)], False),
        ([URGENT, LOW, staged("b", STARTED, priority=1, queue="other")], False),
        ([URGENT, LOW, staged("b", STARTED, priority=9, awaits_stages=False)], True),
        ([URGENT, LOW, gang("b-workers", STARTED, priority=9), gang("b-launcher", WAITING, priority=9)], False),
        ([URGENT, LOW, gang("b", ENQUEUED, priority=9)], True),
    ],
)
def test_a_staged_gang_goes_ahead_to_preempt_only_where_that_cannot_deadlock(gangs, may_preempt):
    assert (changes(observing(*gangs), HOLD).get("urgent") is Action.PREEMPT) == may_preempt


def test_a_staged_gang_does_not_count_on_a_preemption_that_may_not_happen():
    assert not changes(observing(URGENT, LOW), HOLD, preempts=False)
    assert not changes(observing(URGENT, staged("b", STARTED, priority=1)), HOLD, preempts=None)
    assert changes(observing(URGENT, LOW), HOLD, preempts=None) == {"urgent": Action.PREEMPT}


def test_one_gang_preempts_at_a_time_and_reserves_again_once_it_is_enqueued():
    reservations = observing(URGENT, LOW, staged("later", WAITING, priority=9))

    assert changes(reservations, HOLD) == {"urgent": Action.PREEMPT}
    assert not changes(reservations, HOLD + 1)
    assert action_on(reservations, replace(URGENT, progress=ENQUEUED, released=True), HOLD + 2) is Action.KEEP
    assert not changes(reservations, 3 * HOLD)
    assert changes(reservations, 3 * HOLD + 3) == {"urgent": Action.PAUSE}


@given(
    stuck=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 2)), min_size=1, max_size=7),
    arrival=st.integers(0, 300),
)
def test_a_staged_job_is_enqueued_within_90_seconds_behind_seven_stuck_ones(stuck, arrival):
    """The queue has room for one gang. Like Volcano, it takes the highest priority first, and then the oldest group."""
    arrivals = {f"stuck{index}": each for index, each in enumerate(stuck)} | {"behind": (arrival, 0)}
    reservations, created, enqueued = Reservations(HOLD), {}, None
    for now in range(arrival + 90):
        changes(reservations, now)
        for name, (start, priority) in arrivals.items():
            if now >= start:
                progress = UNKNOWN if name not in created else ENQUEUED if name == enqueued else WAITING
                if action_on(reservations, staged(name, progress, priority=priority), now) is Action.PAUSE:
                    created.pop(name, None)
                else:
                    created.setdefault(name, now)
        if enqueued not in created:
            enqueued = min(created, key=lambda name: (-arrivals[name][1], created[name]), default=None)
        if enqueued == "behind":
            break
    assert enqueued == "behind"
