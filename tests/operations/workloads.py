"""The workloads that these tests submit: each has two pods in one role, and a name of its own."""

from tests import manifests
from tests.cluster import unique
from webhook.model.kinds import POD
from webhook.model.tree import dig
from webhook.workloads.kinds.runtime import render


def job(namespace, **fields):
    return manifests.job(name=unique("job"), namespace=namespace, **fields)


def bare_pod(namespace):
    return manifests.bare_pod(name=unique("pod"), namespace=namespace)


def jobset(namespace, pod=None):
    return manifests.jobset(manifests.role("node", pod=pod), name=unique("set"), namespace=namespace)


def jax_jobset(namespace):
    """The JobSet that Trainer makes from a JAX runtime on TPU7x."""
    runtime = manifests.runtime(manifests.trainer_role(manifests.tpu7x()), policy={"jax": {}})
    roles = render(manifests.trainjob(numNodes=2), runtime, "")["spec"]["replicatedJobs"]
    return manifests.jobset(*roles, name=unique("set"), namespace=namespace)


def child_of(stored, attempt=0):
    return manifests.child_job(stored, "node", attempt=attempt)


def group_of(stored):
    """The PodGroup that a Job's pods, or a pod, will join."""
    template = dig(stored, "spec", "template") or stored
    return dig(template, "metadata", "annotations", "scheduling.k8s.io/group-name")


def pods_of(cluster, stored_job):
    """Both of a Job's unfinished pods, or an empty list until they exist."""
    metadata = stored_job["metadata"]
    pods = cluster.list(POD, metadata["namespace"], labels=f"batch.kubernetes.io/controller-uid={metadata['uid']}")
    pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] == "Pending"]
    return pods if len(pods) == 2 else []


def uid(stored):
    return stored["metadata"]["uid"]
