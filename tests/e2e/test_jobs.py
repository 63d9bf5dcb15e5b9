"""A Job's life after admission, above all its tail, where fewer pods are left than its gang began with."""

import pytest

from tests.e2e.manifests import job, manifest, pod_spec
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import SCHEDULER_NAMES, holds, is_bound, soon
from webhook.model import keys, kinds

PROJECTS = (VOLCANO,)
GANG = {keys.GANG: "always"}  # By default, a Job that looks like independent tasks is no gang.


def test_more_completions_than_parallelism_run_in_waves(scene, scheduler):
    scene.nodes(2)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "waves", 2, completions=5, labels=GANG))

    for pods in (2, 2, 1):
        scene.kubelet.succeed(*scene.running(workload, main=pods))

    scene.completed(workload)


def test_a_finished_pod_is_replaced_while_the_others_run(scene, scheduler):
    scene.nodes(3)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "rolling", 3, completions=5, labels=GANG))

    for pods in (3, 3, 3, 2, 1):
        scene.kubelet.succeed(scene.running(workload, main=pods)[0])

    scene.completed(workload)


@pytest.mark.parametrize("finished_pods", ["kept", "deleted"])
def test_the_last_pod_is_retried_after_the_others_have_succeeded(scene, scheduler, finished_pods):
    scene.nodes(4)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "tail", 4))
    *others, last = scene.running(workload, main=4)
    scene.kubelet.succeed(*others)
    soon(lambda: scene.cluster.get(workload)["status"].get("succeeded") == 3)
    for pod in others if finished_pods == "deleted" else ():
        scene.cluster.delete(pod)

    scene.kubelet.fail(last)

    scene.kubelet.succeed(*scene.running(workload, main=1))
    scene.completed(workload)


def test_a_pod_is_retried_after_another_index_has_failed_for_good(scene, scheduler):
    scene.nodes(2)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "tail", 2, backoffLimitPerIndex=1, labels=GANG))
    doomed, other = scene.running(workload, main=2)
    scene.kubelet.fail(doomed)
    scene.kubelet.fail(scene.running(workload, main=2)[0])
    soon(lambda: scene.cluster.get(workload)["status"].get("failedIndexes") == "0")

    scene.kubelet.fail(other)

    scene.kubelet.succeed(*scene.running(workload, main=1))
    soon(lambda: holds(scene.cluster.get(workload), "Failed"))
    scene.stopped(workload)


def test_a_gang_starts_when_a_pod_that_is_not_ours_makes_room(scene, scheduler):
    scene.nodes(2)
    spec = pod_spec(schedulerName=SCHEDULER_NAMES[scheduler])
    other = scene.cluster.create(manifest(kinds.POD, "other", scene.namespace(mode="disabled"), spec=spec))
    soon(lambda: is_bound(scene.cluster.get(other)))
    workload = scene.cluster.create(job(scene.namespace(scheduler), "waits", 2))
    scene.held(workload, 2)

    scene.cluster.delete(other)

    scene.kubelet.succeed(*scene.running(workload, main=2))
    scene.completed(workload)


def test_a_job_that_needs_only_some_of_its_pods_starts_with_those(scene, scheduler):
    scene.nodes(1)
    workload = job(scene.namespace(scheduler), "elastic", 3)
    workload["metadata"]["annotations"] = {keys.MIN_MEMBER: "2"}
    scene.held(scene.cluster.create(workload), 3)

    scene.nodes(1)

    soon(lambda: sum(pod["status"]["phase"] == "Running" for pod in scene.pods(workload)) == 2)
    scene.kubelet.succeed(*filter(is_bound, scene.pods(workload)))
    scene.kubelet.succeed(*scene.running(workload, main=1))
    scene.completed(workload)
