"""What `status` and the Events say under Volcano's stock configuration, which does not preempt."""

from tests.e2e.asking import IMPATIENT, await_cause, await_event, await_next_second, read_status
from tests.e2e.manifests import GPU, job, pod_spec
from tests.e2e.operators import KUBERAY
from tests.e2e.projects import STOCK_VOLCANO
from tests.e2e.scene import soon
from tests.operator_manifests import ray_cluster, worker_group
from webhook.model import keys

PROJECTS = (STOCK_VOLCANO, KUBERAY)
VALUES = IMPATIENT


def test_scattered_free_gpus_are_a_full_cluster_until_their_holder_ends(scene):
    scene.nodes(3)
    theirs, ours = scene.namespace(), scene.namespace()
    holder = scene.cluster.create(job(theirs, "holder", 2, pod_spec({GPU: 5})))
    pods = scene.running(holder, main=2)
    waiter = scene.cluster.create(job(ours, "train", 2))

    report = await_cause(scene, waiter, "ClusterFull", "would take 1 of the 2 pods")
    assert f"have 14 free; the rest is held by job/holder in {theirs} (10)" in report["message"]
    event = await_event(scene, waiter, "ClusterFull")
    assert "would take 1 of the 2 pods" in event
    assert "holder" not in event
    assert "priority" not in report["fix"] + event
    [nodes] = read_status(scene, "-n", ours)["nodeTypes"]
    assert (nodes["total"], nodes["free"], nodes["freeAsWholeNodes"]) == ("24", "14", "8")

    scene.kubelet.succeed(*pods)
    scene.running(waiter, main=2)
    assert await_cause(scene, waiter, None)["holds"] == {GPU: "16"}


def test_a_failed_job_has_its_reason_and_exit_code(scene):
    scene.nodes(2)
    failing = scene.cluster.create(job(scene.namespace(), "train", 2, backoffLimit=0))
    first, _ = scene.running(failing, main=2)
    await_cause(scene, failing, None)
    scene.kubelet.fail(first)
    assert "exit code 1" in await_cause(scene, failing, "Failed", "BackoffLimitExceeded")["message"].split("; ")[-1]
    assert "ended with exit code 1. " in await_event(scene, failing, "Failed")


def test_a_gang_that_has_lost_a_node_is_broken(scene):
    scene.nodes(3)
    gang = scene.cluster.create(job(scene.namespace(), "train", 3, pod_spec(subdomain="train")))
    lost = scene.running(gang, main=3)[0]
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": lost["spec"]["nodeName"]}}
    scene.cluster.patch(node, {"spec": {"unschedulable": True}})
    scene.cluster.delete(lost)
    report = await_cause(scene, gang, "BrokenGang", f"it holds 16 {GPU}")
    assert "requeues it in" in report["fix"]
    assert "priority" not in report["fix"] + await_event(scene, gang, "BrokenGang")


def test_a_job_that_gangkeeper_stopped_runs_again_if_the_fix_is_followed(scene):
    scene.nodes(1)
    limited = scene.cluster.create(job(scene.namespace(), "train", 1, labels={keys.TIME_LIMIT: "3s"}))
    report = await_cause(scene, limited, "TimeLimit", "will not start again")
    assert report["runSeconds"] >= report["timeLimitSeconds"] == 3
    assert f"raise its label {keys.TIME_LIMIT}" in report["fix"]
    scene.cluster.patch(limited, {"metadata": {"labels": {keys.TIME_LIMIT: "1h"}}})
    scene.running(limited, main=1)


def test_a_ray_cluster_whose_gpu_workers_all_wait_is_waiting(scene, gangkeeper):
    scene.nodes(1)
    namespace = scene.namespace()
    holder = scene.cluster.create(job(namespace, "holder", 1))
    pods = scene.running(holder, main=1)
    head = {"spec": pod_spec({"cpu": "1"})}
    workers = worker_group(replicas=3, pod={"spec": pod_spec({GPU: 2})}, minReplicas=0, maxReplicas=3)
    ray = scene.cluster.create(ray_cluster(workers, namespace=namespace, pod=head, enableInTreeAutoscaling=True))
    scene.placed(ray, headgroup=1)

    assert await_cause(scene, ray, "ClusterFull")["state"] == "Pending"
    await_event(scene, ray, "ClusterFull")
    [queue] = read_status(scene, "-n", namespace)["queues"]
    assert (queue["running"], queue["waiting"]) == (1, 1)
    assert gangkeeper.usage("gangkeeper_accelerators_waiting", namespace=namespace) == 6

    scene.kubelet.succeed(*pods)
    scene.running(ray, headgroup=1, gpu=3)
    assert await_cause(scene, ray, None)["holds"][GPU] == "6"
    soon(lambda: gangkeeper.usage("gangkeeper_accelerators_held", namespace=namespace) == 6)


def test_a_large_job_is_told_that_small_ones_overtake_it(scene):
    scene.nodes(3)
    namespace = scene.namespace_with_queue(16)
    scene.running(scene.cluster.create(job(namespace, "first", 1, pod_spec({GPU: 1}))), main=1)
    large = scene.cluster.create(job(namespace, "large", 2))
    assert "overtaken" not in await_cause(scene, large, "QueueFull")["message"]
    await_next_second(scene, large)
    for name in ("second", "third"):
        scene.running(scene.cluster.create(job(namespace, name, 1, pod_spec({GPU: 1}))), main=1)
    report = await_cause(scene, large, "QueueFull", "2 smaller, newer workloads have overtaken it")
    assert "wait ahead" not in report["message"]
