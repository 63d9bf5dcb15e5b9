"""What WorkloadState says of a workload, when it is built from what the leader's watches keep."""

import pytest

from tests.core import SETTINGS, cache_of, stored
from tests.manifests import GPU, child_job, job, jobset, role
from tests.operator_manifests import pod_of, pytorch_job
from webhook import workloads
from webhook.controllers.watched import build_state
from webhook.model.kinds import kind_of
from webhook.model.quantity import render_all
from webhook.model.tree import put
from webhook.model.watch import trim


def state_of(obj, *parts):
    kind, cache = kind_of(obj), cache_of()
    integration = workloads.INTEGRATIONS[kind]
    workload = workloads.read(kind, trim(obj, integration.watch.shape), cache)
    return build_state([workload], [trim(part, integration.pods.parts.shape) for part in parts], cache, SETTINGS)


def gpus(state):
    return render_all(state.holds).get(GPU, "0")


@pytest.mark.parametrize(
    ("status", "phase", "held"),
    [
        ({}, "Pending", "0"),
        ({"active": 3, "ready": 2}, "Pending", "16"),
        ({"active": 3, "ready": 3}, "Running", "24"),
        ({"active": 1, "ready": 1, "succeeded": 2}, "Running", "8"),
        ({"succeeded": 3, "conditions": [{"type": "Complete", "status": "True"}]}, "Finished", "0"),
    ],
)
def test_a_jobs_status_says_whether_it_runs_and_what_it_holds(status, phase, held):
    state = state_of(stored(job(3)) | {"status": status})
    assert (state.phase, state.runs_whole, gpus(state)) == (phase, phase == "Running", held)
    assert len(state.groups) == (phase != "Finished")


def test_a_suspended_job_waits_and_wants_no_group():
    state = state_of(stored(job(suspend=True)))
    assert (state.phase, state.groups, state.wanted) == ("Pending", {}, 2)


def test_a_workload_whose_first_stage_runs_is_running_while_the_next_one_waits():
    owner = stored(jobset(role("data", 1), role("workers", 2, after={"data": "Complete"})))
    state = state_of(owner, child_job(owner, "data") | {"status": {"active": 1, "ready": 1}})
    assert (state.phase, state.runs_whole, gpus(state)) == ("Running", True, "8")
    assert [gang.gang.counts for gang in state.waiting] == [{"workers": 2}]


@pytest.mark.parametrize(
    ("last_pod", "counts", "phase", "is_whole"),
    [
        ((None, "Pending", "False"), (3, 2, 2, 2), "Pending", False),
        (("node", "Pending", "False"), (3, 3, 2, 2), "Pending", False),
        (("node", "Running", "False"), (3, 3, 3, 2), "Running", False),
        (("node", "Running", "True"), (3, 3, 3, 3), "Running", True),
    ],
)
def test_an_operators_pods_are_counted_as_existing_placed_running_and_ready(last_pod, counts, phase, is_whole):
    owner = stored(pytorch_job())

    def member(name, index, node="node", phase="Running", ready="True"):
        pod = put(pod_of(owner, name, index, phase), ("spec", "nodeName"), node)
        return put(pod, ("status", "conditions"), [{"type": "Ready", "status": ready}])

    state = state_of(owner, member("master", 0), member("worker", 0), member("worker", 1, *last_pod))
    assert (state.gangs[0].counts[:4], state.phase, state.runs_whole) == (counts, phase, is_whole)
    assert gpus(state) == str(8 * counts[1])


def test_it_asks_for_all_the_pods_of_its_present_stage():
    assert render_all(state_of(stored(job(3, suspend=True))).asks)[GPU] == "24"
    owner = stored(jobset(role("data", 1), role("workers", 2, after={"data": "Complete"})))
    assert render_all(state_of(owner).asks)[GPU] == "8"
