"""Kubeflow's training-operator v1 (its `pkg/webhooks`), and the Services that it makes for each pod."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from webhook.model import codes
from webhook.model.finding import Finding, Suggestion, counted, error, quoted, warning
from webhook.model.shape import Fault, Shape, one_of
from webhook.model.tree import Json, dig, field_name
from webhook.validation.operators.operator import (
    Leftovers,
    Operator,
    as_errors,
    check_name_length,
    find_name_faults,
    find_set_field,
    is_positive,
    name_of,
)
from webhook.workloads import commands
from webhook.workloads.kinds import kubeflow
from webhook.workloads.workload import Role, Workload

NAME = "the training-operator"
RESTART_POLICY = one_of("Always", "OnFailure", "Never", "ExitCode")
MIN_AVAILABLE = "spec.runPolicy.schedulingPolicy.minAvailable"
CLEAN_POD_POLICY = "spec.runPolicy.cleanPodPolicy"
CLEAN_UP = 'Set cleanPodPolicy to "Running".'

_SHORT_TTL = 600  # The operator deletes the job after its TTL, and with it the pods.


class _Framework(NamedTuple):
    container: str  # The operator reads each role's port from the container of this name.
    roles: tuple[str, ...]  # If this is empty, any name will do.
    has_one_master: bool = False
    needs_master: bool = False


def check_role_names(workload: Workload, known: Collection[str]) -> Iterator[Finding]:
    lowered = {name.lower() for name in known}
    for role in workload.roles:
        if role.name not in lowered:
            kind, key = workload.kind.name, str(role.path[2])
            problem = f"the kind {kind} has no role {quoted(key)}, so the job cannot run as it is written."
            yield error(codes.REJECTED_BY_OPERATOR, field_name(role.path[:3]), problem, Suggestion(key, known))


def check_restart_policies(workload: Workload, policies: Shape) -> Iterator[Finding]:
    for role in workload.roles:
        path = (*role.path[:3], "restartPolicy")
        yield from as_errors(policies.faults(dig(workload.obj, *path)), path)


def find_deadlines(workload: Workload) -> list[str]:
    return find_set_field(workload.obj, "spec", "runPolicy", "activeDeadlineSeconds")


def keeps_pods(spec: Json) -> bool:
    return dig(spec, "runPolicy", "cleanPodPolicy") in (None, "", "None")


def is_deleted_soon(spec: Json) -> bool:
    seconds = dig(spec, "runPolicy", "ttlSecondsAfterFinished")
    return type(seconds) is int and seconds <= _SHORT_TTL


def _check(framework: _Framework, workload: Workload) -> Iterator[Finding]:
    name = name_of(workload)
    yield from as_errors(find_name_faults(name, NAME))
    suffixes = (f"-{role.name}-{role.pods - 1}" for role in workload.roles if role.pods)
    yield from check_name_length(name, max(suffixes, key=len, default=""), "Services' names")
    yield from check_role_names(workload, framework.roles) if framework.roles else ()
    yield from check_restart_policies(workload, RESTART_POLICY)
    yield from as_errors(_find_role_faults(framework, workload))
    if framework is _PYTORCH:
        yield from _check_elastic_policy(workload)


def _find_role_faults(framework: _Framework, workload: Workload) -> Iterator[Fault]:
    for role in workload.roles:
        names = [container["name"] for container in role.pod["spec"]["containers"]]
        if framework.container in names:
            yield from _find_port_faults(role, names.index(framework.container)) if role.pods else ()
        else:
            problem = f"{NAME} needs a container named {quoted(framework.container)} in each role."
            path = (*role.path, "spec", "containers", 0, "name")
            yield Fault(path, problem, f"Rename the main container to {quoted(framework.container)}.")
    masters = [role for role in workload.roles if role.name in ("master", "chief")]
    if framework.has_one_master and masters and masters[0].pods != 1:
        problem = f"the job must have exactly one Master, and it has {masters[0].pods}."
        yield Fault((*masters[0].path[:3], "replicas"), problem, "Set replicas to 1, and make the others Workers.")
    if framework.needs_master and workload.roles and not masters:
        yield Fault(workload.roles[0].path[:2], "the job has no Master.", "Add a Master with replicas: 1.")
    if len(masters) > 1 and not framework.roles:
        yield Fault(masters[1].path[:3], "a job cannot have both a Chief and a Master.", "Remove one of them.")


def _find_port_faults(role: Role, container: int) -> Iterator[Fault]:
    """Each pod's Service gets these ports beside the operator's own, and a Service of several must name them all."""
    at = ("spec", "containers", container, "ports")
    ports = dig(role.pod, *at)
    for index, port in enumerate(ports if type(ports) is list else ()):
        if not dig(port, "name"):
            problem = f"this port has no name, so {NAME} cannot create the pods' Services."
            yield Fault((*role.path, *at, index, "name"), problem, "Give the port a name.")


def _check_elastic_policy(workload: Workload) -> Iterator[Finding]:
    """The operator gives torchrun the policy's range as `--nnodes`. It never creates more pods to reach that."""
    if (policy := workload.obj["spec"].get("elasticPolicy")) is None:
        return
    least, most = policy.get("minReplicas"), policy.get("maxReplicas")
    key = "minReplicas" if least is not None else "maxReplicas"
    field, needed, pods = f"spec.elasticPolicy.{key}", policy.get(key) or 0, sum(role.pods for role in workload.roles)
    if is_positive(least) and most is not None and least > most:
        problem = f"torchrun does not start with minReplicas, {least}, above maxReplicas, {most}."
        yield warning(codes.TOO_FEW_PODS, field, problem, "Lower minReplicas, or raise maxReplicas.")
    elif needed > pods and not policy.get("metrics") and not any(map(_sets_own_range, workload.roles)):
        problem = f"torchrun will wait for {needed} pods, but the job has only {counted(pods, 'pod')}."
        yield warning(codes.TOO_FEW_PODS, field, problem, f"Raise the Worker's replicas, or set {key} to {pods}.")


def _sets_own_range(role: Role) -> bool:
    values = map(commands.nnodes_of, role.pod["spec"]["containers"])
    return any(value and "PET_NNODES" not in value for value in values)


def _find_leftovers(workload: Workload) -> Leftovers | None:
    spec = workload.obj["spec"]
    if not find_deadlines(workload) or not keeps_pods(spec) or is_deleted_soon(spec):
        return None
    return Leftovers(workload.roles, CLEAN_POD_POLICY, "the job has passed its activeDeadlineSeconds", CLEAN_UP)


_PYTORCH = _Framework("pytorch", ("Master", "Worker"), has_one_master=True)
OPERATORS = {
    integration.kind: Operator(
        check=partial(_check, framework),
        uses_cluster_dns=lambda workload: True,
        find_deadlines=find_deadlines,
        find_leftovers=_find_leftovers,
        min_member_field=MIN_AVAILABLE,
        runs_pytorch=framework is _PYTORCH,
    )
    for integration, framework in (
        (kubeflow.PYTORCH_JOB, _PYTORCH),
        (kubeflow.TF_JOB, _Framework("tensorflow", ())),
        (kubeflow.XGBOOST_JOB, _Framework("xgboost", ("Master", "Worker"), has_one_master=True, needs_master=True)),
        (kubeflow.PADDLE_JOB, _Framework("paddle", ("Master", "Worker"))),
        (kubeflow.JAX_JOB, _Framework("jax", ("Worker",))),
    )
}
