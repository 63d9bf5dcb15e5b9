"""What `status` says about the kinds that operators run. The tests play the operator."""

import sys
from functools import partial

import pytest

from tests.manifests import GROUP_NAME, job, owned_by, pod_group
from tests.operator_manifests import KUBEFLOW, kubeflow_job, lws, pod_of, pytorch_job, ray_cluster, ray_job, ray_service
from webhook.model.tree import put
from webhook.sandbox.process import run

RAY = {"head": 1, "gpu-worker": 2}
KINDS = {
    **{
        form: (partial(kubeflow_job, form, {"Master": 1, "Worker": 2}), {"master": 1, "worker": 2})
        for form in KUBEFLOW
        if not form.startswith(("MPI", "JAX"))
    },
    "JAXJob": (partial(kubeflow_job, "JAXJob", {"Worker": 3}), {"worker": 3}),
    "MPIJob": (partial(kubeflow_job, "MPIJob", {"Launcher": 1, "Worker": 2}), {"launcher": 1, "worker": 2}),
    "RayCluster": (ray_cluster, RAY),
    "LeaderWorkerSet": (lws, {"worker": 3}),
}


def make_pods(scene, stored, roles, edit=lambda pod: pod):
    pods = (pod_of(stored, role, index) for role, count in roles.items() for index in range(count))
    return [scene.cluster.create(edit(pod)) for pod in pods]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_waits_for_its_pods_and_then_runs(scene, kind):
    make, roles = KINDS[kind]
    stored = scene.cluster.create(make(namespace=scene.namespace))
    scene.named("NotCreated", "0 of 3 pods exist")

    scene.bind(make_pods(scene, stored, roles), phase="Running")
    report = scene.named(None)
    assert (report["kind"], report["state"], report["gangs"][0]["scheduled"]) == (kind, "Running", 3)


@pytest.mark.parametrize("make", [ray_job, ray_service])
def test_a_ray_job_or_service_is_reported_through_its_cluster(scene, make):
    owner = scene.cluster.create(make(namespace=scene.namespace))
    scene.named("NotCreated", "KubeRay has made no RayCluster")

    cluster = scene.cluster.create(owned_by(ray_cluster(name="train-x7k2p", namespace=scene.namespace), owner))
    scene.bind(make_pods(scene, cluster, RAY), phase="Running")
    assert scene.named(None)["kind"] == owner["kind"]


def test_a_ray_job_whose_submitter_waits_is_not_running(scene):
    owner = scene.cluster.create(ray_job(namespace=scene.namespace))
    cluster = scene.cluster.create(owned_by(ray_cluster(name="train-x7k2p", namespace=scene.namespace), owner))
    scene.bind(make_pods(scene, cluster, RAY), phase="Running")

    submitter = put(job(1, namespace=scene.namespace), ("spec", "template", "spec", "nodeSelector"), {"pool": "none"})
    scene.cluster.create(owned_by(submitter, owner))
    assert scene.named("NoSuchNode")["state"] == "Pending"


def test_pods_that_their_operator_moved_are_reported_in_its_group(scene):
    stored = scene.cluster.create(pytorch_job(namespace=scene.namespace))
    scene.cluster.create(owned_by(pod_group("train", scene.namespace, minMember=3), stored))
    make_pods(
        scene,
        stored,
        {"master": 1, "worker": 2},
        lambda pod: put(pod, ("metadata", "annotations", GROUP_NAME), "train"),
    )

    assert scene.named("NoSuchNode")["gangs"] == [{"name": "train", "minMember": 3, "scheduled": 0}]


def test_a_leaderworkerset_counts_the_pods_of_all_its_replicas(scene):
    stored = scene.cluster.create(lws(2, namespace=scene.namespace, replicas=3))
    scene.bind(make_pods(scene, stored, {"worker": 6})[:4], phase="Running")

    arguments = (f"--kubeconfig={scene.kubeconfig}", f"--namespace={scene.namespace}")
    assert " 4/6 " in run([sys.executable, "-m", "webhook", "status", *arguments]).stdout
