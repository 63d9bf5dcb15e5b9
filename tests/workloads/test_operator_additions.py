"""What an operator adds to a workload, or what Kueue does with it, counts although the templates do not show it."""

import pytest

from tests.core import admitted, check, codes
from tests.manifests import cluster_queue, container, local_queue, manifest, runtime, template, trainjob
from tests.operator_manifests import kubeflow_job, lws, mpi_job, ray_cluster, ray_job, worker_group
from webhook.kueue import QUEUE_LABEL
from webhook.model import kinds
from webhook.model.quantity import ONE
from webhook.model.tree import put

KUEUE = (local_queue(), cluster_queue(), manifest(kinds.FLAVOR, "gpus"))
TEAM, GONE = {QUEUE_LABEL: "team"}, {QUEUE_LABEL: "gone"}


def mounting(volume):
    return template(container(volumeMounts=[{"name": volume, "mountPath": "/mnt"}]))


def lws_with_a_claim(pod):
    claims = [{"metadata": {"name": "weights"}}]
    return put(lws(pod=pod), ("spec", "leaderWorkerTemplate", "volumeClaimTemplates"), claims)


@pytest.mark.parametrize(
    ("make", "volume"), [(lws_with_a_claim, "weights"), (ray_cluster, "ray-token"), (mpi_job, "mpi-job-config")]
)
def test_a_container_may_mount_a_volume_that_the_operator_adds(make, volume):
    assert admitted(make(pod=mounting(volume))).warnings == []
    assert set(codes(admitted(make(pod=mounting("other"))).warnings)) == {"IncompleteTemplate"}


@pytest.mark.parametrize(
    ("options", "cpu"), [({}, ONE // 2), ({"resources": {}}, 0), ({"resources": {"limits": {"cpu": 2}}}, 2 * ONE)]
)
def test_the_resources_given_for_rays_autoscaler_replace_its_defaults_even_if_empty(options, cpu):
    (gang,) = admitted(ray_cluster(enableInTreeAutoscaling=True, autoscalerOptions=options)).gangs
    assert gang.resources.get("cpu", 0) == cpu


@pytest.mark.parametrize(("suspend", "expected"), [(False, ["SliceMayStartInPart"]), (True, ["RejectedByOperator"])])
def test_a_suspended_ray_group_cannot_grow(suspend, expected):
    cluster = ray_cluster(worker_group(numOfHosts=2, suspend=suspend), enableInTreeAutoscaling=True)
    assert codes(admitted(cluster).warnings) == expected


@pytest.mark.parametrize(("length", "expected"), [(54, []), (55, ["NameTooLong"])])
def test_the_name_of_an_mpi_job_with_no_workers_must_leave_room_for_one(length, expected):
    assert codes(check(kubeflow_job("MPIJob", {"Launcher": 1}, name="a" * length)).errors) == expected


@pytest.mark.parametrize(("selector", "expected"), [({}, ["LocalQueueNotFound"]), ({"ray.io/cluster": "shared"}, [])])
def test_kueue_does_not_hold_back_a_ray_job_that_uses_an_existing_cluster(selector, expected):
    assert codes(check(ray_job(labels=GONE, clusterSelector=selector), *KUEUE).errors) == expected


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ({"replicas": 1, "minReplicas": 100}, []),
        ({"replicas": 100, "maxReplicas": 1}, ["AboveKueueQuota"]),
        ({"replicas": 100, "suspend": True}, ["AboveKueueQuota"]),
    ],
)
def test_kueue_counts_the_replicas_of_a_ray_group_as_they_are_written(size, expected):
    assert codes(check(ray_cluster(worker_group(**size), labels=TEAM), *KUEUE).errors) == expected


@pytest.mark.parametrize(
    ("own", "for_its_jobset", "expected"), [(None, GONE, ["LocalQueueNotFound"]), (None, TEAM, []), (TEAM, GONE, [])]
)
def test_a_trainjob_is_held_to_the_local_queue_that_its_jobset_will_name(own, for_its_jobset, expected):
    obj = put(trainjob(labels=own), ("spec", "labels"), for_its_jobset)
    assert codes(check(obj, runtime(), *KUEUE).errors) == expected


@pytest.mark.parametrize(("form", "expected"), [("MPIJob-v1", []), ("MPIJob", ["ObjectNotFound"])])
def test_only_the_training_operator_creates_a_launchers_service_account(form, expected):
    obj = kubeflow_job(form, {"Launcher": 1}, template(serviceAccountName="mpi"))
    assert codes(admitted(obj, manifest(kinds.SERVICE_ACCOUNT, "default")).warnings) == expected
