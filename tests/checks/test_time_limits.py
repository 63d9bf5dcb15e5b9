"""Time limits at CREATE and on updates."""

import pytest

from tests.checks.limits import KUEUE, with_limits
from tests.checks.test_table import update
from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import (
    bare_pod,
    cluster_queue,
    job,
    local_queue,
    namespace,
    owned_by,
    queue,
    template,
    volcano_job,
)
from tests.operator_manifests import ray_cluster, ray_job, ray_service, worker_group
from webhook import workloads
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.record import record_of
from webhook.model.tree import dig, put
from webhook.policy.time_limit import KUEUE_LIMIT_PATH, KUEUE_TIME_LIMIT, read_time_limit
from webhook.workloads.integration import DEADLINE

TIME_LIMIT = ("metadata", "labels", keys.TIME_LIMIT)


def limit_now(obj, *state):
    cache = cache_of(*state)
    return read_time_limit(workloads.read(kinds.kind_of(obj), obj, cache), record_of(obj).policy, cache, SETTINGS)


@pytest.mark.parametrize(
    ("own", "in_queue", "in_namespace", "seconds"),
    [
        ("1h", {"default": "2h"}, {"default": "3h"}, 3600),
        (None, {"default": "2h"}, {"default": "1h"}, 7200),
        (None, {"most": "5h"}, {"default": "3h"}, 10800),
        (None, {"default": "9h"}, {"most": "4h"}, 14400),
        (None, {"most": "5h"}, {"most": "4h"}, 14400),
        (None, {"resources": "cpu=100"}, {}, 0),
    ],
)
def test_which_time_limit_applies(own, in_queue, in_namespace, seconds):
    state = with_limits(queue(), **in_queue), with_limits(namespace(), **in_namespace)
    result = admitted(put(job(), TIME_LIMIT, own), *state)
    assert (result.time_limit, result.warnings, dig(result.obj, *DEADLINE)) == (seconds, [], None)


@pytest.mark.parametrize(
    ("label", "errors", "seconds"),
    [
        ("9h", [], 32400),
        (None, [], 32400),
        ("2h", [], 7200),
        ("8h", ["AboveTimeLimit"], 0),
        ("x", ["InvalidTimeLimit"], 0),
    ],
)
def test_a_time_limit_may_be_changed_up_to_the_maximum_as_it_is_then(label, errors, seconds):
    old = stored(job(labels={keys.TIME_LIMIT: "9h"}))
    new, decision = update(old, put(old, TIME_LIMIT, label), with_limits(namespace(), most="2h"))
    assert codes(decision.errors) == errors
    assert errors or limit_now(new) == seconds


def test_moving_to_another_local_queue_is_no_way_round_its_limit():
    state = *KUEUE, local_queue("debug", "debug"), with_limits(cluster_queue("debug"), most="1h")
    old = stored(job(labels={QUEUE_LABEL: "team"}, suspend=True), *state)
    moved = put(old, ("metadata", "labels", QUEUE_LABEL), "debug")
    assert codes(update(old, moved, *state)[1].errors) == ["AboveTimeLimit"]
    new, decision = update(old, put(moved, TIME_LIMIT, "1h"), *state)
    assert (decision.findings, dig(new, *KUEUE_LIMIT_PATH)) == ((), "3600")


@pytest.mark.parametrize(("suspend", "value", "warnings"), [(True, "7200", []), (False, "3600", ["DecidedAtCreation"])])
def test_kueue_gets_a_new_limit_only_while_the_job_is_suspended(suspend, value, warnings):
    old = stored(job(labels={QUEUE_LABEL: "team", keys.TIME_LIMIT: "1h"}, suspend=suspend), *KUEUE)
    new, decision = update(old, put(old, TIME_LIMIT, "2h"), *KUEUE)
    assert (dig(new, *KUEUE_LIMIT_PATH), codes(decision.warnings)) == (value, warnings)


@pytest.mark.parametrize(
    ("original", "path", "value"),
    [
        (job(labels={QUEUE_LABEL: "team"}), KUEUE_LIMIT_PATH, "3600"),
        (bare_pod(template(activeDeadlineSeconds=9000)), DEADLINE, 3600),
        (bare_pod(template(activeDeadlineSeconds=60)), DEADLINE, 60),
    ],
)
def test_the_original_file_applies_again_and_a_copy_is_decided_afresh(original, path, value):
    state = *KUEUE, with_limits(namespace(), most="1h")
    old = admitted(original, *state).obj
    assert dig(old, *path) == value
    assert update(old, original, *state)[0] == old
    assert dig(admitted(old, *KUEUE).obj, *path) == dig(original, *path)


@pytest.mark.parametrize(("label", "deadline", "warnings"), [("30m", 1800, []), ("2h", 3600, ["DecidedAtCreation"])])
def test_a_pods_limit_can_only_be_lowered(label, deadline, warnings):
    old = stored(bare_pod(labels={keys.TIME_LIMIT: "1h"}))
    new, decision = update(old, put(old, TIME_LIMIT, label))
    assert (dig(new, *DEADLINE), codes(decision.warnings)) == (deadline, warnings)


def test_a_services_cluster_has_no_time_limit_but_any_other_has():
    limited, service = with_limits(namespace(), most="1h"), stored(ray_service())
    cluster = owned_by(ray_cluster(worker_group()), service)
    assert admitted(cluster, limited, service).time_limit == 0
    assert admitted(cluster, limited).time_limit == 3600


def test_a_copy_of_a_limited_volcano_job_stays_in_the_queue_that_it_named():
    debug = with_limits(queue("debug"), most="1h")
    first = admitted(volcano_job(queue="debug"), debug).obj
    assert record_of(first).policy.time_limit == 3600
    assert admitted(first, debug).obj == first


def test_an_update_neither_resumes_a_held_job_nor_edits_its_clock():
    clock, hold = ("metadata", "annotations", keys.LIFETIME), ("metadata", "labels", keys.SUSPENDED)
    running = stored(job(suspend=False))
    held = put(put(put(running, clock, "{}"), hold, "time-limit"), ("spec", "suspend"), True)
    assert update(held, running)[0] == held
    assert update(running, put(put(running, clock, "{}"), hold, "requeue"))[0] == running
    copy = admitted(held).obj
    assert [dig(copy, *path) for path in (clock, hold, ("spec", "suspend"))] == [None] * 3


@pytest.mark.parametrize("seconds", ["9000", "5000000000"])
def test_kueues_label_cannot_be_raised_behind_ours(seconds):
    state = *KUEUE, with_limits(namespace(), most="2h")
    old = stored(job(labels={QUEUE_LABEL: "team", keys.TIME_LIMIT: "1h"}, suspend=True), *state)
    assert codes(update(old, put(old, KUEUE_LIMIT_PATH, seconds), *state)[1].errors) == ["AboveTimeLimit"]


def test_a_refusal_of_kueues_label_says_to_change_that_label():
    obj = job(labels={QUEUE_LABEL: "team", KUEUE_TIME_LIMIT: "9000"})
    (refusal,) = check(obj, *KUEUE, with_limits(namespace(), most="2h")).errors
    assert refusal.fix == f"Set {KUEUE_TIME_LIMIT} to 7200 or less."


def test_a_job_cannot_lose_its_time_limit_by_becoming_a_service():
    limited, service = with_limits(namespace(), most="1h"), stored(ray_service())
    ray, cluster = stored(ray_job(shutdownAfterJobFinishes=True), limited), stored(ray_cluster(), limited)
    _, decision = update(ray, put(ray, ("spec", "clusterSelector"), {"a": "b"}), limited)
    assert codes(decision.errors) == ["ImmutableField"]
    assert limit_now(update(cluster, owned_by(cluster, service), limited, service)[0], service) == 3600


def test_a_time_limit_that_comes_too_late_for_a_volcano_job_gets_a_warning():
    old = stored(volcano_job())
    assert codes(update(old, put(old, TIME_LIMIT, "1h"))[1].warnings) == ["DecidedAtCreation"]
