"""A RayCluster comes back from a backup, pods first, under the real KubeRay, Volcano and KAI."""

import pytest

from tests.controllers.test_restored import backup_of
from tests.e2e.kai import KAI
from tests.e2e.operator_scenarios import status_of, uids
from tests.e2e.operators import KUBERAY
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import soon
from tests.operator_manifests import ray_cluster, worker_group
from webhook.model.tree import put
from webhook.schedulers import SCHEDULERS

PROJECTS = (VOLCANO, KAI, KUBERAY)


@pytest.mark.parametrize("scheduler", ["volcano", "kai"])
def test_restored_and_orphaned_pods_are_one_gang_with_their_replacements(scene, scheduler):
    scene.nodes(4)
    namespace = scene.namespace(scheduler)
    file = ray_cluster(worker_group(replicas=3), namespace=namespace)
    backup = backup_of(scene.cluster.create(file))
    pods = [put(backup_of(pod), ("spec", "nodeName"), None) for pod in scene.running(file, headgroup=1, gpu=3)]
    scene.clear_workloads()

    for pod in pods:
        scene.cluster.create(pod)
    restored = scene.running(file, headgroup=1, gpu=3)  # They start although their cluster is not there.
    scene.cluster.create(backup)
    soon(lambda: [group["spec"]["minMember"] for group in scene.groups(namespace)] == [4])
    assert uids(scene.pods(file)) == uids(restored)
    replace_a_worker(scene, file, scheduler)
    assert status_of(scene, file) == ("Running", None)

    scene.cluster.delete(file, cascade="Orphan")
    soon(lambda: scene.cluster.create(file))
    replace_a_worker(scene, file, scheduler)


def replace_a_worker(scene, file, scheduler):
    """KubeRay does not watch a pod that it does not own, so an edit of the cluster makes it look."""
    lost = next(pod for pod in scene.pods(file) if scene.role_of(pod) == "gpu")
    scene.cluster.delete(lost)
    soon(lambda: lost["metadata"]["uid"] not in uids(scene.pods(file)))
    scene.cluster.patch(file, {"metadata": {"annotations": {"example.com/lost": lost["metadata"]["name"]}}})
    pods = scene.running(file, headgroup=1, gpu=3)
    (group,) = scene.groups(file["metadata"]["namespace"])
    assert {SCHEDULERS[scheduler].named_group(pod) for pod in pods} == {group["metadata"]["name"]}
    assert group["spec"]["minMember"] == 4
