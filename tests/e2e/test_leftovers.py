"""An empty Volcano PodGroup holds its queue's capacity for ever, so none may outlive its pods.

Every test of the suite ends with that check (see `scene`). These are the less tidy ways for a workload to end.
"""

import pytest

from tests.cluster import unique
from tests.e2e.manifests import GPU, job, jobset, manifest, pod_spec, role
from tests.e2e.projects import JOBSET, VOLCANO
from tests.e2e.scene import soon
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig

PROJECTS = (VOLCANO, JOBSET)


@pytest.fixture
def namespace(scene):
    """Its queue has room for one job of two pods, and the cluster for two."""
    scene.nodes(4)
    queue = scene.provide(manifest(kinds.QUEUE, unique("team"), spec={"capability": {GPU: 16}}))
    return scene.namespace(queue=queue["metadata"]["name"])


ENDINGS = {
    "fails": lambda scene, workload, pods: scene.kubelet.fail(pods[0]),
    "is suspended": lambda scene, workload, pods: scene.suspend(workload),
    "is deleted": lambda scene, workload, pods: scene.cluster.delete(workload),
    "is deleted in the foreground": lambda scene, workload, pods: scene.cluster.delete(workload, "Foreground"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_next_job_gets_the_queue_when_a_jobset(scene, namespace, ending):
    first = scene.cluster.create(jobset(namespace, "first", role("main", 2, backoffLimit=0)))
    pods = scene.running(first, main=2)
    second = scene.cluster.create(job(namespace, "second", 2))
    scene.held(second, 2)

    ENDINGS[ending](scene, first, pods)

    scene.kubelet.succeed(*scene.running(second, main=2))
    scene.completed(second)


def test_a_job_that_is_deleted_without_its_dependents_leaves_no_group(scene, namespace):
    workload = scene.cluster.create(job(namespace, "orphans", 2))
    pods = scene.running(workload, main=2)

    scene.cluster.delete(workload, "Orphan")
    scene.kubelet.succeed(*pods)

    scene.stopped(workload)


def test_a_job_that_is_made_again_under_its_name_runs(scene, scheduler):
    scene.nodes(3)
    namespace = scene.namespace(scheduler)
    scene.running(scene.cluster.create(job(namespace, "again", 2)), main=2)

    scene.cluster.delete(Ref(kinds.JOB, "again", namespace))
    workload = scene.cluster.create(job(namespace, "again", 3))

    scene.kubelet.succeed(*scene.running(workload, main=3))
    scene.completed(workload)


def test_a_work_queue_and_a_lone_pod_run_without_volcano_making_a_group_for_them(scene, namespace):
    workload = scene.cluster.create(job(namespace, "queue", 2, pod_spec({GPU: 4}), completionMode="NonIndexed"))
    lone = scene.cluster.create(manifest(kinds.POD, "lone", namespace, spec=pod_spec()))
    soon(lambda: scene.cluster.get(lone)["status"]["phase"] == "Running")

    scene.kubelet.succeed(lone, *scene.running(workload, main=2))

    scene.completed(workload)


def test_a_volcano_job_runs_in_its_namespaces_queue_with_only_its_own_group(scene, namespace):
    tasks = [{"name": "workers", "replicas": 2, "template": {"spec": pod_spec()}}]
    workload = manifest(kinds.VOLCANO_JOB, "native", namespace, spec={"tasks": tasks})
    queue = soon(lambda: scene.cluster.create(workload))["spec"]["queue"]  # Volcano refuses it until the queue is Open.
    soon(lambda: dig(scene.cluster.get(workload), "status", "running") == 2)

    assert queue.startswith("team-")
    assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [queue]
    scene.kubelet.succeed(*scene.cluster.list(kinds.POD, namespace))
    soon(lambda: dig(scene.cluster.get(workload), "status", "state", "phase") == "Completed")


def test_groups_catch_up_with_what_happened_while_gangkeeper_was_down(scene, gangkeeper, namespace):
    roles = role("prepare", 2), role("train", 2, after={"prepare": "Complete"})
    workload = scene.cluster.create(jobset(namespace, "staged", *roles))
    pods = scene.running(workload, prepare=2)

    gangkeeper.replica.stop()
    try:
        scene.kubelet.succeed(*pods)
        soon(lambda: len(scene.cluster.list(kinds.POD, namespace)) == 4)
    finally:
        gangkeeper.replica.start()

    scene.kubelet.succeed(*scene.running(workload, train=2))
    scene.completed(workload)
