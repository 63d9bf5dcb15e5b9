"""What `status` and the Events say where Kueue has the only queues, beside Kubernetes' own scheduler."""

import shlex

import pytest

from tests.cluster import unique
from tests.e2e.asking import IMPATIENT, await_cause, await_event, await_next_second, print_status, read_status
from tests.e2e.manifests import GPU, KUEUE_QUEUE, job, manifest, pod_spec, resource_group
from tests.e2e.operators import KUBERAY
from tests.e2e.projects import DEFAULT_SCHEDULER, KUEUE
from tests.e2e.scene import soon
from tests.operator_manifests import ray_cluster
from webhook.model import keys, kinds
from webhook.policy.time_limit import KUEUE_TIME_LIMIT

PROJECTS = (DEFAULT_SCHEDULER, KUBERAY, KUEUE)  # This Kueue is not set up for Ray.
VALUES = IMPATIENT
QUEUED = {KUEUE_QUEUE: "research"}


@pytest.fixture
def namespace(scene):
    """Its LocalQueue has 8 GPUs of its own, and may borrow 8."""
    name, flavor = scene.namespace("none"), unique("flavor")
    scene.provide(manifest(kinds.FLAVOR, flavor))
    for queue in (name, f"{name}-lender"):
        spec = {"namespaceSelector": {}, "cohortName": name, "resourceGroups": [resource_group({flavor: {GPU: 8}})]}
        scene.provide(manifest(kinds.CLUSTER_QUEUE, queue, spec=spec))
    scene.local_queue(name, name, "research")
    return name


def test_the_queues_are_kueues(scene, namespace, gangkeeper):
    scene.nodes(4)
    scene.running(scene.cluster.create(job(namespace, "first", 2, pod_spec({GPU: 5}), labels=QUEUED)), main=2)
    large = scene.cluster.create(job(namespace, "large", 2, labels=QUEUED))
    await_next_second(scene, large)
    for name, labels in (("small", QUEUED), ("unqueued", None)):
        scene.running(scene.cluster.create(job(namespace, name, 1, pod_spec({GPU: 2}), labels=labels)), main=1)
    report = await_cause(scene, large, "Kueue", "held by job/first, job/small; 1 smaller, newer workload has overtaken")
    assert report["queue"] == "research"
    assert "job/first" not in await_event(scene, large, "Kueue")

    def summarized():
        seen = read_status(scene, "-n", namespace)
        [queue] = seen["queues"]
        assert [queue[field].get(GPU) for field in ("share", "limit", "inUse", "borrowed")] == ["8", "16", "12", "4"]
        assert (queue["clusterQueue"], queue["running"], queue["waiting"]) == (namespace, 2, 1)
        return seen

    assert soon(summarized)["outsideQueues"] == {GPU: "2"}
    for name in ("research", namespace):
        listed = read_status(scene, "-A", "--queue", name)["workloads"]
        assert [each["name"] for each in listed] == ["first", "small", "large"]
    assert f"{namespace} (research)" in print_status(scene, "-n", namespace)
    labels = {"namespace": namespace, "queue": "research", "resource": GPU}
    assert gangkeeper.usage("gangkeeper_accelerators_held", **labels) == 12
    assert gangkeeper.usage("gangkeeper_accelerators_waiting", **labels) == 16


def test_an_admitted_job_can_still_find_the_nodes_full(scene, namespace):
    scene.nodes(1)
    scene.running(scene.cluster.create(job(namespace, "holder", 1, pod_spec({GPU: 1}))), main=1)
    admitted = scene.cluster.create(job(namespace, "train", 1, labels=QUEUED))
    await_cause(scene, admitted, "ClusterFull", "has 7 free")
    await_event(scene, admitted, "ClusterFull")


def test_a_job_that_kueue_stopped_is_admitted_again_if_the_fix_is_followed(scene, namespace):
    scene.nodes(1)
    limited = scene.cluster.create(job(namespace, "train", 1, labels=QUEUED | {keys.TIME_LIMIT: "5s"}))
    report = await_cause(scene, limited, "TimeLimit", "time limit of 5s, and it will not start again")
    assert report["timeLimitSeconds"] == 5
    assert "quota" not in report["fix"] + await_event(scene, limited, "TimeLimit")
    soon(lambda: not scene.pods(limited))
    assert KUEUE_TIME_LIMIT in report["fix"]
    scene.cluster.patch(limited, {"metadata": {"labels": {KUEUE_TIME_LIMIT: "3600"}}})
    soon(lambda: scene.kueue_workloads(namespace)["train"]["spec"]["maximumExecutionTimeSeconds"] == 3600)
    scene.cluster.control_plane.kubectl(*shlex.split(report["fix"].partition("run: kubectl ")[2]))
    scene.running(limited, main=1)
    assert await_cause(scene, limited, None)["timeLimitSeconds"] == 3600


def test_a_kind_that_kueue_ignores_is_not_said_to_wait_for_it(scene, namespace):
    ignored = scene.cluster.create(ray_cluster(namespace=namespace, labels=QUEUED, suspend=True))
    assert await_cause(scene, ignored, "Suspended")["queue"] is None
