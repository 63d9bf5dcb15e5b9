"""Renders a TrainJob against its runtime as Trainer 2.0 to 2.3 do, as far as scheduling and splitting depend on it.

It leaves out the initializers' environment, and the files and launch arguments that MPI, Flux and torchtune add.
"""

from collections.abc import Iterator
from typing import Any

from webhook.model.limits import MergeBudget, require_within_limits
from webhook.model.shape import TEMPLATE_METADATA, fields, flag, integer, require, resource, text, whole
from webhook.model.tree import Json, Path, dig, labels_of, put
from webhook.workloads.kinds import jobset
from webhook.workloads.kinds.job import COMPLETION_INDEX
from webhook.workloads.template import POD_IN_DEPTH

NODE = "node"  # This names the container that trains and, under MPI, the replicated job that runs it.
PORT = 29500
STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
MPI_VOLUME = "mpi-ssh-auth"
POD_INDEX = {"fieldRef": {"fieldPath": f"metadata.annotations['{COMPLETION_INDEX}']"}}

_SINGLE_STEPS = ("trainer", "dataset-initializer", "model-initializer")
_POD: Path = ("template", "spec", "template")
_NODE_CONTAINER: Path = (*_POD, "spec", "containers", NODE)
_GROUP_MARKERS: dict[str, Path] = {
    "volcano": ("metadata", "annotations", "scheduling.k8s.io/group-name"),
    "coscheduling": ("metadata", "labels", "scheduling.x-k8s.io/pod-group"),
}
_MERGE_KEYS = {
    **dict.fromkeys(("replicatedJobs", "containers", "initContainers", "env", "volumes"), "name"),
    **dict.fromkeys(("imagePullSecrets", "schedulingGates"), "name"),
    "volumeMounts": "mountPath",
}

_TEMPLATE = fields("spec", metadata=TEMPLATE_METADATA, spec=jobset.SPEC)
_POLICY = fields(numNodes=integer, mpi=fields(runLauncherAsNode=flag, sshAuthMountPath=text))
SHAPE = resource("spec", spec=whole(fields("template", template=_TEMPLATE, mlPolicy=_POLICY, podGroupPolicy=fields())))


def render(trainjob: Json, runtime: Json, origin: str) -> Json:
    """Return the JobSet's labels, annotations and spec. Raise Invalid if the patches leave it malformed."""
    template: Json = runtime["spec"]["template"]
    budget = MergeBudget()
    for patch in _list_patches(trainjob["spec"], template):
        budget.spend(template, patch)
        template = _merge(template, patch)
    require_within_limits(template)
    require(template, _TEMPLATE, origin=origin)
    entries = template["spec"].get("replicatedJobs") or ()
    for index, entry in enumerate(entries):
        require(dig(entry, *_POD), POD_IN_DEPTH, ("spec", "replicatedJobs", index, *_POD), origin)
    # `spec.trainer` is copied into every replicated job that trains.
    copies = sum(is_trainer(entry["template"]) for entry in entries)
    require_within_limits(trainjob["spec"].get("trainer"), max(copies, 1))
    return put(template, ("spec", "replicatedJobs"), [_render(entry, trainjob, runtime) for entry in entries])


def _list_patches(spec: Json, template: Json) -> Iterator[Json]:
    """Yield a TrainJob's changes to its runtime's template, each in the form that Trainer 2.2 introduced."""
    if spec.get("labels") or spec.get("annotations"):  # Trainer 2.0 and 2.1 have these.
        yield {"metadata": {"labels": spec.get("labels"), "annotations": spec.get("annotations")}}
    jobs = {entry["name"] for entry in template["spec"].get("replicatedJobs") or ()}
    for override in spec.get("podSpecOverrides") or ():  # Trainer 2.0 has these.
        yield _to_targets(override, jobs, {"spec": put(override, ("targetJobs",), None)})
    for override in spec.get("podTemplateOverrides") or ():  # Trainer 2.1 has these.
        yield _to_targets(override, jobs, put(override, ("targetJobs",), None))
    for patch in spec.get("runtimePatches") or ():
        yield dig(patch, "trainingRuntimeSpec", "template")


def _to_targets(override: Json, jobs: set[str], pod: Json) -> Json:
    targets = jobs.intersection(target["name"] for target in override.get("targetJobs") or ())
    require_within_limits(pod, max(len(targets), 1))
    return {"spec": {"replicatedJobs": [put({"name": name}, _POD, pod) for name in targets]}}


def takes_resources(name: str, job: Json, runtime: Json) -> bool:
    """Without an `mlPolicy`, Trainer ignores `resourcesPerNode`."""
    has_policy = runtime["spec"].get("mlPolicy") is not None
    return (has_policy and is_trainer(job)) or (name == NODE and _launcher_is_a_node(runtime))


def is_trainer(job: Json) -> bool:
    return labels_of(job).get(STEP_LABEL) == "trainer"


def plugin_volumes(name: str, runtime: Json) -> frozenset[str]:
    """Return the volumes that Trainer's plugins add to the pods of the TrainJob with this name."""
    policy = runtime["spec"].get("mlPolicy") or {}
    if policy.get("mpi") is not None:
        return frozenset({MPI_VOLUME, "mpi-hostfile"})
    if policy.get("flux") is not None:
        return frozenset({"flux-install", "flux-curve", "spack-install", "shared-memory", f"{name}-flux-entrypoint"})
    return frozenset()


def group_markers(runtime: Json) -> list[Path]:
    """Return the fields in which Trainer names its own PodGroup, if the runtime asks for one."""
    return [path for name, path in _GROUP_MARKERS.items() if dig(runtime, "spec", "podGroupPolicy", name) is not None]


def _render(entry: Json, trainjob: Json, runtime: Json) -> Json:
    count = _count(entry, trainjob, runtime)
    entry = put(put(entry, ("template", "spec", "parallelism"), count), ("template", "spec", "completions"), count)
    if labels_of(entry["template"]).get(STEP_LABEL) in _SINGLE_STEPS:
        entry = put(entry, ("replicas",), 1)
    if container := dig(entry, *_NODE_CONTAINER):
        entry = put(entry, _NODE_CONTAINER, _node_container(container, entry, count, trainjob, runtime))
    for marker in group_markers(runtime):
        entry = put(entry, (*_POD, *marker), trainjob["metadata"].get("name"))
    return entry


def _count(entry: Json, trainjob: Json, runtime: Json) -> int:
    policy, nodes = runtime["spec"].get("mlPolicy"), dig(trainjob, "spec", "trainer", "numNodes")
    trains = is_trainer(entry["template"])
    count: int | None = (policy if trains and policy is not None else {}).get("numNodes")
    if not trains or policy is None:
        count = entry["template"]["spec"].get("parallelism")
    if nodes is not None and dig(policy, "mpi") is None:
        count = nodes if trains else count
    elif nodes is not None and entry["name"] == NODE:
        count = nodes - 1 if _launcher_is_a_node(runtime) else nodes
    return max(count or 1, 1)


def _node_container(container: Json, entry: Json, count: int, trainjob: Json, runtime: Json) -> Json:
    trainer, policy = trainjob["spec"].get("trainer"), runtime["spec"].get("mlPolicy") or {}
    if (mpi := policy.get("mpi")) is not None and entry["name"] in (NODE, "launcher"):
        mount = {"name": MPI_VOLUME, "mountPath": mpi.get("sshAuthMountPath") or "/root/.ssh"}
        container = _merge(container, {"volumeMounts": [mount]})
    if trainer is None:
        return container
    if takes_resources(entry["name"], entry["template"], runtime):
        own = {part: dig(trainer, "resourcesPerNode", part) for part in ("requests", "limits")}
        if any(own.values()):
            container = put(_merge(container, {"resources": own}), ("resources", "claims"), None)
    variables = trainer.get("env") or []
    if is_trainer(entry["template"]):
        container = _merge(container, {part: trainer.get(part) for part in ("image", "command", "args")})
        if rendezvous := _list_rendezvous(policy, trainjob["metadata"].get("name") or "", count):
            variables = [*rendezvous, *variables]
            ports = [port for port in container.get("ports") or () if port["containerPort"] != PORT]
            container = put(container, ("ports",), [*ports, {"containerPort": PORT}])
    elif not (entry["name"] == NODE and _launcher_is_a_node(runtime)):
        return container
    by_name = {variable["name"]: variable for variable in (*(container.get("env") or ()), *variables)}
    return put(container, ("env",), list(by_name.values()) or None)


def _list_rendezvous(policy: Json, name: str, count: int) -> list[Json]:
    """Return the variables by which a framework's processes find each other."""
    first = f"{name}-{NODE}-0-0.{name}"
    values: Json = {}
    if policy.get("jax") is not None:
        values = {"JAX_NUM_PROCESSES": count, "JAX_PROCESS_ID": POD_INDEX, "JAX_COORDINATOR_ADDRESS": f"{first}:{PORT}"}
    elif policy.get("torch") is not None:
        values = {"PET_NNODES": count, "PET_NODE_RANK": POD_INDEX, "PET_MASTER_ADDR": first, "PET_MASTER_PORT": PORT}
    elif policy.get("xgboost") is not None:
        values = {"DMLC_TASK_ID": POD_INDEX, "DMLC_TRACKER_URI": first, "DMLC_TRACKER_PORT": PORT}
    return [
        {"name": key, "valueFrom": value} if value is POD_INDEX else {"name": key, "value": str(value)}
        for key, value in values.items()
    ]


def _launcher_is_a_node(runtime: Json) -> bool:
    return bool(dig(runtime, "spec", "mlPolicy", "mpi", "runLauncherAsNode"))


def _merge(base: Any, patch: Any, merge_key: str | None = None) -> Any:
    """Apply a strategic merge patch, for the fields that a runtime patch may set."""
    if patch is None:
        return base
    if type(patch) is dict:
        base = base if type(base) is dict else {}
        given = (key for key, value in patch.items() if value is not None)
        return base | {key: _merge(base.get(key), patch[key], _MERGE_KEYS.get(key)) for key in given}
    if merge_key and type(base) is list and type(patch) is list:
        items = {str(dig(item, merge_key)): item for item in base}
        for item in patch:
            identity = str(dig(item, merge_key))
            items[identity] = _merge(items.get(identity), item)
        return list(items.values())
    return patch
