"""The jobs of Kubeflow's training-operator v1. They differ only in the name of the field that holds their roles."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, counted, error, quoted, warning
from webhook.model.kinds import Kind, register
from webhook.model.shape import CONDITIONS, Shape, count, fields, flag, map_of, resource, text
from webhook.model.tree import Json, Path, dig, is_true, labels_of
from webhook.workloads import commands
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, Pods
from webhook.workloads.member_pods import MEMBER_PODS, pods_of_live_roles
from webhook.workloads.template import POD_TEMPLATE, TEMPLATE_WITH_COMMANDS
from webhook.workloads.workload import Editable, Named, PodsLeft, Role, Workload, foreign_manager

GROUP = "kubeflow.org"
WORKER = "worker"
TRAINING_OPERATOR = "system:serviceaccount:kubeflow:training-operator"
NAME_LABELS = {kinds.POD: "training.kubeflow.org/job-name", kinds.JOB: "app"}  # Only an MPIJob has a Job.

_CONTROLLERS = ("kubeflow.org/training-operator", "kubeflow.org/mpi-operator")
_POLICY = "spec.runPolicy.schedulingPolicy"
_ELASTIC_POLICY = fields(minReplicas=count, maxReplicas=count)
_RUN_POLICY = fields(
    suspend=flag, managedBy=text, schedulingPolicy=fields(minAvailable=count, queue=text, priorityClass=text)
)
FIELDS = {
    "PyTorchJobSpec": """elasticPolicy:ElasticPolicy nprocPerNode pytorchReplicaSpecs:ReplicaSpecs
        runPolicy:RunPolicy""",
    "TFJobSpec": "enableDynamicWorker runPolicy:RunPolicy successPolicy tfReplicaSpecs:ReplicaSpecs",
    "XGBoostJobSpec": "runPolicy:RunPolicy xgbReplicaSpecs:ReplicaSpecs",
    "PaddleJobSpec": "elasticPolicy:ElasticPolicy paddleReplicaSpecs:ReplicaSpecs runPolicy:RunPolicy",
    "JAXJobSpec": "jaxReplicaSpecs:ReplicaSpecs runPolicy:RunPolicy",
    "ReplicaSpecs": "*:ReplicaSpec",
    "ReplicaSpec": "replicas restartPolicy template:Pod",
    "ElasticPolicy": """maxReplicas maxRestarts metrics minReplicas nProcPerNode rdzvBackend rdzvConf rdzvHost
        rdzvId rdzvPort standalone""",
    "RunPolicy": """activeDeadlineSeconds backoffLimit cleanPodPolicy managedBy schedulingPolicy:SchedulingPolicy
        suspend ttlSecondsAfterFinished""",
    "SchedulingPolicy": "minAvailable minResources priorityClass queue scheduleTimeoutSeconds",
}

SUSPEND: Path = ("spec", "runPolicy", "suspend")


def shape_of(specs: str, template: Shape = POD_TEMPLATE, **more: Shape) -> Shape:
    """`specs` is the field that holds the roles."""
    roles = map_of(fields("template", replicas=count, template=template))
    spec = fields(specs, **{specs: roles}, runPolicy=_RUN_POLICY, **more)
    return resource("spec", spec=spec, status=fields(conditions=CONDITIONS))


def roles_of(obj: Json, specs: str, default_replicas: Mapping[str, int]) -> dict[str, Role]:
    """The API server sorts a map's keys and a file does not. So the roles are sorted, as group names depend on that."""
    roles: dict[str, Role] = {}
    for key, entry in sorted(obj["spec"][specs].items(), key=lambda item: item[0].lower()):
        name, field = key.lower(), f"spec.{specs}.{key}"
        if name in roles:
            raise Invalid([error(codes.INVALID_FIELD, field, f"{quoted(name)} is used twice.", "Remove one of them.")])
        if entry is not None:
            pods = default_replicas.get(name, 1) if entry.get("replicas") is None else entry["replicas"]
            path = ("spec", specs, key, "template")
            roles[name] = Role(name, entry["template"], path, f"{field}.replicas", parallelism=pods, minimum=pods)
    return roles


def with_fewest_workers(obj: Json, roles: dict[str, Role], elastic: Json | None = None) -> dict[str, Role]:
    """Only workers can start with fewer pods than their `replicas`, and never with none."""
    worker, available = roles.get(WORKER), dig(obj, "spec", "runPolicy", "schedulingPolicy", "minAvailable")
    if not worker or (available is None and elastic is None):
        return roles
    others = sum(role.pods for role in roles.values()) - worker.pods

    def workers(pods: int | None) -> int:
        return worker.pods if pods is None else min(worker.pods, max(pods, 1))

    least, most = dig(elastic, "minReplicas"), dig(elastic, "maxReplicas")
    least = most if least is None else least
    if available is not None:
        minimum = earlier = workers(available - others)
    else:  # torchrun counts every pod, and so the Master too.
        nodes = _fewest_nodes(worker, least)
        minimum, earlier = workers(None if nodes is None else nodes - others), workers(least)
    return roles | {WORKER: replace(worker, minimum=minimum, most=most, first_rules_minimum=earlier)}


def _fewest_nodes(worker: Role, least: int | None) -> int | None:
    """A `--nnodes` in the command beats the range that the operator passes. None means that all pods are needed."""
    flag_value = next(filter(None, map(commands.nnodes_of, worker.pod["spec"]["containers"])), None)
    if flag_value is None or "PET_NNODES" in flag_value:
        return least
    low, is_range, _ = flag_value.partition(":")
    if not is_range:
        return None
    return int(low) if low.isascii() and low.isdigit() and len(low) < 10 else least


def workload_of(kind: Kind, obj: Json, roles: Sequence[Role], problems: Sequence[Finding] = ()) -> Workload:
    run_policy = obj["spec"].get("runPolicy") or {}
    queue, priority_class = (dig(run_policy, "schedulingPolicy", key) for key in ("queue", "priorityClass"))
    return Workload(
        kind,
        obj,
        labels_of(obj),
        tuple(roles),
        Editable.TEMPLATES,
        suspended=bool(run_policy.get("suspend")),
        managed_by=foreign_manager(run_policy, *_CONTROLLERS),
        queues=(Named(queue, f"{_POLICY}.queue"),) if queue else (),
        classes=(Named(priority_class, f"{_POLICY}.priorityClass"),) if priority_class else (),
        problems=(*problems, *_check_min_available(run_policy, roles)),
    )


def pods_left(workload: Workload, pods: Sequence[Json]) -> PodsLeft:
    """The operator keeps a pod that has ended and replaces a missing one. A finished job's other pods can run on."""
    live = pods_of_live_roles(workload, pods, role_of_pod)
    if has_finished(workload.obj):
        return {role.name: {0: 1} for role in workload.roles} | {group.role.name: {group.live: 1} for group in live}
    return {group.role.name: {max(group.live, group.role.pods - group.ended): 1} for group in live}


def has_finished(obj: Json) -> bool:
    return is_true(obj, "Succeeded", "Failed")


def role_of_pod(pod: Json, workload: Workload) -> str:
    """The MPI operator writes only the second label. The training-operator uses that one for the leading role."""
    labels = labels_of(pod)
    role = labels.get("training.kubeflow.org/replica-type") or labels.get("training.kubeflow.org/job-role", "")
    return role.lower()


def _check_min_available(run_policy: Json, roles: Sequence[Role]) -> Iterator[Finding]:
    available, pods = dig(run_policy, "schedulingPolicy", "minAvailable") or 0, sum(role.pods for role in roles)
    if available > pods:
        problem = f"this is {available}, but the job has only {counted(pods, 'pod')}. Those will start together."
        yield warning(codes.MIN_AVAILABLE_ABOVE_ALL, f"{_POLICY}.minAvailable", problem, f"Use at most {pods}.")


def _read(kind: Kind, specs: str, is_elastic: bool, obj: Json, cache: Cache) -> Workload:
    elastic = obj["spec"].get("elasticPolicy") if is_elastic else None
    return workload_of(kind, obj, list(with_fewest_workers(obj, roles_of(obj, specs, {}), elastic).values()))


def _integration(
    name: str, specs: str, *, is_elastic: bool = False, need_each_other: bool = False, scales: bool = False
) -> Integration:
    kind = register(Kind(GROUP, ("v1",), name, f"{name.lower()}s"))
    return Integration(
        kind=kind,
        names=(name.lower(),),
        operator="the training-operator",
        shape=shape_of(specs, TEMPLATE_WITH_COMMANDS if is_elastic else POD_TEMPLATE, elasticPolicy=_ELASTIC_POLICY),
        read=partial(_read, kind, specs, is_elastic),
        has_finished=has_finished,
        suspend=SUSPEND,
        pods=Pods(
            templates=(f"{specs}{{}}.template",),
            scaled_by=("spec", specs, "Worker", "replicas") if scales else (),
            users=(TRAINING_OPERATOR,),
            left=pods_left,
            parts=MEMBER_PODS,
            name_labels=NAME_LABELS,
            role_of=role_of_pod,
            can_be_requeued=lambda job: True,
            need_each_other=need_each_other,
        ),
        api_fields=ApiFields(f"{name}Spec", FIELDS),
    )


PYTORCH_JOB = _integration("PyTorchJob", "pytorchReplicaSpecs", is_elastic=True, need_each_other=True, scales=True)
TF_JOB = _integration("TFJob", "tfReplicaSpecs")
XGBOOST_JOB = _integration("XGBoostJob", "xgbReplicaSpecs")
PADDLE_JOB = _integration("PaddleJob", "paddleReplicaSpecs", scales=True)  # Its operator ignores its elasticPolicy.
JAX_JOB = _integration("JAXJob", "jaxReplicaSpecs", need_each_other=True, scales=True)
