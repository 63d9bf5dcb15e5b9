"""How Kubeflow's v1 jobs, MPIJob, Ray and LeaderWorkerSet are divided into gangs, and what is refused."""

import pytest

from tests.core import admitted, check, codes, stored
from tests.manifests import GROUP_NAME, container, hived_config, job, namespace, owned_by, queue, template
from tests.operator_manifests import (
    KUBEFLOW,
    kubeflow_job,
    lws,
    mpi_job,
    pytorch_job,
    ray_cluster,
    ray_job,
    ray_service,
    ray_spec,
    worker_group,
)
from webhook.model import keys
from webhook.model.tree import dig, put

LATE_LAUNCHER = {"launcherCreationPolicy": "WaitForWorkersReady"}
EXCLUSIVE = {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}
AUTOSCALING = {"enableInTreeAutoscaling": True}
ONE_CPU = template(container({"cpu": "1"}))


def policy(**fields):
    return {"runPolicy": {"schedulingPolicy": fields}}


def members(obj):
    return [gang.counts for gang in admitted(obj).gangs]


@pytest.mark.parametrize(
    ("obj", "gangs"),
    [
        (kubeflow_job("TFJob", {"PS": None, "Chief": 1, "Worker": 0}), [{"chief": 1, "ps": 1}]),
        (pytorch_job(4, elasticPolicy={"minReplicas": 2, "maxReplicas": 8}), [{"master": 1, "worker": 1}]),
        (pytorch_job(4, elasticPolicy={"maxReplicas": 3}), [{"master": 1, "worker": 2}]),
        (pytorch_job(4, elasticPolicy={"minReplicas": 9}), [{"master": 1, "worker": 4}]),
        (pytorch_job(4, elasticPolicy={"minReplicas": 1}, **policy(minAvailable=4)), [{"master": 1, "worker": 3}]),
        (pytorch_job(4, **policy(minAvailable=0)), [{"master": 1, "worker": 1}]),
        (kubeflow_job("PaddleJob", {"Worker": 4}, elasticPolicy={"minReplicas": 2}), [{"worker": 4}]),
        (mpi_job(), [{"launcher": 1, "worker": 2}]),
        (mpi_job(**LATE_LAUNCHER, **policy(minAvailable=2)), [{"worker": 2}, {"launcher": 1}]),
        (kubeflow_job("MPIJob", {"Launcher": None}, **LATE_LAUNCHER), [{"launcher": 1}]),
        (kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": None}), [{"launcher": 1}]),
        (ray_cluster(worker_group(replicas=None)), [{"head": 1}]),
        (ray_cluster(worker_group(replicas=1, minReplicas=3)), [{"head": 1, "gpu-worker": 3}]),
        (ray_cluster(worker_group(replicas=9, maxReplicas=3, numOfHosts=2)), [{"head": 1, "gpu-worker": 6}]),
        (ray_cluster(worker_group(suspend=True), worker_group("cpu")), [{"head": 1, "cpu-worker": 2}]),
        (ray_cluster(worker_group(replicas=4, minReplicas=1), **AUTOSCALING), [{"head": 1, "gpu-worker": 1}]),
        (ray_cluster(worker_group(replicas=4), **AUTOSCALING), [{"head": 1}]),
        (ray_job(), [{"head": 1, "gpu-worker": 2}, {"submitter": 1}]),
        (ray_job(submissionMode="HTTPMode"), [{"head": 1, "gpu-worker": 2}]),
        (ray_job(clusterSelector={"ray.io/cluster": "shared"}), [{"submitter": 1}]),
        (ray_service(), [{"head": 1, "gpu-worker": 2}]),
        (lws(3, replicas=5), [{"worker": 3}]),
        (lws(3, leader=template()), [{"leader": 1, "worker": 2}]),
        (lws(None, leader=template()), [{"leader": 1}]),
        (lws(3, replicas=0), []),
        (lws(3, startupPolicy="LeaderReady"), [{"worker": 1}]),
        (lws(3, leader=template(), annotations=EXCLUSIVE), [{"leader": 1}]),
    ],
)
def test_a_gang_counts_the_pods_that_its_operator_is_sure_to_make_together(obj, gangs):
    assert members(obj) == gangs


@pytest.mark.parametrize(
    ("obj", "cpu"),
    [
        (ray_cluster(pod=ONE_CPU), "3"),
        (ray_cluster(pod=ONE_CPU, **AUTOSCALING), "1500m"),
        (ray_cluster(pod=ONE_CPU, autoscalerOptions={"resources": {"limits": {"cpu": "2"}}}, **AUTOSCALING), "3"),
        (ray_job(ray_spec(pod=ONE_CPU), submissionMode="SidecarMode"), "3500m"),
        (lws(4, ONE_CPU, startupPolicy="LeaderReady"), "4"),
    ],
)
def test_a_group_reserves_room_for_what_the_operator_adds_later(obj, cpu):
    assert admitted(obj).pod_groups[0]["spec"]["minResources"]["cpu"] == cpu


@pytest.mark.parametrize(
    ("obj", "errors", "warnings"),
    [
        (pytorch_job(**policy(minAvailable=4)), [], ["MinAvailableAboveAll"]),
        (pytorch_job(**policy(queue="missing")), ["QueueNotFound"], []),
        (pytorch_job(**policy(priorityClass="missing")), ["PriorityClassNotFound"], []),
        (kubeflow_job("TFJob", {"Worker": 1, "worker": 1}), ["InvalidField"], []),
        (kubeflow_job("MPIJob", {"Worker": 2}), ["InvalidReplicas"], ["GpusOutliveJob"]),
        (kubeflow_job("MPIJob-v1", {"Launcher": 2}), ["InvalidReplicas"], []),
        (mpi_job(None), ["InvalidReplicas"], []),
        (ray_cluster(labels={"volcano.sh/queue-name": "missing"}), ["QueueNotFound"], []),
        (ray_cluster(worker_group(), worker_group()), ["InvalidField"], []),
        (ray_cluster(worker_group(minReplicas=3, maxReplicas=2)), ["InvalidReplicas"], []),
        (ray_cluster(worker_group(numOfHosts=2), **AUTOSCALING), [], ["SliceMayStartInPart"]),
        (ray_cluster(worker_group(numOfHosts=2, minReplicas=2, maxReplicas=2), **AUTOSCALING), [], []),
        (lws(2, startupPolicy="LeaderReady"), [], ["LeadersStartAlone"]),
        (lws(1, startupPolicy="LeaderReady"), [], []),
    ],
)
def test_what_an_operator_would_never_run_is_refused(obj, errors, warnings):
    result = check(obj)
    assert (codes(result.errors), codes(result.warnings)) == (errors, warnings)


@pytest.mark.parametrize("form", [form for form in KUBEFLOW if form != "JAXJob"])
def test_the_order_of_a_jobs_roles_does_not_change_its_group(form):
    roles = {"Launcher" if form.startswith("MPI") else "Master": 1, "Worker": 2}
    first, second = (admitted(kubeflow_job(form, each)) for each in (roles, dict(reversed(roles.items()))))
    assert first.pod_groups == second.pod_groups != []


@pytest.mark.parametrize(
    ("obj", "size", "skips_leaders"),
    [(lws(1), None, False), (lws(3), 3, False), (lws(3, annotations=EXCLUSIVE), 2, True)],
)
def test_volcano_is_told_how_to_divide_a_leaderworkerset(obj, size, skips_leaders):
    replica = dig(admitted(obj).pod_groups[0], "spec", "subGroupPolicy", 0) or {}
    assert (replica.get("subGroupSize"), "labelSelector" in replica) == (size, skips_leaders)


@pytest.mark.parametrize("scheduler", ["coscheduling", "hived"])
def test_only_volcano_gangs_a_leaderworkerset(scheduler):
    result = admitted(lws(), namespace({keys.SCHEDULER: scheduler}), hived_config())
    assert (codes(result.warnings), result.obj["spec"]) == (["OwnScheduling"], lws()["spec"])


@pytest.mark.parametrize(
    ("path", "value"),
    [(("metadata", "annotations", GROUP_NAME), "train"), (("spec", "schedulerName"), "scheduler-plugins")],
)
def test_a_launcher_stays_where_the_operators_own_gang_scheduling_put_it(path, value):
    owner = stored(mpi_job())
    pod = put(owner["spec"]["mpiReplicaSpecs"]["Launcher"]["template"], path, value)
    launcher = owned_by(job(1, put(pod, ("spec", "restartPolicy"), "Never"), name="train-launcher"), owner)
    assert admitted(launcher, owner).obj == launcher


def test_a_launcher_cannot_leave_the_allowed_queues_for_another_scheduler():
    owner, guarded = stored(mpi_job()), namespace(annotations={keys.ALLOWED_QUEUES: "default"})
    launcher = owned_by(job(1, template(schedulerName="other")), owner)
    assert codes(check(launcher, owner, guarded).errors) == ["OwnSchedulingNotAllowed"]


@pytest.mark.parametrize("annotations", [None, {GROUP_NAME: "other"}])
def test_a_job_that_only_claims_to_be_a_launcher_is_put_in_the_owners_queue(annotations):
    owner = stored(mpi_job())
    pod = admitted(owned_by(job(1, template(annotations=annotations)), owner), owner).obj["spec"]["template"]
    assert pod["spec"]["schedulerName"] == "volcano"
    assert pod["metadata"] == owner["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["metadata"]


@pytest.mark.parametrize(("make", "expected"), [(ray_job, "default"), (ray_service, "research")])
def test_a_ray_jobs_cluster_follows_its_record_and_a_ray_services_is_decided_afresh(make, expected):
    owner, moved = stored(make()), namespace({keys.QUEUE: "research"})
    result = admitted(owned_by(ray_cluster(name="train-x7k2p"), owner), owner, moved, queue("research"))
    assert result.pod_groups[0]["spec"]["queue"] == expected
