"""The workloads that are measured, and the cluster objects that they name."""

from collections.abc import Iterable
from uuid import uuid4

from webhook.model import keys, kinds
from webhook.model.kinds import Kind
from webhook.model.tree import Json, put

GOVERNED = "governed"  # The namespace in which Gangkeeper enforces.
PLAIN = "plain"  # A namespace that no webhook selects.
QUEUE = "research"
PRIORITY_CLASS = "training"
ROLES = (2, 20)

_ENV = {
    "MODEL": "decoder-70b",
    "DATASET": "/data/corpus/tokenized",
    "CHECKPOINT_DIR": "/checkpoints/decoder-70b",
    "GLOBAL_BATCH_SIZE": "2048",
    "SEQUENCE_LENGTH": "8192",
    "LEARNING_RATE": "1.5e-4",
    "MASTER_PORT": "29500",
    "OMP_NUM_THREADS": "12",
    "NCCL_DEBUG": "WARN",
    "NCCL_SOCKET_IFNAME": "eth0",
    "NCCL_IB_HCA": "mlx5",
    "NCCL_CROSS_NIC": "1",
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1",
    "CUDA_DEVICE_MAX_CONNECTIONS": "1",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    "TOKENIZERS_PARALLELISM": "false",
}
_FIELD_ENV = {
    "POD_NAME": "metadata.name",
    "NODE_NAME": "spec.nodeName",
    "NODE_RANK": "metadata.annotations['batch.kubernetes.io/job-completion-index']",
}
_VOLUMES: dict[str, Json] = {
    "data": {"persistentVolumeClaim": {"claimName": "corpus", "readOnly": True}},
    "checkpoints": {"persistentVolumeClaim": {"claimName": "checkpoints"}},
    "config": {"configMap": {"name": "decoder-70b"}},
    "scratch": {"emptyDir": {"medium": "Memory", "sizeLimit": "64Gi"}},
}
_CLAIM = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}


def manifest(kind: Kind, name: str, namespace: str = "", labels: dict[str, str] | None = None, **body: object) -> Json:
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    given = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": given, **body}


def platform() -> list[Json]:
    return [
        manifest(kinds.NAMESPACE, GOVERNED, labels={keys.MODE: "enforce"}),
        manifest(kinds.NAMESPACE, PLAIN),
        manifest(kinds.PRIORITY_CLASS, PRIORITY_CLASS, value=1000),
        queue(QUEUE),
        *(manifest(kinds.VOLUME_CLAIM, name, GOVERNED, spec=_CLAIM) for name in ("corpus", "checkpoints")),
    ]


def queue(name: str) -> Json:
    spec = {"weight": 1, "capability": {"cpu": "100k", "memory": "1Pi", "nvidia.com/gpu": "8192"}}
    return manifest(kinds.QUEUE, name, spec=spec, status={"state": "Open"})


def jobset(name: str, namespace: str, roles: int, queue: str = QUEUE, queue_label: str = keys.QUEUE) -> Json:
    """Make a JobSet with about 3 KB of JSON for each role. No two roles ask for the same resources."""
    replicated = [
        {"name": f"stage-{index}", "replicas": 1, "template": {"spec": _job_spec(4, index)}} for index in range(roles)
    ]
    spec = {"failurePolicy": {"maxRestarts": 3}, "network": {"enableDNSHostnames": True}, "replicatedJobs": replicated}
    return manifest(kinds.JOB_SET, name, namespace, {"team": "pretraining", queue_label: queue}, spec=spec)


def as_one_run(jobset: Json, run: str) -> Json:
    """Like the jobs of a sweep, each run has arguments and variables of its own, so no earlier verdict covers those."""
    for index, entry in enumerate(jobset["spec"]["replicatedJobs"]):
        at = ("spec", "replicatedJobs", index, "template", "spec", "template", "spec", "containers", 0)
        args = entry["template"]["spec"]["template"]["spec"]["containers"][0]["args"]
        jobset = put(jobset, (*at, "args"), [*args[:-1], f"--resume={run}"])
        jobset = put(jobset, (*at, "env", "CHECKPOINT_DIR", "value"), f"/checkpoints/{run}")
    return jobset


def second_replica_label(hook: str) -> str:
    return f"example.com/second-replica-{hook}"


def for_second_replica(workload: Json, hooks: Iterable[str]) -> Json:
    for hook in hooks:
        workload = put(workload, ("metadata", "labels", second_replica_label(hook)), "true")
    return workload


def with_missing_claims(jobset: Json) -> Json:
    """Each call uses new names, so that no answer about them can be remembered."""
    names = {volume: f"{volume}-{uuid4().hex[:8]}" for volume in ("data", "checkpoints", "config")}
    for index in range(len(jobset["spec"]["replicatedJobs"])):
        volumes = ("spec", "replicatedJobs", index, "template", "spec", "template", "spec", "volumes")
        for volume, name in names.items():
            jobset = put(jobset, (*volumes, volume), {"name": volume, "persistentVolumeClaim": {"claimName": name}})
    return jobset


def job(name: str, namespace: str, pods: int, queue: str = QUEUE, *, suspend: bool = False) -> Json:
    spec = {**_job_spec(pods, 0), "suspend": suspend}
    return manifest(kinds.JOB, name, namespace, {"team": "pretraining", keys.QUEUE: queue}, spec=spec)


def pod(name: str, namespace: str) -> Json:
    return manifest(kinds.POD, name, namespace, {keys.QUEUE: QUEUE}, spec=_pod_spec(0))


def _job_spec(pods: int, stage: int) -> Json:
    metadata = {
        "labels": {"app.kubernetes.io/name": "decoder", "app.kubernetes.io/component": f"stage-{stage}"},
        "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9400"},
    }
    return {
        "completionMode": "Indexed",
        "parallelism": pods,
        "completions": pods,
        "backoffLimit": 0,
        "template": {"metadata": metadata, "spec": _pod_spec(stage)},
    }


def _pod_spec(stage: int) -> Json:
    mounts = [{"name": name, "mountPath": "/dev/shm" if name == "scratch" else f"/{name}"} for name in _VOLUMES]
    memory = f"{640 + 8 * stage}Gi"
    trainer = {
        "name": "trainer",
        "image": "example.com/research/trainer:2.8.0-cuda12.8",
        "command": ["torchrun", "--nproc-per-node=8", "--node-rank=$(NODE_RANK)", "train.py"],
        "args": ["--config=/config/model.yaml", f"--pipeline-stage={stage}", "--precision=bf16", "--resume=latest"],
        "env": [
            *({"name": name, "value": value} for name, value in _ENV.items()),
            *({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in _FIELD_ENV.items()),
            {"name": "TRACKER_TOKEN", "valueFrom": {"secretKeyRef": {"name": "tracker", "key": "token"}}},
        ],
        "ports": [{"name": "rendezvous", "containerPort": 29500}],
        "resources": {
            "requests": {"cpu": str(64 + stage), "memory": memory, "nvidia.com/gpu": "8"},
            "limits": {"memory": memory, "nvidia.com/gpu": "8"},
        },
        "volumeMounts": mounts,
    }
    fetch = {
        "name": "fetch",
        "image": "example.com/research/fetch:1.4",
        "args": ["--from=/checkpoints/decoder-70b", "--to=/scratch"],
        "resources": {"requests": {"cpu": "500m", "memory": "2Gi"}},
        "volumeMounts": mounts[1::2],
    }
    return {
        "restartPolicy": "Never",
        "priorityClassName": PRIORITY_CLASS,
        "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
        "tolerations": [
            {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
            {"key": "dedicated", "operator": "Equal", "value": "training", "effect": "NoSchedule"},
        ],
        "initContainers": [fetch],
        "containers": [trainer],
        "volumes": [{"name": name, **source} for name, source in _VOLUMES.items()],
    }
