"""The workloads that these tests submit, and the part of JobSet's controller that they need."""

from copy import deepcopy

from tests.cluster import unique
from webhook.model.kinds import POD
from webhook.model.tree import dig

GPU = {"nvidia.com/gpu": "8"}
TPU = {"google.com/tpu": "4"}


def pod_spec(limits=GPU, env=()):
    container = {"name": "node", "image": "trainer", "resources": {"limits": limits}, "env": list(env)}
    selector = {"cloud.google.com/gke-tpu-accelerator": "tpu7x"} if limits == TPU else {}
    return {"restartPolicy": "Never", "nodeSelector": selector, "containers": [container]}


def job_spec(pod=None):
    return {"completionMode": "Indexed", "parallelism": 2, "completions": 2, "template": {"spec": pod or pod_spec()}}


def job(namespace, *, labels=None, **spec):
    metadata = {"name": unique("job"), "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job_spec() | spec}


def bare_pod(namespace):
    metadata = {"name": unique("pod"), "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()}


def jobset(namespace, pod=None, labels=None):
    role = {"name": "node", "replicas": 1, "template": {"metadata": {"labels": labels or {}}, "spec": job_spec(pod)}}
    metadata = {"name": unique("set"), "namespace": namespace}
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": metadata,
        "spec": {"replicatedJobs": [role]},
    }


def jax_jobset(namespace):
    """As Trainer renders a JAX runtime on TPU7x."""
    index = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
    env = [
        {"name": "JAX_NUM_PROCESSES", "value": "2"},
        {"name": "JAX_PROCESS_ID", "valueFrom": index},
        {"name": "JAX_COORDINATOR_ADDRESS", "value": "node-0-0:29500"},
    ]
    return jobset(namespace, pod_spec(TPU, env), {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"})


def child_of(stored, attempt=0):
    """The Job that JobSet's controller would create for a stored JobSet, at its start or at a restart."""
    owner, (role,) = stored["metadata"], stored["spec"]["replicatedJobs"]
    child = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {}, **deepcopy(role["template"])}
    marks = {
        "jobset.sigs.k8s.io/jobset-name": owner["name"],
        "jobset.sigs.k8s.io/jobset-uid": owner["uid"],
        "jobset.sigs.k8s.io/replicatedjob-name": role["name"],
        "jobset.sigs.k8s.io/job-index": "0",
        "jobset.sigs.k8s.io/restart-attempt": str(attempt),
    }
    for metadata in child["metadata"], child["spec"]["template"].setdefault("metadata", {}):
        for field in "labels", "annotations":
            metadata[field] = {**metadata.get(field, {}), **marks}
    reference = {"apiVersion": stored["apiVersion"], "kind": "JobSet", "name": owner["name"], "uid": owner["uid"]}
    child["metadata"] |= {
        "name": f"{owner['name']}-{role['name']}-0",
        "namespace": owner["namespace"],
        "ownerReferences": [{**reference, "controller": True, "blockOwnerDeletion": True}],
    }
    return child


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
