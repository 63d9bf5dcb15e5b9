"""A stand-in for the kubelet of every node. No container runs: a bound pod is Running until a test ends it."""

import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from tests.cluster import Refused, eventually
from tests.e2e.watch import watching
from webhook.model import kinds
from webhook.model.tree import condition

# These nodes send no heartbeat, so the controller manager must be told not to expect one.
MANAGER_FLAGS = ("--node-monitor-grace-period=24h",)
_ROOM = {"cpu": "224", "memory": "2Ti", "pods": "110"}


class Kubelet(ExitStack):
    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.dead_nodes, self.missing_images = set(), set()  # A pod on a dead node never starts or ends.
        self._started = {}
        self._pulled = threading.Event()
        self._pulled.set()

    def __enter__(self):
        self.enter_context(watching(self.cluster.control_plane, kinds.POD, self._sync))
        return self

    def add_node(self, name, resources, labels=None):
        capacity = _ROOM | {resource: str(amount) for resource, amount in resources.items()}
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now(), "lastTransitionTime": _now()}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        status = {"capacity": capacity, "allocatable": capacity, "conditions": [ready]}
        node = self.cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
        eventually(lambda: not self.cluster.get(node)["spec"].get("taints"))  # A new node is tainted as not ready.
        return node

    @contextmanager
    def pulling_images(self):
        """No bound pod starts until the block ends."""
        self._pulled.clear()
        try:
            yield
        finally:
            self._pulled.set()

    def started(self, namespace):
        """Every pod that was ever bound there, in order."""
        return [pod for pod in list(self._started.values()) if pod["metadata"]["namespace"] == namespace]

    def succeed(self, *pods):
        for pod in pods:
            self.cluster.patch_status(pod, _ended(pod, 0))

    def fail(self, pod, container=None):
        """With a `container`, only that one exits with an error."""
        status = _ended(pod, 1)
        for each in status["containerStatuses"]:
            if container not in (None, each["name"]):
                each["state"] = {"terminated": {"exitCode": 0}}
        self.cluster.patch_status(pod, status)

    def kill(self, pod):
        """The pod fails as if by SIGKILL, which operators take to be worth another try."""
        self.cluster.patch_status(pod, _ended(pod, 137))

    def _sync(self, client, event, pod):
        if event == "DELETED" or pod["spec"].get("nodeName") in (None, *self.dead_nodes):
            return
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        unchanged = {"resourceVersion": metadata["resourceVersion"]}
        with _unless_changed():
            if metadata.get("deletionTimestamp"):
                if phase in ("Pending", "Running"):
                    client.patch(pod, {"metadata": unchanged, "status": _ended(pod, 143)}, subresource="status")
                elif metadata.get("deletionGracePeriodSeconds"):
                    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
                    client.request("DELETE", path, json={"gracePeriodSeconds": 0, "preconditions": unchanged})
            elif phase == "Pending" and pod["spec"]["containers"][0]["image"] in self.missing_images:
                statuses = _containers(pod, {"waiting": {"reason": "ImagePullBackOff"}}, ready=False)
                client.patch(
                    pod, {"metadata": unchanged, "status": {"containerStatuses": statuses}}, subresource="status"
                )
            elif phase == "Pending":
                self._pulled.wait()
                self._started.setdefault(metadata["uid"], pod)
                client.patch(pod, {"metadata": unchanged, "status": _running(pod)}, "strategic", subresource="status")


@contextmanager
def _unless_changed():
    """The watch will bring that change next."""
    try:
        yield
    except Refused as refusal:
        if refusal.status not in (404, 409):
            raise


def _running(pod):
    conditions = [{"type": "Ready", "status": "True"}]
    statuses = _containers(pod, {"running": {"startedAt": _now()}}, ready=True)
    return {"phase": "Running", "startTime": _now(), "conditions": conditions, "containerStatuses": statuses}


def _ended(pod, exit_code):
    conditions = [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "False"}]
    conditions += filter(None, [condition(pod, "DisruptionTarget")])
    statuses = _containers(pod, {"terminated": {"exitCode": exit_code, "finishedAt": _now()}}, ready=False)
    return {"phase": "Failed" if exit_code else "Succeeded", "conditions": conditions, "containerStatuses": statuses}


def _containers(pod, state, ready):
    return [
        {"name": each["name"], "image": each["image"], "imageID": "", "restartCount": 0, "ready": ready, "state": state}
        for each in pod["spec"]["containers"]
    ]


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
