"""What a scheduler and a kubelet would do to a Job's pods."""

from tests.cluster import eventually, unique
from tests.waiting import await_pods
from webhook.model.tree import dig


def start_pod(admin, pod):
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    # Kubernetes deletes a missing node's pods 40 s after it first sees that name, so each pod gets a new one.
    binding = {"metadata": {"name": name}, "target": {"name": unique("node")}}
    admin.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/binding", json=binding)
    return admin.patch_status(pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})


def start_job(admin, job, count):
    pods = [start_pod(admin, pod) for pod in await_pods(admin, job, count)]
    eventually(lambda: dig(admin.get(job), "status", "ready") == count)
    return pods
