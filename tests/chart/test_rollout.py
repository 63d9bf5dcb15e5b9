from tests.chart.helm import one, render
from tests.cluster import eventually
from webhook.model import kinds
from webhook.model.tree import annotations_of, condition, put

NODES = 2


def test_a_rollout_under_host_network_ends_with_no_spare_node(cluster):
    """The real Deployment controller runs. The test starts a pod only if a node has the webhook's port free."""
    namespace = cluster.namespace()
    manifests = render(
        {
            "hostNetwork": True,
            "webhook": {"port": 9443},
            "replicas": NODES,
            "priorityClassName": "system-cluster-critical",
        },
        namespace=namespace,
    )
    cluster.create(one(manifests, "ServiceAccount"))
    deployment = one(manifests, "Deployment")

    def all_pods_run(revision):
        pods = cluster.list(kinds.POD, namespace)
        running = [pod for pod in pods if condition(pod, "Ready")]
        waiting = [pod for pod in pods if pod not in running]
        if revision == "new" and not running:
            raise RuntimeError("the rollout left no replica to answer")
        if waiting and len(running) < NODES:
            cluster.patch_status(waiting[0], {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
        return [annotations_of(pod)["revision"] for pod in running] == [revision] * NODES

    for revision in ("old", "new"):
        cluster.apply(put(deployment, ("spec", "template", "metadata", "annotations", "revision"), revision))
        eventually(lambda revision=revision: all_pods_run(revision))
