"""A Job's tail, where fewer pods are left than its gang began with."""

import pytest

from tests.e2e.manifests import job
from tests.e2e.scene import holds, soon


def test_more_completions_than_parallelism_run_in_waves(scene, scheduler):
    scene.nodes(2)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "waves", 2, completions=5))

    for pods in (2, 2, 1):
        scene.kubelet.succeed(*scene.running(workload, main=pods))

    scene.completed(workload)


def test_a_finished_pod_is_replaced_while_the_others_run(scene, scheduler):
    scene.nodes(3)
    workload = scene.cluster.create(job(scene.namespace(scheduler), "rolling", 3, completions=5))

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
    workload = scene.cluster.create(job(scene.namespace(scheduler), "tail", 2, backoffLimitPerIndex=1))
    doomed, other = scene.running(workload, main=2)
    scene.kubelet.fail(doomed)
    scene.kubelet.fail(scene.running(workload, main=2)[0])
    soon(lambda: scene.cluster.get(workload)["status"].get("failedIndexes") == "0")

    scene.kubelet.fail(other)

    scene.kubelet.succeed(*scene.running(workload, main=1))
    soon(lambda: holds(scene.cluster.get(workload), "Failed"))
    scene.stopped(workload)
