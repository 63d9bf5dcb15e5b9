"""How many pods a job needs to start, and whose quota it waits for. Every program has its stock configuration."""

from functools import partial

import pytest

from tests.e2e.manifests import GPU, job
from tests.e2e.operator_scenarios import kueue_queue
from tests.e2e.operators import KUBERAY, TRAINING_OPERATOR
from tests.e2e.programs import NOT_KUEUES
from tests.e2e.projects import STOCK_KUEUE, STOCK_VOLCANO
from tests.e2e.scene import holds, soon
from tests.manifests import container, template
from tests.operator_manifests import kubeflow_job, pytorch_job, ray_cluster, ray_job, ray_spec, worker_group
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.workloads.kinds import ray

PROJECTS = (STOCK_VOLCANO, TRAINING_OPERATOR, KUBERAY, STOCK_KUEUE)

POOL = {"example.com/pool": "gpu"}
SMALL = template(container({"cpu": "1"}))


def test_a_sweep_that_is_larger_than_its_queue_runs_in_waves(scene):
    scene.nodes(4)
    namespace = scene.namespace_with_queue(16)
    assert "QueueTooSmall" in scene.cluster.refusal_of(job(namespace, "gang", 3))

    sweep = scene.cluster.create(job(namespace, "sweep", 3, completions=5))

    def running(count):
        pods = scene.cluster.list(kinds.POD, namespace, fields="status.phase=Running")
        return len(pods) == count and pods

    for wave in (2, 2, 1):
        scene.kubelet.succeed(*soon(partial(running, wave)))
    scene.completed(sweep)


class TestAnElasticPyTorchJob:
    """At first one node too few matches. The others are there so that the group's reservation is no obstacle."""

    @pytest.mark.parametrize(
        ("flag", "least", "pods"), [("--nnodes=4", 1, 4), ("--nnodes=3:4", 1, 3), ("--nproc-per-node=8", 2, 2)]
    )
    def test_starts_with_as_many_pods_as_torchrun_waits_for(self, scene, flag, least, pods):
        scene.nodes(1)
        scene.nodes(pods - 1, labels=POOL)
        pod = template(container({GPU: "8"}, command=["torchrun", flag, "train.py"]), nodeSelector=POOL)
        elastic = {"minReplicas": least, "maxReplicas": 4, "rdzvBackend": "c10d"}
        workload = scene.cluster.create(pytorch_job(3, pod, namespace=scene.namespace(), elasticPolicy=elastic))
        scene.held(workload, 4)

        scene.nodes(1, labels=POOL)

        scene.placed(workload, master=1, worker=pods - 1)


class TestRay:
    def test_optional_cpu_workers_do_not_make_up_for_a_missing_gpu_worker(self, scene):
        scene.nodes(1)
        scene.nodes(1, labels=POOL)
        fixed = worker_group("gpu", 2, template(nodeSelector=POOL), minReplicas=2, maxReplicas=2)
        optional = worker_group("cpu", 2, SMALL, minReplicas=0, maxReplicas=4)
        cluster = ray_cluster(fixed, optional, pod=SMALL, namespace=scene.namespace(), enableInTreeAutoscaling=True)
        scene.held(scene.cluster.create(cluster), 5)

        scene.nodes(1, labels=POOL)

        scene.running(cluster, headgroup=1, gpu=2, cpu=2)

    def test_workers_with_no_minimum_start_when_ganging_is_off(self, scene):
        scene.nodes(3)
        workers, never = worker_group(minReplicas=0, maxReplicas=4), {keys.GANG: "never"}
        cluster = ray_cluster(workers, namespace=scene.namespace(), labels=never, enableInTreeAutoscaling=True)

        scene.running(scene.cluster.create(cluster), headgroup=1, gpu=2)

    def test_a_job_does_not_take_its_gpus_until_there_is_room_for_its_submitter(self, scene):
        """The queue has 4 CPUs. Another job has 1 of them, and the cluster alone would take the other 3."""
        scene.nodes(3)
        namespace = scene.namespace_with_queue(16, cpu=4)
        other = scene.cluster.create(job(namespace, "other", 1, SMALL["spec"]))
        (blocker,) = scene.running(other, main=1)
        workers = worker_group(pod=template(container({GPU: "8", "cpu": "1"})))
        cluster = cluster_of(scene, scene.cluster.create(ray_job(ray_spec(workers, pod=SMALL), namespace=namespace)))
        scene.held(cluster, 3)

        scene.kubelet.succeed(blocker)

        scene.running(cluster, headgroup=1, gpu=2)
        scene.running(Ref(kinds.JOB, "train", namespace), main=1)
        soon(lambda: reserved_cpus(scene, namespace) == {3: "3", 1: "500m"})  # The submitter is not counted twice.


class TestKueuesOwnListOfKinds:
    def test_a_pytorchjob_is_told_that_kueue_ignores_it_and_stays_out_of_the_mirror(self, scene):
        scene.nodes(6)
        namespace = scene.namespace_with_queue(24)
        _, labels = kueue_queue(scene, namespace)
        jobs = [pytorch_job(name=name, namespace=namespace, labels=labels) for name in ("first", "second")]

        scene.cluster.create(jobs[0])

        assert ["KueueIgnoresKind" in warning for warning in scene.cluster.warnings] == [True]
        scene.running(jobs[0], master=1, worker=2)
        assert not scene.kueue_workloads(namespace)
        scene.held(scene.cluster.create(jobs[1]), 3)
        specs = [group["spec"] for group in scene.groups(namespace)]
        assert [(spec["queue"], spec["minResources"]) for spec in specs] == [(namespace, {GPU: "24"})] * 2

    @pytest.mark.parametrize("ignored", ["version", "namespace"])
    def test_kueue_also_ignores_a_v1_mpijob_and_a_namespace_that_it_does_not_select(self, scene, ignored):
        scene.nodes(3, {GPU: 8, "ephemeral-storage": "1Ti"})
        namespace = scene.namespace()
        _, labels = kueue_queue(scene, namespace)
        roles = {"launcher": 1, "worker": 2} if ignored == "version" else {"main": 3}
        file = kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": 2}, namespace=namespace, labels=labels)
        if ignored == "namespace":
            scene.cluster.patch(Ref(kinds.NAMESPACE, namespace), {"metadata": {"labels": {NOT_KUEUES: "true"}}})
            file = job(namespace, "train", 3, labels=labels)
        soon(lambda: scene.cluster.dry_run(file) and "KueueIgnoresKind" in " ".join(scene.cluster.warnings))

        scene.running(scene.cluster.create(file), **roles)

        assert not scene.kueue_workloads(namespace)
        assert [group["spec"]["queue"] for group in scene.groups(namespace)] == ["default"]

    def test_a_raycluster_is_kueues(self, scene):
        scene.nodes(3)
        namespace = scene.namespace()
        queue, labels = kueue_queue(scene, namespace)

        cluster = scene.cluster.create(ray_cluster(namespace=namespace, labels=labels))

        assert "KueueIgnoresKind" not in " ".join(scene.cluster.warnings)
        scene.running(cluster, headgroup=1, gpu=2)
        assert holds(scene.kueue_workloads(namespace)["train"], "Admitted")
        assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [queue]


def cluster_of(scene, owner):
    name = soon(lambda: dig(scene.cluster.get(owner), "status", "rayClusterName"))
    return Ref(ray.CLUSTER, name, owner["metadata"]["namespace"])


def reserved_cpus(scene, namespace):
    """By each group's minimum."""
    return {group["spec"]["minMember"]: dig(group, "spec", "minResources", "cpu") for group in scene.groups(namespace)}
