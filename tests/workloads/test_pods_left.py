"""A gang never waits for pods that will not exist, and holds nothing while it has none to run."""

import pytest
from hypothesis import given
from msgspec.structs import replace

from tests.core import SETTINGS, admitted, cache_of, stored
from tests.manifests import GPU, child_job, group_pod, job, jobset, priority_class, role, template
from tests.strategies import WORKLOADS
from webhook import workloads
from webhook.config.watches import SHAPES
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.quantity import parse_all
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.model.watch import trim
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs
from webhook.workloads.kinds.pod import KUEUE_GATE


def live(obj, parts=(), state=(), reserving=False):
    """The live gangs, from objects as the cache keeps them. `reserving` counts what their groups reserve."""
    kind, cache = kind_of(obj), cache_of(*state)
    of_parts = workloads.INTEGRATIONS[kind].pods.parts
    parts = [trim(part, of_parts.shape if of_parts else SHAPES[kind]) for part in parts]
    obj = trim(obj, SHAPES[kind])
    wanted = wanted_gangs(StoredWorkload(workloads.read(kind, obj, cache), record_of(obj), parts), cache, SETTINGS)
    return [
        replace(each.gang, resources=parse_all(each.group.manifest["spec"]["minResources"])) if reserving else each.gang
        for each in wanted
        if each.live
    ]


def counts(obj, parts=(), **status):
    return [gang.counts for gang in live(obj | {"status": status}, parts)]


def ended(how):
    return [{"type": how, "status": "True"}]


@pytest.mark.parametrize(
    ("spec", "status", "left"),
    [
        ({}, {}, 4),
        ({"suspend": True}, {}, 0),
        ({"managedBy": "kubernetes.io/job-controller"}, {"succeeded": 3}, 1),
        ({}, {"succeeded": 1, "failedIndexes": "1-2"}, 1),
        ({}, {"failed": 3}, 4),
        ({"completions": 10}, {"succeeded": 5}, 4),
        ({"completions": 10}, {"succeeded": 8}, 2),
        ({}, {"conditions": ended("Complete")}, 0),
        ({}, {"conditions": ended("Failed")}, 0),
        ({}, {"conditions": ended("FailureTarget"), "terminating": 2}, 1),
    ],
)
def test_a_job_counts_no_more_than_is_left(spec, status, left):
    assert counts(stored(job(4, labels={keys.GANG: "always"}, **spec)), **status) == [{"main": left}] * bool(left)


def test_a_workload_that_is_being_deleted_is_not_live():
    assert counts(put(stored(job()), ("metadata", "deletionTimestamp"), "2026-01-01T00:00:00Z")) == []


@pytest.mark.parametrize(
    ("wanted", "first", "gangs"),
    [
        ("Ready", {}, [{"a": 2}]),
        ("Ready", {"ready": 1}, [{"a": 2}, {"b": 3}]),
        ("Complete", {"ready": 1}, [{"a": 2}]),
        ("Complete", {"succeeded": 1}, [{"b": 3}]),
    ],
)
def test_a_stage_is_live_once_its_dependencies_hold(wanted, first, gangs):
    staged = stored(jobset(role("a"), role("b", 3, after={"a": wanted})))
    assert counts(staged, replicatedJobsStatus=[{"name": "a", **first}]) == gangs


def test_a_stage_with_a_job_stays_live_when_its_dependency_stops_being_ready():
    staged = stored(jobset(role("a"), role("b", 3, after={"a": "Ready"})))
    assert counts(staged, [child_job(staged, "b")]) == [{"a": 2}, {"b": 3}]


def test_a_stage_can_hold_room_for_those_that_will_run_beside_it():
    staged = jobset(
        role("a", 2),
        role("b", 1, after={"a": "Ready"}),
        role("c", 3, after={"a": "Ready", "b": "Complete"}),
        role("d", 9, after={"a": "Complete"}),
    )

    def pods_reserved(**statuses):
        status = {"replicatedJobsStatus": [{"name": name, state: 1} for name, state in statuses.items()]}
        gangs = live(stored(staged) | {"status": status}, reserving=True)
        return [gang.resources[GPU] // 8000 for gang in gangs]

    assert pods_reserved() == [5]
    assert pods_reserved(a="ready") == [5, 1]
    assert pods_reserved(a="ready", b="succeeded") == [2, 3]
    groups = admitted(staged, values={"podGroups": {"reserveLaterStages": True}}).pod_groups
    assert [group["spec"]["minResources"][GPU] for group in groups] == ["40", "8", "24", "72"]


def test_what_a_stage_will_have_given_back_is_not_held_twice():
    staged = jobset(
        role("prepare", 2), role("store", 1), role("train", 3, after={"store": "Ready", "prepare": "Complete"})
    )
    assert [gang.resources for gang in live(stored(staged), reserving=True)] == [{GPU: 4 * 8000}]


def test_a_jobset_counts_what_each_job_has_left_until_it_restarts():
    owner = stored(jobset(role("a", 4, replicas=2)))
    child = child_job(owner, "a") | {"status": {"succeeded": 3}}
    assert counts(owner, [child]) == [{"a": 5}]
    assert counts(owner, [child], restarts=1) == [{"a": 8}]


def test_a_group_of_pods_needs_what_each_of_them_asks_for():
    pods = [stored(group_pod(3, template(gpus=gpus), name=f"pod{gpus}")) for gpus in (8, 1)]
    (gang,) = live(pods[0], pods)
    assert (gang.min_member, gang.resources) == (3, {GPU: 10_000})


@pytest.mark.parametrize(("succeeded", "left"), [(0, 3), (2, 1), (3, 3), (7, 2)])
def test_a_retry_waits_only_for_its_own_run_of_a_group(succeeded, left):
    new = stored(group_pod(3))
    assert counts(new, [new, *[new | {"status": {"phase": "Succeeded"}}] * succeeded]) == [{"main": left}]


def test_a_pod_that_kueue_holds_back_is_not_live():
    gated = stored(group_pod(1, template(schedulingGates=[{"name": KUEUE_GATE}])))
    assert live(gated, [gated]) == []


@given(WORKLOADS)
def test_the_controller_finds_the_gangs_that_admission_checked(workload):
    state = (priority_class("low", 1), priority_class("high", 2))
    obj = stored(workload, *state)
    roles = obj["spec"].get("replicatedJobs", ())
    jobs = [child_job(obj, each["name"], index) for each in roles for index in range(each["replicas"])]

    def described(gangs):
        return [(gang.name, gang.counts, gang.resources, gang.priority_class) for gang in gangs]

    assert described(live(obj, jobs if roles else [obj], state)) == described(admitted(workload, *state).gangs)
