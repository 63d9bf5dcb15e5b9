"""Two jobs that each need three of four nodes, their pods reaching the scheduler in turns."""

from collections import Counter

import pytest

from tests.e2e.manifests import job, manifest, pod_spec
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import SCHEDULER_NAMES, is_bound, is_turned_down, soon, workload_of
from webhook.model import keys, kinds
from webhook.model.kinds import Ref

PROJECTS = (VOLCANO,)
NODES, PODS = 4, 3
NAMES = ("first", "second")


def bare_pods(scene, namespace, spec):
    size = {"scheduling.volcano.sh/group-min-member": str(PODS)} if namespace in scene.governed else None
    for index in range(PODS):
        for name in NAMES:
            pod = manifest(kinds.POD, f"{name}-{index}", namespace, labels={keys.GROUP: name}, annotations=size)
            yield scene.cluster.create(pod | {"spec": spec})


def indexed_jobs(scene, namespace, spec):
    """The Job controller makes a Job's pods in a burst, so a gate holds each one back until its turn."""
    gated = spec | {"schedulingGates": [{"name": "example.com/turn"}]}
    jobs = [scene.cluster.create(job(namespace, name, PODS, gated)) for name in NAMES]
    soon(lambda: all(len(scene.pods(each)) == PODS for each in jobs))
    for turn in zip(*map(scene.pods, jobs), strict=True):
        for pod in turn:
            yield scene.cluster.patch(pod, {"spec": {"schedulingGates": None}})


def interleave(scene, arrivals):
    for pod in arrivals:
        soon(lambda pod=pod: is_bound(now := scene.cluster.get(pod)) or is_turned_down(now))


@pytest.mark.parametrize("arrivals", [bare_pods, indexed_jobs])
def test_without_gangkeeper_each_job_holds_half_and_neither_runs(scene, scheduler, arrivals):
    scene.nodes(NODES)
    namespace = scene.namespace(mode="disabled")

    interleave(scene, arrivals(scene, namespace, pod_spec(schedulerName=SCHEDULER_NAMES[scheduler])))
    scene.another_round(SCHEDULER_NAMES[scheduler])

    pods = scene.cluster.list(kinds.POD, namespace)
    assert Counter(workload_of(pod) for pod in pods if is_bound(pod)) == {"first": 2, "second": 2}
    assert Counter(workload_of(pod) for pod in pods if is_turned_down(pod)) == {"first": 1, "second": 1}


@pytest.mark.parametrize("arrivals", [bare_pods, indexed_jobs])
def test_with_gangkeeper_one_job_runs_whole_and_then_the_other(scene, scheduler, arrivals):
    scene.nodes(NODES)
    namespace = scene.namespace(scheduler)

    def started():
        return [workload_of(pod) for pod in scene.kubelet.started(namespace)]

    interleave(scene, arrivals(scene, namespace, pod_spec()))
    winner = soon(started)[0]
    (loser,) = set(NAMES) - {winner}

    pods = scene.running(Ref(kinds.JOB, winner, namespace), main=PODS)
    scene.held(Ref(kinds.JOB, loser, namespace), PODS)
    scene.kubelet.succeed(*pods)
    scene.kubelet.succeed(*scene.running(Ref(kinds.JOB, loser, namespace), main=PODS))

    assert started() == [winner] * PODS + [loser] * PODS
    scene.no_groups(namespace)
