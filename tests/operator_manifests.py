"""Builders for Kubeflow's v1 jobs, MPIJob, Ray and LeaderWorkerSet. Other keyword arguments are fields of `spec`."""

from tests.manifests import GPU, container, manifest, owned_by, template
from webhook import workloads
from webhook.model import kinds
from webhook.model.cache import EmptyCache
from webhook.model.kinds import kind_of
from webhook.model.tree import annotations_of, labels_of, put
from webhook.workloads.kinds import kubeflow, leaderworkerset, mpijob, ray

# For each kind: the field that holds its roles, and the name that its operator requires of the main container.
KUBEFLOW = {
    "PyTorchJob": (kubeflow.PYTORCH_JOB.kind, "pytorchReplicaSpecs", "pytorch"),
    "TFJob": (kubeflow.TF_JOB.kind, "tfReplicaSpecs", "tensorflow"),
    "XGBoostJob": (kubeflow.XGBOOST_JOB.kind, "xgbReplicaSpecs", "xgboost"),
    "PaddleJob": (kubeflow.PADDLE_JOB.kind, "paddleReplicaSpecs", "paddle"),
    "JAXJob": (kubeflow.JAX_JOB.kind, "jaxReplicaSpecs", "jax"),
    "MPIJob": (mpijob.KIND, "mpiReplicaSpecs", "mpi"),
    "MPIJob-v1": (mpijob.KIND._replace(versions=("v1",)), "mpiReplicaSpecs", "mpi"),
}
_SHARED_MEMORY = {"name": "shm", "mountPath": "/dev/shm"}


def kubeflow_job(form, roles, pod=None, *, name="train", namespace="ml", labels=None, restart=None, **spec):
    """`form` is a key of `KUBEFLOW`, and `roles` maps each role to its replicas, or to None for the default."""
    kind, field, main = KUBEFLOW[form]
    if form == "PyTorchJob" and not pod:
        pod = template(container({GPU: "8"}, volumeMounts=[_SHARED_MEMORY]), volumes=[{"name": "shm", "emptyDir": {}}])
    pod = put(put(pod or template(), ("spec", "containers", 0, "name"), main), ("spec", "restartPolicy"), None)
    specs = {role: _set(replicas=count, restartPolicy=restart, template=pod) for role, count in roles.items()}
    return manifest(kind, name, namespace, labels, spec={field: specs, **spec})


def pytorch_job(workers=2, pod=None, **fields):
    return kubeflow_job("PyTorchJob", {"Master": 1, "Worker": workers}, pod, **fields)


def mpi_job(workers=2, pod=None, **fields):
    return kubeflow_job("MPIJob", {"Launcher": 1, "Worker": workers}, pod, **fields)


def worker_group(name="gpu", replicas=2, pod=None, **fields):
    return _set(groupName=name, replicas=replicas, rayStartParams={}, template=pod or template(), **fields)


def ray_spec(*groups, pod=None, **spec):
    """`pod` is the head's template, and that of the two workers that there are by default."""
    groups = list(groups) or [worker_group(pod=pod)]
    return {"headGroupSpec": {"rayStartParams": {}, "template": pod or template()}, "workerGroupSpecs": groups, **spec}


def ray_cluster(*groups, name="train", namespace="ml", labels=None, **spec):
    return manifest(ray.CLUSTER, name, namespace, labels, spec=ray_spec(*groups, **spec))


def ray_job(cluster=None, *, name="train", namespace="ml", labels=None, **spec):
    spec = {"entrypoint": "python train.py", "rayClusterSpec": cluster or ray_spec(), **spec}
    return manifest(ray.JOB, name, namespace, labels, spec=spec)


def ray_service(cluster=None, *, name="serve", namespace="ml", labels=None, **spec):
    return manifest(ray.SERVICE, name, namespace, labels, spec={"rayClusterConfig": cluster or ray_spec(), **spec})


def lws(size=3, pod=None, *, leader=None, name="serve", namespace="ml", labels=None, annotations=None, **spec):
    """`leader` is the leader's own template, if it has one."""
    leader, pod = (each and put(each, ("spec", "restartPolicy"), None) for each in (leader, pod or template()))
    spec = {"leaderWorkerTemplate": _set(size=size, leaderTemplate=leader, workerTemplate=pod), **spec}
    return manifest(leaderworkerset.KIND, name, namespace, labels, annotations, spec=spec)


def pod_of(stored, role, index=0, phase="Pending"):
    """A pod as an operator makes it from a stored workload. It has the role labels of all four operators."""
    kind, (name, namespace) = kind_of(stored), (stored["metadata"][key] for key in ("name", "namespace"))
    roles = workloads.read(kind, stored, EmptyCache()).roles
    (pod,) = (each.pod for each in roles if each.name == role)
    labels = {
        **labels_of(pod),
        "training.kubeflow.org/replica-type": role,
        "ray.io/node-type": "head" if role == "head" else "worker",
        "ray.io/group": role.removesuffix("-worker"),
        "leaderworkerset.sigs.k8s.io/worker-index": str(index + (role != roles[0].name)),
    }
    labels |= {"leaderworkerset.sigs.k8s.io/name": name} if kind is leaderworkerset.KIND else {}
    made = manifest(kinds.POD, f"{name}-{role}-{index}", namespace, labels, annotations_of(pod), spec=pod["spec"])
    return owned_by(made | {"status": {"phase": phase}}, stored)


def _set(**fields):
    return {key: value for key, value in fields.items() if value is not None}
