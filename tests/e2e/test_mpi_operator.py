"""The v2beta1 MPIJob, run by the real MPI operator."""

from tests.e2e import operator_scenarios as scenarios
from tests.e2e.operator_scenarios import apply, apply_again, gangs_are, is_quiet, pod_reviews, replace_a_pod, status_of
from tests.e2e.operators import MPI_OPERATOR, kueue_for
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import holds, soon
from tests.operator_manifests import mpi_job

OPERATOR = MPI_OPERATOR
PROJECTS = (VOLCANO, OPERATOR, kueue_for("kubeflow.org/mpijob"))


def launcher_of(scene, job):
    (launcher,) = (pod for pod in scene.pods(job) if scene.role_of(pod) == "launcher")
    return launcher


def test_two_jobs_deadlock_only_without_gangkeeper(scene):
    scenarios.deadlocks_only_without_gangkeeper(scene, mpi_job, launcher=1, worker=2)


def test_a_job_runs_through_a_suspension_a_scaling_and_a_failed_launcher(scene, gangkeeper, tight_namespace):
    namespace, reviews = tight_namespace, pod_reviews(gangkeeper)
    file = mpi_job(namespace=namespace, restart="Never", runPolicy={"cleanPodPolicy": "Running"})
    stored = apply(scene, file)
    scene.running(file, launcher=1, worker=2)
    gangs_are(scene, namespace, 3)
    assert apply_again(scene, file)["spec"] == stored["spec"]

    scene.cluster.patch(file, {"spec": {"runPolicy": {"suspend": True}}})
    scene.stopped(file)
    assert status_of(scene, file) == ("Pending", "Suspended")
    scene.cluster.patch(file, {"spec": {"runPolicy": {"suspend": False}}})
    scene.running(file, launcher=1, worker=2)

    scene.cluster.patch(file, {"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 3}}}})
    gangs_are(scene, namespace, 4)
    replace_a_pod(scene, file, scene.cluster.delete, launcher=1, worker=3)
    scene.kubelet.fail(launcher_of(scene, file))
    scene.running(file, launcher=1, worker=3)
    is_quiet(scene, gangkeeper, namespace)
    assert status_of(scene, file) == ("Running", None)

    scene.kubelet.succeed(launcher_of(scene, file))
    soon(lambda: holds(scene.cluster.get(file), "Succeeded"))
    scene.stopped(file)
    assert pod_reviews(gangkeeper) == reviews


def test_a_launcher_that_waits_for_its_workers_is_a_later_gang(scene):
    scene.nodes(1)
    namespace = scene.namespace()
    job = scene.cluster.create(mpi_job(namespace=namespace, launcherCreationPolicy="WaitForWorkersReady"))
    soon(lambda: len(scene.pods(job)) == 2)
    gangs_are(scene, namespace, 2)
    scene.another_round("volcano")
    assert not scenarios.bound(scene, job)

    scene.nodes(2)
    scene.running(job, launcher=1, worker=2)
    gangs_are(scene, namespace, 2, 1)
    scene.kubelet.succeed(launcher_of(scene, job))
    soon(lambda: holds(scene.cluster.get(job), "Succeeded"))
    gangs_are(scene, namespace, 2)  # By default, the operator leaves the workers running.


def test_a_job_runs_under_kueue(scene):
    scenarios.runs_under_kueue(scene, mpi_job, launcher=1, worker=2)


def test_a_job_from_before_gangkeeper_is_left_alone(scene):
    replicas = ("spec", "mpiReplicaSpecs", "Worker", "replicas")
    scenarios.is_left_alone_if_it_is_older(scene, mpi_job, replicas, launcher=1, worker=2)
