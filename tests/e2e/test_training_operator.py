"""Kubeflow's v1 jobs and the v1 MPIJob, run by the real training-operator."""

import pytest

from tests.e2e import operator_scenarios as scenarios
from tests.e2e.kubelet import Kubelet
from tests.e2e.operator_scenarios import apply, apply_again, gangs_are, is_quiet, pod_reviews, replace_a_pod, status_of
from tests.e2e.operators import TRAINING_OPERATOR, kueue_for
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import holds, is_bound, soon
from tests.operator_manifests import KUBEFLOW, kubeflow_job, pytorch_job
from webhook.model.tree import put

OPERATOR = TRAINING_OPERATOR
PROJECTS = (VOLCANO, OPERATOR, kueue_for("kubeflow.org/pytorchjob"))
ROLES = {
    "PyTorchJob": {"Master": 1, "Worker": 2},
    "TFJob": {"Chief": 1, "PS": 1, "Worker": 1},
    "XGBoostJob": {"Master": 1, "Worker": 2},
    "PaddleJob": {"Master": 1, "Worker": 2},
    "JAXJob": {"Worker": 3},
}


def test_two_jobs_deadlock_only_without_gangkeeper(scene):
    scenarios.deadlocks_only_without_gangkeeper(scene, pytorch_job, master=1, worker=2)


@pytest.mark.parametrize("form", ROLES)
def test_a_job_runs_through_a_suspension_a_scaling_and_a_lost_pod(scene, gangkeeper, tight_namespace, form):
    namespace, reviews = tight_namespace, pod_reviews(gangkeeper)
    roles = {role.lower(): count for role, count in ROLES[form].items()}
    file = kubeflow_job(form, ROLES[form], namespace=namespace, restart="ExitCode")
    stored = apply(scene, file)
    scene.running(file, **roles)
    gangs_are(scene, namespace, 3)
    assert apply_again(scene, file)["spec"] == stored["spec"]

    scene.cluster.patch(file, {"spec": {"runPolicy": {"suspend": True}}})
    scene.stopped(file)
    scene.cluster.patch(file, {"spec": {"runPolicy": {"suspend": False}}})
    scene.running(file, **roles)

    roles["worker"] += 1
    scene.cluster.patch(file, {"spec": {KUBEFLOW[form][1]: {"Worker": {"replicas": roles["worker"]}}}})
    gangs_are(scene, namespace, 4)
    pods = replace_a_pod(scene, file, scene.kubelet.kill, **roles)
    is_quiet(scene, gangkeeper, namespace)

    scene.kubelet.succeed(*pods)
    soon(lambda: holds(scene.cluster.get(file), "Succeeded"))
    scene.stopped(file)
    assert pod_reviews(gangkeeper) == reviews


@pytest.mark.parametrize(("end", "outcome"), [(Kubelet.succeed, "Succeeded"), (Kubelet.fail, "Failed")])
def test_a_v1_mpijob_keeps_its_group_until_its_workers_are_gone(
    scene, gangkeeper, tight_namespace, own_gangs, end, outcome
):
    """The operator fails such a job as soon as a pod is stopped, so it is suspended only before it starts."""
    namespace, reviews = tight_namespace, pod_reviews(gangkeeper)
    file = kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": 2}, namespace=namespace, restart="Never")
    apply(scene, put(file, ("spec", "runPolicy"), {"suspend": True}))
    soon(lambda: holds(scene.cluster.get(file), "Suspended"))
    assert not scene.groups(namespace)
    stored = apply(scene, file)
    scene.running(file, launcher=1, worker=2)
    assert apply_again(scene, file)["spec"] == stored["spec"]
    scene.cluster.patch(file, {"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 3}}}})
    pods = scene.running(file, launcher=1, worker=3)
    gangs_are(scene, namespace, 4)
    assert status_of(scene, file) == ("Running", None)

    end(scene.kubelet, next(pod for pod in pods if scene.role_of(pod) == "launcher"))
    soon(lambda: holds(scene.cluster.get(file), outcome))
    if not own_gangs:
        gangs_are(scene, namespace, 3)
    scene.kubelet.succeed(*scene.pods(file))
    scene.stopped(file)
    assert pod_reviews(gangkeeper) == reviews


def test_a_failed_job_leaves_no_group(scene):
    scene.nodes(3)
    file = pytorch_job(namespace=scene.namespace(), restart="Never", runPolicy={"cleanPodPolicy": "Running"})
    scene.kubelet.fail(scene.running(scene.cluster.create(file), master=1, worker=2)[-1])

    soon(lambda: holds(scene.cluster.get(file), "Failed"))
    scene.stopped(file)
    assert status_of(scene, file) == ("Finished", "Failed")


def test_an_elastic_job_starts_with_its_fewest_workers(scene):
    """`minReplicas` counts the Master."""
    scene.nodes(2)
    elastic = {"minReplicas": 3, "maxReplicas": 4, "rdzvBackend": "c10d"}
    job = scene.cluster.create(pytorch_job(4, namespace=scene.namespace(), elasticPolicy=elastic))
    scene.held(job, 5)

    scene.nodes(1)
    soon(lambda: scenarios.bound(scene, job) == 3)
    placed = [scene.role_of(pod) for pod in scene.pods(job) if is_bound(pod)]
    assert sorted(placed) == ["master", "worker", "worker"]


def test_a_job_runs_under_kueue(scene):
    scenarios.runs_under_kueue(scene, pytorch_job, master=1, worker=2)


def test_a_job_from_before_gangkeeper_is_left_alone(scene):
    replicas = ("spec", "pytorchReplicaSpecs", "Worker", "replicas")
    scenarios.is_left_alone_if_it_is_older(scene, pytorch_job, replicas, master=1, worker=2)
