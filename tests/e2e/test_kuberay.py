"""RayCluster, RayJob and RayService, run by the real KubeRay."""

from functools import partial

from tests.e2e import operator_scenarios as scenarios
from tests.e2e.operator_scenarios import (
    apply,
    apply_again,
    gangs_are,
    is_quiet,
    pod_reviews,
    replace_a_pod,
    status_of,
    uids,
)
from tests.e2e.operators import KUBERAY, kueue_for
from tests.e2e.projects import VOLCANO
from tests.e2e.ray_dashboard import APPLICATION
from tests.e2e.scene import soon
from tests.manifests import container, template
from tests.operator_manifests import ray_cluster, ray_job, ray_service, ray_spec, worker_group
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.model.tree import dig, put
from webhook.workloads.kinds import ray

OPERATOR = KUBERAY
PROJECTS = (VOLCANO, OPERATOR, kueue_for("ray.io/raycluster", "ray.io/rayjob"))
RECREATE = {"type": "Recreate"}  # KubeRay then replaces every pod as soon as a template changes.
SERVE = f"applications: [{{name: {APPLICATION}, import_path: model.app}}]"


def cluster_of(scene, owner, *path, other_than=None):
    def named():
        name = dig(scene.cluster.get(owner), "status", *path, "rayClusterName")
        return name and (cluster := Ref(ray.CLUSTER, name, owner["metadata"]["namespace"])) != other_than and cluster

    return soon(named)


def test_two_clusters_deadlock_only_without_gangkeeper(scene):
    scenarios.deadlocks_only_without_gangkeeper(scene, ray_cluster, headgroup=1, gpu=2)


def test_a_cluster_runs_through_a_suspension_a_scaling_and_a_failed_pod(scene, gangkeeper, tight_namespace, own_gangs):
    namespace, reviews = tight_namespace, pod_reviews(gangkeeper)
    file = ray_cluster(namespace=namespace, upgradeStrategy=RECREATE)
    stored = apply(scene, file)
    pods = scene.running(file, headgroup=1, gpu=2)
    gangs_are(scene, namespace, 3)
    assert apply_again(scene, file)["spec"] == stored["spec"]
    is_quiet(scene, gangkeeper, namespace)
    assert uids(scene.pods(file)) == uids(pods)

    scene.suspend(file)
    soon(lambda: not scene.pods(file))
    if not own_gangs:  # KubeRay keeps its own group.
        scene.no_groups(namespace)
    soon(lambda: dig(scene.cluster.get(file), "status", "state") == "suspended")
    scene.suspend(file, False)
    scene.running(file, headgroup=1, gpu=2)

    apply(scene, put(file, ("spec", "workerGroupSpecs", 0, "replicas"), 3))
    gangs_are(scene, namespace, 4)
    replace_a_pod(scene, file, scene.kubelet.fail, headgroup=1, gpu=3)
    assert status_of(scene, file) == ("Running", None)
    assert pod_reviews(gangkeeper) == reviews


def test_an_added_worker_group_joins_the_gang(scene):
    scene.nodes(4)
    namespace = scene.namespace()
    pods = scene.running(apply(scene, ray_cluster(namespace=namespace)), headgroup=1, gpu=2)

    file = ray_cluster(worker_group("added", 1), worker_group(), namespace=namespace)
    stored = apply(scene, file)
    assert uids(scene.running(file, headgroup=1, gpu=2, added=1)) > uids(pods)
    gangs_are(scene, namespace, 4)
    assert apply_again(scene, file)["spec"] == stored["spec"]

    scene.running(apply(scene, ray_cluster(namespace=namespace)), headgroup=1, gpu=2, added=1)
    gangs_are(scene, namespace, 3)  # KubeRay leaves the pods of a removed group running.


def test_a_job_gets_a_new_cluster_when_it_resumes_and_then_ends(scene, programs, tight_namespace, own_gangs):
    namespace = tight_namespace
    file = ray_job(namespace=namespace, shutdownAfterJobFinishes=True)
    first, submitter = cluster_of(scene, apply(scene, file)), Ref(kinds.JOB, "train", namespace)
    scene.running(first, headgroup=1, gpu=2)
    scene.running(submitter, main=1)
    gangs_are(scene, namespace, *((3,) if own_gangs else (3, 1)))
    assert record_of(apply_again(scene, file))
    assert status_of(scene, file) == ("Running", None)

    scene.suspend(file)
    soon(lambda: dig(scene.cluster.get(file), "status", "jobDeploymentStatus") == "Suspended")
    if not own_gangs:  # KubeRay keeps its own group.
        scene.no_groups(namespace)
    scene.suspend(file, False)
    second = cluster_of(scene, file, other_than=first)
    scene.running(second, headgroup=1, gpu=2)
    (pod,) = scene.running(submitter, main=1)
    replace_a_pod(scene, second, scene.kubelet.fail, headgroup=1, gpu=2)

    programs.ray_dashboard.job_statuses[scene.cluster.get(file)["status"]["jobId"]] = "SUCCEEDED"
    scene.kubelet.succeed(pod)
    soon(lambda: not scene.pods(second))
    if not own_gangs:
        scene.no_groups(namespace)
    assert status_of(scene, file) == ("Finished", None)


def test_a_service_has_a_group_for_each_cluster_during_an_upgrade(scene, tight_namespace):
    namespace = tight_namespace
    make = partial(ray_service, namespace=namespace, serveConfigV2=SERVE, rayClusterDeletionDelaySeconds=1)
    file = make(ray_spec(worker_group(replicas=1)))
    old = cluster_of(scene, apply(scene, file), "activeServiceStatus")
    pods = scene.running(old, headgroup=1, gpu=1)
    assert record_of(apply_again(scene, file))

    small = template(container({"cpu": "1"}))
    apply(scene, make(ray_spec(worker_group(replicas=1), worker_group("added", 1, small))))  # This is done in place.
    assert uids(scene.running(old, headgroup=1, gpu=1, added=1)) > uids(pods)
    gangs_are(scene, namespace, 3)

    with scene.kubelet.pulling_images():
        apply(scene, make(ray_spec(worker_group(replicas=1), rayVersion="2.50.0")))
        gangs_are(scene, namespace, 3, 2)
    scene.running(cluster_of(scene, file, "activeServiceStatus", other_than=old), headgroup=1, gpu=1)
    gangs_are(scene, namespace, 2)
    assert status_of(scene, file) == ("Running", None)


def test_the_job_that_cleans_up_redis_does_not_wait_for_the_cluster(scene):
    scene.nodes(3)
    namespace = scene.namespace()
    cluster = scene.cluster.create(ray_cluster(namespace=namespace, gcsFaultToleranceOptions={"redisAddress": "redis"}))
    scene.running(cluster, headgroup=1, gpu=2)

    scene.cluster.delete(cluster)
    (job,) = soon(lambda: scene.cluster.list(kinds.JOB, namespace))
    selector = {"labels": f"job-name={job['metadata']['name']}", "fields": "status.phase=Running"}
    scene.kubelet.succeed(*soon(lambda: scene.cluster.list(kinds.POD, namespace, **selector)))
    soon(lambda: not scene.cluster.find(cluster))


def test_a_cluster_runs_under_kueue(scene):
    scenarios.runs_under_kueue(scene, ray_cluster, headgroup=1, gpu=2)


def test_a_job_and_its_submitter_run_in_the_queue_that_kueue_admits_them_to(scene):
    scene.nodes(3)
    namespace = scene.namespace()
    queue, labels = scenarios.kueue_queue(scene, namespace)
    job = scene.cluster.create(ray_job(namespace=namespace, labels=labels, shutdownAfterJobFinishes=True))

    scene.running(Ref(kinds.JOB, "train", namespace), main=1)  # Until Kueue admits it, its cluster's name can change.
    scene.running(cluster_of(scene, job), headgroup=1, gpu=2)
    specs = [group["spec"] for group in scene.groups(namespace)]
    assert [(spec["queue"], spec.get("minResources")) for spec in specs] == [(queue, None)] * 2


def test_a_cluster_from_before_gangkeeper_is_not_rolled(scene):
    make, replicas = partial(ray_cluster, upgradeStrategy=RECREATE), ("spec", "workerGroupSpecs", 0, "replicas")
    scenarios.is_left_alone_if_it_is_older(scene, make, replicas, headgroup=1, gpu=2)
