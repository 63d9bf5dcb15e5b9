"""Ray and LeaderWorkerSet on KAI, where KAI's own rules decide how many pods are enough."""

from tests.cluster import unique
from tests.e2e.kai import KAI, NAME
from tests.e2e.operators import KUBERAY, LWS
from tests.e2e.scene import is_bound, soon
from tests.kai import kai_queue
from tests.operator_manifests import lws, ray_cluster, worker_group
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import annotations_of, labels_of

PROJECTS = (KAI, KUBERAY, LWS)
STALE_SINCE = "kai.scheduler/stale-podgroup-timestamp"


def test_a_worker_group_starts_at_its_min_replicas_with_no_autoscaler(scene):
    scene.nodes(2)
    workers = worker_group(replicas=4, minReplicas=2, maxReplicas=4)
    cluster = scene.cluster.create(ray_cluster(workers, namespace=scene.namespace("kai")))
    scene.held(cluster, 3)

    scene.nodes(1)

    scene.placed(cluster, headgroup=1, gpu=2)


def test_workers_with_no_minimum_start_when_ganging_is_off(scene):
    scene.nodes(3)
    workers, never = worker_group(minReplicas=0, maxReplicas=4), {keys.GANG: "never"}
    cluster = ray_cluster(workers, namespace=scene.namespace("kai"), labels=never, enableInTreeAutoscaling=True)

    scene.running(scene.cluster.create(cluster), headgroup=1, gpu=2)


def test_kai_evicts_a_broken_ray_cluster_but_not_one_that_shrinks_while_gangkeeper_is_down(scene, gangkeeper):
    """The first cluster has KAI's own minute. The second asks for one second, so KAI would have evicted it first."""
    scene.nodes(6)
    broken, shrunk = (ray_cluster(name=name, namespace=scene.namespace("kai")) for name in ("broken", "shrunk"))
    shrunk["metadata"]["annotations"] = {"kai.scheduler/staleness-grace-period": "1s"}
    pods, _ = (scene.running(scene.cluster.create(cluster), headgroup=1, gpu=2) for cluster in (broken, shrunk))

    def find_group(cluster):
        return scene.groups(cluster["metadata"]["namespace"])[0]

    def list_placed(cluster):
        return {pod["metadata"]["uid"] for pod in scene.pods(cluster) if is_bound(pod)}

    soon(lambda: all(find_group(cluster)["spec"].get("stalenessGracePeriod") == "-1s" for cluster in (broken, shrunk)))
    for node in scene.cluster.list(kinds.NODE):
        scene.cluster.patch(node, {"spec": {"unschedulable": True}})
    scene.cluster.delete(next(pod for pod in pods if scene.role_of(pod) == "gpu"))
    soon(lambda: "stalenessGracePeriod" not in find_group(broken)["spec"])
    before = list_placed(shrunk)
    gangkeeper.replica.stop()
    try:
        scene.cluster.patch(shrunk, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}], "json")
        soon(lambda: STALE_SINCE in annotations_of(find_group(shrunk)))
        soon(lambda: not list_placed(broken), timeout=150, interval=1)
        assert len(list_placed(shrunk) & before) == 2
    finally:
        gangkeeper.replica.start()

    scene.nodes(3)
    scene.running(broken, headgroup=1, gpu=2)
    soon(lambda: find_group(broken)["spec"].get("stalenessGracePeriod") == "-1s", timeout=90)


def test_the_pod_grouper_gangs_each_replica_of_a_leaderworkerset_in_the_namespaces_queue(scene):
    scene.nodes(5)
    queue = scene.provide(kai_queue(unique("team"), gpu={"limit": 48}))["metadata"]["name"]
    namespace = scene.namespace("kai", queue=queue)
    scene.cluster.patch(Ref(kinds.NAMESPACE, namespace), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: queue}}})
    soon(lambda: "QueueNotAllowed" in scene.cluster.refusal_of(lws(namespace=namespace, labels={keys.QUEUE: "other"})))
    assert "QueueTooSmall" in scene.cluster.refusal_of(lws(7, namespace=namespace))

    service = scene.cluster.create(lws(3, namespace=namespace, replicas=2))

    assert not scene.cluster.warnings
    soon(lambda: len(scene.pods(service)) == 6)
    scene.placed(service, main=3)
    scene.another_round(NAME)
    placed = [labels_of(pod)["leaderworkerset.sigs.k8s.io/group-index"] for pod in scene.pods(service) if is_bound(pod)]
    assert placed in (["0"] * 3, ["1"] * 3)
    groups = scene.groups(namespace)
    assert [(group["spec"]["queue"], keys.POD_GROUP in labels_of(group)) for group in groups] == [(queue, False)] * 2
    scene.nodes(1)
    scene.running(service, main=6)
