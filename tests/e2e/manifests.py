"""Manifests as a researcher or a platform team would write them, with no trace of gang scheduling."""

from webhook.model import kinds

GPU = "nvidia.com/gpu"
TPU = "google.com/tpu"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"


def manifest(kind, name, namespace=None, *, labels=None, annotations=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {field: value for field, value in metadata.items() if value}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}


def container(name="main", **resources):
    return {"name": name, "image": "example.com/trainer:1", "resources": resources}


def pod_spec(limits=None, **fields):
    """By default a pod takes a whole GPU node."""
    return {"restartPolicy": "Never", "containers": [container(limits=limits or {GPU: 8})], **fields}


def tpu7x_spec(topology="2x2x2"):
    return pod_spec({TPU: 4, "cpu": "200", "memory": "800Gi"}, nodeSelector=tpu7x_labels(topology))


def tpu7x_labels(topology="2x2x2"):
    return {"cloud.google.com/gke-tpu-accelerator": "tpu7x", "cloud.google.com/gke-tpu-topology": topology}


def job_spec(pods, pod=None, **fields):
    template = {"spec": pod or pod_spec()}
    return {"completionMode": "Indexed", "parallelism": pods, "completions": pods, "template": template, **fields}


def job(namespace, name, pods, pod=None, *, labels=None, **fields):
    return manifest(kinds.JOB, name, namespace, labels=labels, spec=job_spec(pods, pod, **fields))


def role(name, pods, pod=None, *, replicas=1, after=None, **fields):
    """`after` maps earlier roles to Ready or Complete."""
    entry = {"name": name, "replicas": replicas, "template": {"spec": job_spec(pods, pod, **fields)}}
    depends_on = [{"name": earlier, "status": status} for earlier, status in (after or {}).items()]
    return entry | ({"dependsOn": depends_on} if depends_on else {})


def jobset(namespace, name, *roles, labels=None, annotations=None, **fields):
    spec = {"replicatedJobs": list(roles), **fields}
    return manifest(kinds.JOB_SET, name, namespace, labels=labels, annotations=annotations, spec=spec)


def trainjob(namespace, name, runtime, nodes, limits, *, labels=None, **fields):
    trainer = {"numNodes": nodes, "resourcesPerNode": {"limits": limits}}
    spec = {"runtimeRef": {"name": runtime}, "trainer": trainer, **fields}
    return manifest(kinds.TRAIN_JOB, name, namespace, labels=labels, spec=spec)


def jax_on_tpu7x(namespace, name, hosts, *, labels=None):
    pod = {"spec": {"template": {"spec": {"nodeSelector": tpu7x_labels()}}}}
    template = {"spec": {"replicatedJobs": [{"name": "node", "template": pod}]}}
    patches = [{"manager": "example.com/researcher", "trainingRuntimeSpec": {"template": template}}]
    return trainjob(namespace, name, "jax-distributed", hosts, {TPU: 4}, labels=labels, runtimePatches=patches)


def resource_group(flavors):
    """`flavors` maps each flavor to its resources, and each of those to a nominal quota or to all its fields."""

    def quota(name, fields):
        return {"name": name, **(fields if isinstance(fields, dict) else {"nominalQuota": fields})}

    return {
        "coveredResources": list(next(iter(flavors.values()))),
        "flavors": [
            {"name": flavor, "resources": [quota(*each) for each in resources.items()]}
            for flavor, resources in flavors.items()
        ],
    }


def spread_over(topology_key, app):
    """A constraint that spreads the pods with the label `app` evenly."""
    selector = {"matchLabels": {"app": app}}
    return {"maxSkew": 1, "topologyKey": topology_key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
