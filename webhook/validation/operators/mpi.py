"""The MPIJob: the MPI operator's `pkg/apis/kubeflow/validation` for v2beta1, and the training-operator's for v1."""

from collections.abc import Iterator

from webhook.model.finding import Finding, quoted
from webhook.model.shape import Fault, fields, one_of
from webhook.model.tree import dig
from webhook.validation.operators import training
from webhook.validation.operators.operator import (
    Leftovers,
    Operator,
    as_errors,
    as_warnings,
    check_name_length,
    find_name_faults,
    name_of,
)
from webhook.validation.rules import number
from webhook.workloads.kinds import mpijob
from webhook.workloads.kinds.kubeflow import WORKER
from webhook.workloads.workload import Workload

_ROLES = ("Launcher", "Worker")
_RESTART_POLICY = one_of("Never", "OnFailure")
_SPEC = fields(
    slotsPerWorker=number(0),
    mpiImplementation=one_of("OpenMPI", "Intel", "MPICH"),
    runPolicy=fields(
        cleanPodPolicy=one_of("None", "Running", "All"),
        ttlSecondsAfterFinished=number(0),
        activeDeadlineSeconds=number(0),
        backoffLimit=number(0),
    ),
)


def _check(workload: Workload) -> Iterator[Finding]:
    name = name_of(workload)
    yield from training.check_role_names(workload, _ROLES)
    if mpijob.is_v1(workload.obj):
        yield from as_warnings(_find_case_faults(workload), "The training-operator may reject the job.")
        yield from training.check_restart_policies(workload, training.RESTART_POLICY)
        yield from check_name_length(name, "", "pods' labels")
        return
    yield from as_errors((*_find_case_faults(workload), *_find_volume_faults(workload)))
    yield from training.check_restart_policies(workload, _RESTART_POLICY)
    yield from as_errors(_SPEC.faults(workload.obj["spec"]), ("spec",))
    yield from as_errors(find_name_faults(name, "the MPI operator"))
    # The operator tests the name even if there are no workers.
    last = max((role.pods - 1 for role in workload.roles if role.name == WORKER and role.pods), default=0)
    yield from check_name_length(name, f"-worker-{last}", "pods' names")


def _find_case_faults(workload: Workload) -> Iterator[Fault]:
    for role in workload.roles:
        if (spelling := role.name.capitalize()) in _ROLES and role.path[2] != spelling:
            problem = f"the operator knows this role only as {quoted(spelling)}."
            yield Fault(role.path[:3], problem, f"Rename it to {quoted(spelling)}.")


def _find_volume_faults(workload: Workload) -> Iterator[Fault]:
    for role in workload.roles:
        volumes = role.pod["spec"].get("volumes")
        added = ("ssh-auth",) if role.name == WORKER else ("ssh-auth", "mpi-job-config")
        for index, volume in enumerate(volumes if type(volumes) is list else ()):
            if (name := dig(volume, "name")) in added:
                problem = f"the MPI operator adds a volume named {quoted(name)} too, so no pod can be made."
                yield Fault((*role.path, "spec", "volumes", index, "name"), problem, "Rename it, and its mounts.")


def _find_deadlines(workload: Workload) -> list[str]:
    """The MPI operator copies the deadline to the launcher's Job. A launcher that is created late does not wait."""
    return [] if any(role.after for role in workload.roles) else training.find_deadlines(workload)


def _find_leftovers(workload: Workload) -> Leftovers | None:
    """Workers only wait for the launcher's commands, and never exit. Under v2beta1 a TTL deletes only the launcher."""
    spec = workload.obj["spec"]
    cleans_as_v1 = spec.get("cleanPodPolicy") in ("Running", "All") or training.is_deleted_soon(spec)
    if not training.keeps_pods(spec) or (mpijob.is_v1(workload.obj) and cleans_as_v1):
        return None
    workers = [role for role in workload.roles if role.name == WORKER]
    return Leftovers(workers, training.CLEAN_POD_POLICY, "the launcher has ended", training.CLEAN_UP)


OPERATORS = {
    mpijob.KIND: Operator(
        check=_check,
        find_deadlines=_find_deadlines,
        find_leftovers=_find_leftovers,
        min_member_field=training.MIN_AVAILABLE,
    )
}
