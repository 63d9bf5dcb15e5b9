"""The MPIJob. The MPI operator serves it as v2beta1 and the training-operator as v1, and a cluster has one of them."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error
from webhook.model.kinds import Kind, Ref, register
from webhook.model.shape import text
from webhook.model.tree import Json
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, Pods, RoleChild
from webhook.workloads.kinds import kubeflow
from webhook.workloads.kinds.kubeflow import WORKER
from webhook.workloads.member_pods import MEMBER_PODS
from webhook.workloads.workload import Additions, Dependency, Role, Workload

KIND = register(Kind(kubeflow.GROUP, ("v2beta1", "v1"), "MPIJob", "mpijobs"))

_SPECS = "mpiReplicaSpecs"
_LAUNCHER = "launcher"
_ADDITIONS = Additions(volumes=frozenset({"mpi-job-config", "mpi-job-kubectl", "ssh-auth"}))
_FIELDS = {
    "MPIJobSpec": """cleanPodPolicy launcherCreationPolicy mainContainer mpiImplementation
        mpiReplicaSpecs:ReplicaSpecs runLauncherAsWorker runPolicy:RunPolicy slotsPerWorker
        sshAuthMountPath""",
}


def read(obj: Json, cache: Cache) -> Workload:
    roles = kubeflow.roles_of(obj, _SPECS, {WORKER: 0})
    problems = [*_check_launcher(roles), *(() if is_v1(obj) else _check_workers(roles))]
    if is_v1(obj) or obj["spec"].get("launcherCreationPolicy") != "WaitForWorkersReady":
        roles = kubeflow.with_fewest_workers(obj, roles)
    elif WORKER in roles and (launcher := roles.pop(_LAUNCHER, None)):  # It is created once every worker is Ready.
        roles[_LAUNCHER] = replace(launcher, after=frozenset({Dependency(WORKER, keeps_running=True)}))
    return kubeflow.workload_of(KIND, obj, [replace(role, additions=_ADDITIONS) for role in roles.values()], problems)


def is_v1(obj: Json) -> bool:
    return str(obj.get("apiVersion")).endswith("/v1")


def _list_created(workload: Workload) -> Iterator[Ref]:
    """The training-operator creates the launcher's service account if it is missing, whatever its name."""
    for role in workload.roles if is_v1(workload.obj) else ():
        if role.name == _LAUNCHER and type(name := role.pod["spec"].get("serviceAccountName")) is str:
            yield Ref(kinds.SERVICE_ACCOUNT, name, workload.namespace)


def _check_launcher(roles: Mapping[str, Role]) -> Iterator[Finding]:
    launcher = roles.get(_LAUNCHER)
    if not launcher or launcher.pods != 1:
        field = launcher.size_field if launcher else f"spec.{_SPECS}"
        problem = f"an MPIJob needs exactly one launcher, and this has {launcher.pods if launcher else 'none'}."
        yield error(codes.INVALID_REPLICAS, field, problem, "Give it a Launcher with replicas: 1.")


def _check_workers(roles: Mapping[str, Role]) -> Iterator[Finding]:
    workers = roles.get(WORKER)
    if workers and not workers.pods:
        problem = "the MPI operator does not run a job whose Worker has no replicas, and the default is 0."
        fix = "Set replicas to 1 or more, or remove the Worker."
        yield error(codes.INVALID_REPLICAS, workers.size_field, problem, fix)


INTEGRATION = Integration(
    kind=KIND,
    names=("mpijob",),
    operator="the MPI operator",
    shape=kubeflow.shape_of(_SPECS, launcherCreationPolicy=text),
    read=read,
    creates=_list_created,
    # Under v2beta1 the launcher is a Job. As a workload of its own it would leave the workers waiting for it for ever.
    children=(RoleChild(kinds.JOB, lambda job, owner_name: _LAUNCHER, may_be_moved=True),),
    immutable={("spec", "launcherCreationPolicy"): "AtStartup"},
    has_finished=kubeflow.has_finished,
    suspend=kubeflow.SUSPEND,
    pods=Pods(
        templates=(f"{_SPECS}{{}}.template",),
        users=("system:serviceaccount:mpi-operator:mpi-operator", kubeflow.TRAINING_OPERATOR),
        left=kubeflow.pods_left,
        parts=MEMBER_PODS,
        name_labels=kubeflow.NAME_LABELS,
        role_of=kubeflow.role_of_pod,
        can_be_requeued=lambda job: not is_v1(job),
        need_each_other=True,
    ),
    api_fields=ApiFields("MPIJobSpec", kubeflow.FIELDS | _FIELDS),
)
