"""Seeded jobs for the four operators. Each is a sound job with up to two changes, which may or may not break it."""

from random import Random
from typing import NamedTuple

from tests.manifests import container, template
from tests.operator_manifests import KUBEFLOW, kubeflow_job, lws, ray_cluster, ray_job, ray_spec, worker_group
from webhook.model.tree import dig, put

SEED_LABEL = "seed"
_NAME = ("metadata", "name")


class Sample(NamedTuple):
    obj: dict
    pods: int  # How many pods exist once it runs.
    services: int  # How many Services it owns by then.
    changes: tuple = ()


def make_sample(family, seed, namespace, *, is_sound=False):
    random = Random(f"{family.__name__}-{seed}")
    pod = template(container({"cpu": "1"}), labels={SEED_LABEL: str(seed)})
    sample, changes = family(random, f"s{seed}", namespace, pod)
    name = sample.obj["metadata"]["name"]
    names = [f"{name}-v1.5", f"7{name}", *(f"{name}-".ljust(random.randint(46, 64), "x") for _ in range(3))]
    changes += [(_NAME, value) for value in names]
    for path, value in () if is_sound else random.sample(changes, random.choice((0, 1, 1, 1, 2))):
        obj = value(sample.obj) if callable(value) else put(sample.obj, path, value)
        sample = sample._replace(
            obj=obj, changes=(*sample.changes, (path[-2:], "renamed" if callable(value) else value))
        )
    return sample


def mpi_operator(random, name, namespace, pod):
    workers = random.randint(1, 2)
    obj = kubeflow_job("MPIJob", {"Launcher": 1, "Worker": workers}, pod, name=name, namespace=namespace)
    roles = ("spec", "mpiReplicaSpecs")
    return Sample(obj, 1 + workers, 1), [
        *_vary((*roles, "Launcher", "restartPolicy"), "ExitCode", "Always", "Never", "OnFailure"),
        *_vary((*roles, "Worker", "restartPolicy"), "ExitCode", "never", "OnFailure"),
        *_vary((*roles, "Launcher", "replicas"), 2),
        *_vary(("spec", "runPolicy", "cleanPodPolicy"), "All", "running", "Always"),
        *_vary(("spec", "runPolicy", "backoffLimit"), -1, 0),
        *_vary(("spec", "runPolicy", "ttlSecondsAfterFinished"), -1, 600),
        *_vary(("spec", "slotsPerWorker"), -1, 0, 8),
        *_vary(("spec", "mpiImplementation"), "MPICH", "openmpi"),
        *_rename(roles, "Worker", "Workers", "worker"),
        *_rename(roles, "Launcher", "launcher", "Master"),
        *_vary_pod((*roles, "Launcher", "template", "spec"), "ssh-auth"),
    ]


def training_operator(random, name, namespace, pod):
    """Its webhooks do not run here, so this leaves out what only they reject: roles' names, and several Masters."""
    form = random.choice([form for form in KUBEFLOW if form != "MPIJob"])
    leader = {"JAXJob": None, "TFJob": "Chief", "MPIJob-v1": "Launcher"}.get(form, "Master")
    counts = {"Worker": random.randint(1, 2)} | ({leader: 1} if leader else {})
    obj = kubeflow_job(form, counts, pod, name=name, namespace=namespace)
    worker, pods = ("spec", KUBEFLOW[form][1], "Worker"), sum(counts.values())
    return Sample(obj, pods, 0 if form == "MPIJob-v1" else pods), [
        *_vary((*worker, "restartPolicy"), "ExitCode", "Always", "Never", "never", "OnError"),
        *_vary((*worker, "template", "spec", "containers", 0, "name"), "main"),
        *_vary((*worker, "template", "spec", "containers", 0, "ports"), [{"containerPort": 80}]),
        *_vary(("spec", "runPolicy", "cleanPodPolicy"), "All"),
        *_vary_pod((*worker, "template", "spec"), "data"),
    ]


def kuberay(random, name, namespace, pod):
    workers, is_job = random.randint(1, 2), random.random() < 0.6
    group = worker_group(replicas=workers, pod=pod)
    at = ("spec", "rayClusterSpec") if is_job else ("spec",)
    head, first = (*at, "headGroupSpec"), (*at, "workerGroupSpecs", 0)
    changes = [
        *_vary((*first, "groupName"), "gpu workers", "gpu_workers", "gpuWorkers", "gpu.a100", "gpu-"),
        *_vary((*first, "idleTimeoutSeconds"), 60),
        *_vary((*first, "template", "spec", "restartPolicy"), "Always", "never"),
        *_vary((*head, "serviceType"), "NodePort", "Nodeport"),
        *_vary((*head, "rayStartParams", "labels"), "a=b"),
        *_vary((*head, "template", "spec", "containers", 0, "env"), [{"name": "RAY_REDIS_ADDRESS", "value": "redis"}]),
        *_vary((*at, "authOptions"), {"mode": "token"}),
        *_vary((*at, "networkPolicy"), {"mode": "DenyAll"}),
        *_vary_pod((*first, "template", "spec"), "shared-mem"),
    ]
    if not is_job:
        return Sample(ray_cluster(group, pod=pod, name=name, namespace=namespace), 1 + workers, 0), changes
    obj = ray_job(ray_spec(group, pod=pod), name=name, namespace=namespace, submitterPodTemplate=pod)
    return Sample(obj, 2 + workers, 0), [
        *changes,
        *_vary(("spec", "submitterPodTemplate", "spec", "restartPolicy"), None, "Always", "OnFailure"),
        *_vary(("spec", "runtimeEnvYAML"), "pip: [torch", "pip: [torch]", "- torch", "a: b: c", "# none", "torch"),
        *_vary(("spec", "ttlSecondsAfterFinished"), 600, -1),
        *_vary(("spec", "shutdownAfterJobFinishes"), True),
        *_vary(("spec", "activeDeadlineSeconds"), 0, 36000),
        *_vary(("spec", "backoffLimit"), -1, 2),
        *_vary(("spec", "submitterConfig"), {"backoffLimit": -1}, {"backoffLimit": 0}),
        *_vary(("spec", "submissionMode"), "SidecarMode"),
    ]


def leader_worker_set(random, name, namespace, pod):
    size, leader = random.randint(1, 3), random.choice((None, pod))
    group = ("spec", "leaderWorkerTemplate")
    return Sample(lws(size, pod, leader=leader, name=name, namespace=namespace), size, 1), [
        *_vary((*group, "workerTemplate", "spec", "restartPolicy"), "Never", "OnFailure", "Always"),
        *_vary((*group, "workerTemplate", "spec", "activeDeadlineSeconds"), 3600),
        *_vary((*group, "restartPolicy"), "None", "RecreateGroupOnPodRestart"),
        *_vary_pod((*group, "workerTemplate", "spec"), "data"),
    ]


def _vary(path, *values):
    return [(path, value) for value in values]


def _vary_pod(spec, volume):
    """`volume` may be the name of one that the operator adds too."""
    return [
        *_vary((*spec, "volumes"), [{"name": volume, "emptyDir": {}}]),
        *_vary((*spec, "containers", 0, "volumeMounts"), [{"name": "missing", "mountPath": "/missing"}]),
        *_vary((*spec, "containers", 0, "resources", "requests"), {"cpu": "2"}, {"cpu": "500m"}),
    ]


def _rename(roles, old, *names):
    def move(new):
        return lambda obj: put(put(obj, (*roles, new), dig(obj, *roles, old)), (*roles, old), None)

    return [((*roles, new), move(new)) for new in names]
