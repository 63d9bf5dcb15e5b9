"""Small builders, so that a test shows only what matters to it. Keyword arguments are fields of `spec`."""

import json
from copy import deepcopy

import yaml

from webhook.model import keys, kinds
from webhook.model.tree import put
from webhook.workloads.kinds.jobset import NAME_LABEL, RESTART_LABEL, ROLE_LABEL
from webhook.workloads.kinds.runtime import STEP_LABEL

GPU = "nvidia.com/gpu"
TPU = "google.com/tpu"
TPU7X = {"cloud.google.com/gke-tpu-accelerator": "tpu7x"}
TOPOLOGY = "cloud.google.com/gke-tpu-topology"
GROUP_NAME = "scheduling.k8s.io/group-name"


def manifest(kind, name, namespace="ml", labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": kind.namespaced and namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": _given(metadata), **fields}


def container(limits=None, requests=None, name="main", **fields):
    resources = _given({"limits": limits, "requests": requests})
    return _given({"name": name, "image": "trainer:1", "resources": resources, **fields})


def template(*containers, gpus=8, labels=None, annotations=None, **spec):
    spec = {"restartPolicy": "Never", "containers": list(containers) or [container({GPU: str(gpus)})], **spec}
    return _given({"metadata": _given({"labels": labels, "annotations": annotations}), "spec": spec})


def tpu7x(limits=None, requests=None, *, topology="2x2x2", **fields):
    """A pod template that takes a whole TPU7x host, of a slice of two. Here the other keywords are the container's."""
    selector = TPU7X | _given({TOPOLOGY: topology})
    return template(container({TPU: "4", **(limits or {})}, requests, **fields), nodeSelector=selector)


def job_spec(pods=2, pod=None, **spec):
    given = {"completionMode": "Indexed", "parallelism": pods, "completions": pods, "template": pod or template()}
    return {key: value for key, value in (given | spec).items() if value is not None}


def job(pods=2, pod=None, *, name="train", namespace="ml", labels=None, annotations=None, **spec):
    return manifest(kinds.JOB, name, namespace, labels, annotations, spec=job_spec(pods, pod, **spec))


def bare_pod(pod=None, *, name="solo", namespace="ml", labels=None, annotations=None):
    return manifest(kinds.POD, name, namespace, labels, annotations, spec=(pod or template())["spec"])


def group_pod(size, pod=None, *, name="solo", namespace="ml"):
    edits = {"labels": {keys.GROUP: "ring"}, "annotations": {keys.MIN_MEMBER: str(size)}}
    return bare_pod(pod, name=name, namespace=namespace, **edits)


def role(name, pods=2, pod=None, *, replicas=1, after=None, labels=None, annotations=None, **spec):
    """`after` maps the roles that it depends on to Ready or Complete."""
    metadata = _given({"labels": labels, "annotations": annotations})
    entry = {"name": name, "template": _given({"metadata": metadata, "spec": job_spec(pods, pod, **spec)})}
    depends_on = [{"name": other, "status": status} for other, status in (after or {}).items()]
    return _given({**entry, "dependsOn": depends_on}) | {"replicas": replicas}


def jobset(*roles, name="train", namespace="ml", labels=None, annotations=None, **spec):
    spec = {"replicatedJobs": list(roles) or [role("workers")], **spec}
    return manifest(kinds.JOB_SET, name, namespace, labels, annotations, spec=spec)


def trainer_role(pod=None, name="node"):
    pod = put(pod or template(), ("spec", "containers", 0, "name"), "node")
    return role(name, None, pod, labels={STEP_LABEL: "trainer"})


def runtime(*roles, name="runtime", policy=None, **spec):
    jobs = {"replicatedJobs": list(roles) or [trainer_role()]}
    spec = {"mlPolicy": {"numNodes": 1, **(policy or {})}, "template": {"spec": jobs}, **spec}
    return manifest(kinds.CLUSTER_RUNTIME, name, spec=spec)


def trainjob(runtime="runtime", *, name="train", namespace="ml", labels=None, **trainer):
    spec = _given({"runtimeRef": {"name": runtime}, "trainer": trainer})
    return manifest(kinds.TRAIN_JOB, name, namespace, labels, spec=spec)


def volcano_job(pods=2, *, name="train", namespace="ml", **spec):
    tasks = [{"name": "workers", "replicas": pods, "template": template()}]
    return manifest(kinds.VOLCANO_JOB, name, namespace, spec={"tasks": tasks, **spec})


def pod_group(name="own", namespace="ml", **spec):
    return manifest(kinds.VOLCANO_GROUP, name, namespace, spec={"minMember": 2, **spec})


def owned_by(obj, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return put(obj, ("metadata", "ownerReferences"), [reference])


def child_job(owner, role_name, index=0, attempt=0):
    """The Job that JobSet's controller makes for a stored JobSet, at its start or at a restart."""
    (entry,) = (each for each in owner["spec"]["replicatedJobs"] if each["name"] == role_name)
    name, given = owner["metadata"]["name"], deepcopy(entry["template"])
    labels = {NAME_LABEL: name, ROLE_LABEL: role_name, RESTART_LABEL: str(attempt)}
    labels |= given.get("metadata", {}).get("labels", {})
    child = manifest(kinds.JOB, f"{name}-{role_name}-{index}", owner["metadata"]["namespace"], labels)
    return owned_by(child | {"spec": given["spec"]}, owner)


def namespace(labels=None, annotations=None, name="ml"):
    return manifest(kinds.NAMESPACE, name, labels={keys.MODE: "enforce", **(labels or {})}, annotations=annotations)


def queue(name="default", state="Open", **spec):
    return manifest(kinds.QUEUE, name, spec=spec, status=_given({"state": state}))


def node(name="node", gpus=8, labels=None, taints=(), **room):
    """Here the keywords are amounts in `allocatable`. With `gpus=None` it lists no GPUs at all."""
    room = {"cpu": "96", "memory": "1Ti", "pods": "110", **({} if gpus is None else {GPU: str(gpus)}), **room}
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    status = {"allocatable": room, "capacity": room}
    return manifest(kinds.NODE, name, labels=labels, spec={"taints": list(taints)}, status=status)


def priority_class(name, value=100, **fields):
    return manifest(kinds.PRIORITY_CLASS, name, value=value, **fields)


def limit_range(namespace="ml", **limit):
    return manifest(kinds.LIMIT_RANGE, "limits", namespace, spec={"limits": [{"type": "Container", **limit}]})


def resource_quota(hard, namespace="ml", **spec):
    return manifest(kinds.RESOURCE_QUOTA, "quota", namespace, spec={"hard": hard, **spec})


def local_queue(name="team", cluster_queue="pool", namespace="ml", **spec):
    return manifest(kinds.LOCAL_QUEUE, name, namespace, spec={"clusterQueue": cluster_queue, **spec})


def gpu_quota(nominal, flavor="gpus", **limits):
    resources = [{"name": GPU, "nominalQuota": nominal, **limits}]
    return [{"coveredResources": [GPU], "flavors": [{"name": flavor, "resources": resources}]}]


def cluster_queue(name="pool", quota=None, labels=None, **spec):
    spec = {"namespaceSelector": {}, "resourceGroups": quota or gpu_quota(16), **spec}
    return manifest(kinds.CLUSTER_QUEUE, name, labels=labels, spec={k: v for k, v in spec.items() if v is not None})


def mirror(name="pool", **spec):
    return manifest(kinds.QUEUE, name, labels={keys.MIRROR: "true"}, spec=spec, status={"state": "Open"})


def kueue_config(*frameworks, **config):
    text = json.dumps({"kind": "Configuration", "integrations": {"frameworks": list(frameworks)}, **config})
    data = {"controller_manager_config.yaml": text}
    return manifest(kinds.CONFIG_MAP, "kueue-manager-config", "kueue-system", data=data)


def cohort(name, **spec):
    return manifest(kinds.COHORT, name, spec=spec)


def hived_config(nodes=2, name="hivedscheduler-config", namespace="default"):
    """The virtual cluster `default` owns nodes of 8 GPUs."""
    cell_types = {
        "NODE": {"childCellType": "GPU", "childCellNumber": 8, "isNodeLevel": True},
        "POOL": {"childCellType": "NODE", "childCellNumber": 100},
    }
    config = {
        "physicalCluster": {"cellTypes": cell_types},
        "virtualClusters": {"default": {"virtualCells": [{"cellType": "POOL.NODE", "cellNumber": nodes}]}},
    }
    return manifest(kinds.CONFIG_MAP, name, namespace, data={"hivedscheduler.yaml": yaml.safe_dump(config)})


def _given(fields):
    return {key: value for key, value in fields.items() if value}
