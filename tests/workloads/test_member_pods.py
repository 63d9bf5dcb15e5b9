"""The group of a kind that an operator runs exists only while one of its pods is waiting or running."""

import pytest

from tests.core import SETTINGS, cache_of, stored
from tests.manifests import GROUP_NAME
from tests.operator_manifests import lws, mpi_job, pod_of, pytorch_job, ray_cluster
from webhook import workloads
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.model.watch import trim
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs
from webhook.workloads.kinds.pod import KUEUE_GATE
from webhook.workloads.member_pods import MEMBER_PODS

FAMILIES = {
    "PyTorchJob": (pytorch_job(), "master"),
    "MPIJob": (mpi_job(), "worker"),
    "RayCluster": (ray_cluster(), "head"),
    "LeaderWorkerSet": (lws(), "worker"),
}
FINISHED = {"conditions": [{"type": "Succeeded", "status": "True"}]}


def live(obj, pods):
    """The members of each live gang, from objects as the cache keeps them."""
    kind, cache = kind_of(obj), cache_of()
    obj = trim(obj, workloads.INTEGRATIONS[kind].watch.shape)
    pods = [trim(each, MEMBER_PODS.shape) for each in pods]
    wanted = wanted_gangs(StoredWorkload(workloads.read(kind, obj, cache), record_of(obj), pods), cache, SETTINGS)
    return [each.gang.counts for each in wanted if each.live]


def pods_of(obj, **phases):
    return [pod_of(obj, role, *each) for role, listed in phases.items() for each in enumerate(listed.split())]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_first_pod_brings_the_whole_group(family):
    obj, role = stored(FAMILIES[family][0]), FAMILIES[family][1]
    assert live(obj, []) == []
    assert [sum(gang.values()) for gang in live(obj, [pod_of(obj, role)])] == [3]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("status", "phase"), "Failed"),
        (("metadata", "deletionTimestamp"), "2026-01-01T00:00:00Z"),
        (("spec", "schedulingGates"), [{"name": KUEUE_GATE}]),
        (("metadata", "annotations", GROUP_NAME), "the-operators-own"),
        (("spec", "schedulerName"), "yunikorn"),
    ],
)
def test_a_pod_that_will_not_run_in_our_group_does_not_keep_it(family, path, value):
    obj, role = stored(FAMILIES[family][0]), FAMILIES[family][1]
    assert live(obj, [put(pod_of(obj, role), path, value)]) == []


@pytest.mark.parametrize(
    ("status", "phases", "members"),
    [
        (None, {"master": "Running", "worker": "Succeeded Running Running"}, {"master": 1, "worker": 2}),
        (None, {"master": "Running", "worker": "Succeeded"}, {"master": 1, "worker": 2}),
        (None, {"master": "Succeeded", "worker": "Running Running Running"}, {"worker": 3}),
        (None, {"worker": "Running Running Running Running"}, {"master": 1, "worker": 3}),
        (FINISHED, {"master": "Succeeded", "worker": "Running"}, {"worker": 1}),
        (FINISHED, {"worker": "Running Failed"}, {"worker": 1}),
    ],
)
def test_a_kubeflow_job_does_not_wait_for_pods_that_will_not_be_made_again(status, phases, members):
    obj = put(stored(pytorch_job(3)), ("status",), status)
    assert live(obj, pods_of(obj, **phases)) == [members]


def test_ray_replaces_a_pod_that_has_ended_so_its_gang_keeps_its_size():
    obj = stored(ray_cluster())
    assert live(obj, [pod_of(obj, "head"), pod_of(obj, "gpu-worker", phase="Failed")]) == [{"head": 1, "gpu-worker": 2}]


def test_a_late_launcher_gets_its_group_with_its_pod():
    obj = stored(mpi_job(launcherCreationPolicy="WaitForWorkersReady"))
    assert live(obj, pods_of(obj, worker="Running Running")) == [{"worker": 2}]
    assert live(obj, pods_of(obj, worker="Running Running", launcher="Pending")) == [{"worker": 2}, {"launcher": 1}]
