"""Memory for watching 20,000 pods of PyTorchJobs.

The pods have the operator's labels and a short spec. A longer spec would only make the cluster slower to fill, since
the cache keeps none of the containers.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import manifests
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.figures import Figure, Row, at_most
from benchmarks.manifests import GOVERNED
from benchmarks.usage import is_idle, rss_megabytes
from webhook.model import keys, kinds
from webhook.model.tree import Json, put
from webhook.workloads.kinds.kubeflow import PYTORCH_JOB

_CLIENTS = 8
_PODS_IN_A_JOB = 100
# The other controllers have no part in this, and would each be told of every pod.
_CONTROLLERS = "--controllers=serviceaccount-controller,serviceaccount-token-controller"


def measure(quick: bool) -> Iterator[Row]:
    count = 2000 if quick else 20000
    with new_cluster(_CONTROLLERS) as cluster:
        cluster.plane.install_crds([PYTORCH_JOB.kind])
        jobs = [cluster.api.create(_job(f"pretraining-{each}")).obj for each in range(count // _PODS_IN_A_JOB)]
        _wait_for_groups(cluster, 0)
        before = rss_megabytes(cluster.pid)

        # The pods' creator is not the operator, so in a governed namespace each of them would be reviewed.
        cluster.replica.stop()
        cluster.plane.kubectl("label", "namespace", GOVERNED, f"{keys.MODE}-")
        with ThreadPoolExecutor(_CLIENTS) as clients:
            pods = (_pod(job, index) for job in jobs for index in range(_PODS_IN_A_JOB))
            list(clients.map(cluster.api.create, pods))
        cluster.replica.start()
        _wait_for_groups(cluster, len(jobs))
        added = rss_megabytes(cluster.pid, peak=True) - before
    yield Row(
        f"Peak RSS added by {count:,} pods of PyTorchJobs", Figure([added], "MB"), at_most(60), to_scale=not quick
    )


def _wait_for_groups(cluster: Cluster, count: int) -> None:
    """A job has a PodGroup only once Gangkeeper has seen its pods."""
    cluster.wait_until_leading()
    cluster.wait_until(lambda: cluster.api.count(kinds.VOLCANO_GROUP, GOVERNED) == count, "make the PodGroups")
    cluster.wait_until(lambda: is_idle(cluster.pid), "fall idle")


def _job(name: str) -> Json:
    container = {"name": "pytorch", "image": "example.com/trainer:1", "resources": {"limits": {"nvidia.com/gpu": "8"}}}
    template = {"spec": {"containers": [container], "automountServiceAccountToken": False}}
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": _PODS_IN_A_JOB, "template": template}}}
    return manifests.manifest(PYTORCH_JOB.kind, name, GOVERNED, {keys.QUEUE: manifests.QUEUE}, spec=spec)


def _pod(job: Json, index: int) -> Json:
    template, name = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"], job["metadata"]["name"]
    own = {"job-name": name, "operator-name": "pytorchjob-controller", "replica-type": "worker", "replica-index": index}
    labels = template["metadata"]["labels"] | {f"training.kubeflow.org/{key}": str(value) for key, value in own.items()}
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": name, "uid": job["metadata"]["uid"]}
    pod = manifests.manifest(kinds.POD, f"{name}-worker-{index}", GOVERNED, labels, spec=template["spec"])
    pod = put(pod, ("metadata", "annotations"), template["metadata"]["annotations"])
    return put(pod, ("metadata", "ownerReferences"), [owner | {"controller": True}])
