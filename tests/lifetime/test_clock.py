import json

import pytest

from tests.core import SETTINGS, cache_of
from tests.lifetime.scene import (
    CACHE,
    START,
    apply_step,
    look_at,
    make_pod,
    make_pods,
    stamp,
    step_at,
    submit,
    with_lifetime,
)
from tests.manifests import cluster_queue, job, local_queue, manifest, namespace, owned_by
from webhook.lifetime.clock import Witness
from webhook.lifetime.outlook import explain_stop, measure_run_time
from webhook.lifetime.steps import Action
from webhook.lifetime.stored import UnreadableLifetime, read_lifetime
from webhook.model import keys, kinds
from webhook.model.tree import put

LIMIT = {keys.TIME_LIMIT: "100s"}
HEAD = submit(job(labels=LIMIT))


def test_the_clock_starts_when_the_first_pod_got_its_node_and_the_job_is_never_stopped_early():
    assert not step_at(900, HEAD, make_pods(HEAD, "unschedulable", "new")).lifetime.running_since
    pods = make_pods(HEAD, "ContainerCreating", "running", placed=900)
    assert [step_at(at, HEAD, pods).action for at in (1000.9, 1001)] == [None, Action.SUSPEND]


def test_the_time_adds_up_over_runs():
    head = with_lifetime(HEAD, running_since=10)
    waiting = make_pods(head, "new", "new", created=70)
    head = apply_step(head, step_at(75, head, waiting, witness=Witness(saw_running_at=START + 70)))
    pods = make_pods(head, "running", "running", created=70, placed=499)
    assert measure_run_time(look_at(head, pods), CACHE, SETTINGS, START + 510) == (70, 100, False)
    assert step_at(539, head, pods).action is None
    stopped = apply_step(head, step_at(540, head, pods))
    assert measure_run_time(look_at(stopped, pods), CACHE, SETTINGS, START + 900) == (100, 100, True)
    assert "after it had run for 1m40s" in explain_stop(stopped).message


@pytest.mark.parametrize(("condition", "seconds"), [("unschedulable", 30), ("running", 39)])
def test_a_wait_that_no_leader_saw_does_not_count(condition, seconds):
    head = with_lifetime(HEAD, running_since=10)
    pods = make_pods(head, condition, condition, created=40, placed=990)
    head = apply_step(head, step_at(1000, head, pods, witness=Witness(since=START + 995)))
    assert measure_run_time(look_at(head, pods), CACHE, SETTINGS, START + 1000) == (seconds, 100, False)


def test_replacing_every_pod_buys_no_time():
    head = with_lifetime(HEAD, running_since=10)
    pods = make_pods(head, "running", "running", created=20, placed=105)
    assert step_at(110, head, pods, witness=Witness(START, START + 110)).action is Action.SUSPEND


def test_a_dead_nodes_pod_does_not_keep_the_clock_running():
    head = with_lifetime(HEAD, running_since=10)
    step = step_at(500, head, [make_pod(head, 0, deleted=50)], witness=Witness(saw_running_at=START + 20))
    assert (step.action, step.lifetime.run_seconds) == (None, 10)


@pytest.mark.parametrize(("limit", "action"), [("100s", None), ("50s", None), ("101s", Action.RESUME), (None, None)])
def test_only_a_higher_limit_resumes_a_stopped_job(limit, action):
    held = with_lifetime(HEAD, "time-limit", run_seconds=100, ran_until=110, stopped_at=110)
    held = put(held, ("metadata", "labels", keys.TIME_LIMIT), limit)
    for cache in (CACHE, cache_of(namespace({keys.MODE: "disabled"}))):
        assert step_at(500, held, [], cache=cache).action is action


def test_a_stopped_job_is_suspended_again_if_resumed_and_reported_if_its_pods_run_on():
    held = with_lifetime(HEAD, "time-limit", run_seconds=100, ran_until=110, stopped_at=110)
    assert step_at(120, put(held, ("spec", "suspend"), False), []).action is Action.SUSPEND
    step = step_at(230, held, make_pods(held, "running"))
    assert (step.hold, step.note.reason) == ("time-limit", "SuspendIgnored")


def test_the_time_limit_wins_over_a_requeue():
    held = with_lifetime(HEAD, "requeue", run_seconds=100, ran_until=110, requeued_at=110, requeues=1)
    assert step_at(120, held, []).hold == "time-limit"


def test_a_job_with_another_owner_is_failed_and_not_suspended():
    owned = owned_by(HEAD, put(manifest(kinds.CONFIG_MAP, "owner"), ("metadata", "uid"), "1"))
    step = step_at(500, owned, make_pods(owned, "running"))
    assert (step.action, step.hold) == (Action.FAIL, None)


def test_nothing_is_stopped_that_has_finished_or_is_kueues_or_is_not_governed():
    pods, kueue = make_pods(HEAD, "running"), (local_queue(), cluster_queue())
    finished = HEAD | {
        "status": {"conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": stamp(60)}]}
    }
    step = step_at(500, with_lifetime(finished, running_since=10), pods)
    assert (step.action, step.lifetime.run_seconds) == (None, 50)
    managed = submit(job(labels=LIMIT | {"kueue.x-k8s.io/queue-name": "team"}), *kueue)
    assert step_at(500, managed, pods, cache=cache_of(*kueue)).action is None
    assert step_at(500, HEAD, pods, cache=cache_of(namespace({keys.MODE: "disabled"}))).action is None


def annotated(text):
    return put(HEAD, ("metadata", "annotations", keys.LIFETIME), text)


@pytest.mark.parametrize(
    "fields",
    [
        {"version": 2},
        {"runSeconds": -1},
        {"runSeconds": "1"},
        {"runningSince": 1},
        {"runSeconds": 500},
        {"brokenSince": 1},
    ],
)
def test_a_clock_that_cannot_be_read_stops_no_job(fields):
    for text in (json.dumps({"version": 1, "uid": HEAD["metadata"]["uid"]} | fields), "", "[" * 10**5):
        with pytest.raises(UnreadableLifetime):
            read_lifetime(annotated(text))
        step = step_at(10**6, annotated(text), make_pods(HEAD, "running"))
        assert (step.action, step.lifetime) == (None, None)


def test_another_objects_clock_is_ignored_and_a_later_releases_fields_are_skipped():
    clock = {"version": 1, "uid": HEAD["metadata"]["uid"], "runningSince": START, "later": 1}
    assert read_lifetime(annotated(json.dumps(clock))).running_since == START
    assert read_lifetime(annotated(json.dumps(clock | {"uid": "other"}))).running_since == 0
