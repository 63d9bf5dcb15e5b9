"""The ways in which a workload's pods can bypass the namespace's scheduler.

Each is a warning, unless the namespace has `allowed-queues`. There it would take the pods out of every queue.
"""

from collections.abc import Iterator

from webhook.model import codes, keys
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.tree import field_name
from webhook.policy.namespace import Namespace
from webhook.schedulers.scheduler import Scheduler
from webhook.workloads import INTEGRATIONS
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role, Workload

NO_PREFERENCE = (None, "", "default-scheduler")
_HAMI_RESOURCES = frozenset(
    {
        "nvidia.com/gpumem",
        "nvidia.com/gpumem-percentage",
        "nvidia.com/gpucores",
        "hygon.com/dcumem",
        "hygon.com/dcucores",
    }
)
_NATIVE = "Kubernetes' own gang scheduling"


def check_own_scheduling(workload: Workload, ours: str, namespace: Namespace) -> Iterator[Finding]:
    """`ours` is the schedulerName that the namespace's scheduler has."""
    for role in workload.roles:
        if not (own := _own_scheduling(workload, role, ours)):
            continue
        field, what = own
        if namespace.allowed_queues is None:
            problem = f"this asks for {what}, so the job gets no queue or gang from {quoted(ours)}."
            yield warning(codes.OWN_SCHEDULING, field, problem, "Remove this field to get them.")
        else:
            problem = f"this asks for {what}, which would take the job out of this namespace's queues."
            yield error(codes.OWN_SCHEDULING_NOT_ALLOWED, field, problem, "Remove this field.")


def check_node_names(workload: Workload, namespace: Namespace) -> Iterator[Finding]:
    for role in workload.roles:
        if name := role.pod["spec"].get("nodeName"):
            field, fix = role.field("spec", "nodeName"), "Use a nodeSelector on kubernetes.io/hostname instead."
            problem = f"a pod that names its node, {quoted(name)}, skips the scheduler, and with it"
            if namespace.allowed_queues is None:
                yield warning(codes.NODE_NAME_SET, field, f"{problem} its gang and its queue.", fix)
            else:
                yield error(codes.NODE_NAME_SET, field, f"{problem} the queues that this namespace must use.", fix)


def check_supported(workload: Workload, scheduler: Scheduler, namespace: Namespace) -> Iterator[Finding]:
    """A kind that the scheduler cannot gang is treated as if it had named another scheduler."""
    integration, groups = INTEGRATIONS[workload.kind], scheduler.groups
    if scheduler.container_edits and not integration.pods.can_split:
        reason = "it needs the containers edited"
    elif integration.pods.needs_subgroups and not (groups and (groups.has_subgroups or groups.has_pod_grouper)):
        reason = "it cannot tell the replicas of one group apart"
    else:
        return
    field = namespace.field("labels", keys.SCHEDULER)
    problem = f"scheduler {quoted(scheduler.name)} cannot gang a {workload.kind.name}, because {reason}."
    fix = "Use a namespace that has another scheduler."
    if namespace.allowed_queues is None:
        yield warning(codes.OWN_SCHEDULING, field, f"{problem} Its pods get no queue or gang.", fix)
    else:
        yield error(
            codes.OWN_SCHEDULING_NOT_ALLOWED, field, f"{problem} It would run outside this namespace's queues.", fix
        )


def _own_scheduling(workload: Workload, role: Role, ours: str) -> tuple[str, str] | None:
    """Return the field by which a role brings its own scheduling, and what it asks for."""
    spec = role.pod["spec"]
    name = spec.get("schedulerName")
    if not name and role.additions.scheduler_name not in ("", ours):
        return "spec.schedulerName", f"scheduler {quoted(role.additions.scheduler_name)}"
    # The templates of a scheduler's own kind are never edited, so there the default scheduler is a real choice.
    if name and name != ours and (name not in NO_PREFERENCE or workload.explicit_group):
        return role.field("spec", "schedulerName"), f"scheduler {quoted(name)}"
    for key in ("schedulingGroup", "workloadRef"):
        if spec.get(key) is not None:
            return role.field("spec", key), _NATIVE
    if role.job and role.job["spec"].get("scheduling") is not None:
        return role.origin + field_name((*role.job_path, "spec", "scheduling")), _NATIVE
    if (workload.inherited or workload.obj)["spec"].get("scheduling") is not None:
        return f"{role.origin}spec.scheduling", _NATIVE
    if name != ours and (shared := find_hami_resource(role)):
        return shared, "a GPU share from HAMi's scheduler"
    return None


def find_hami_resource(role: Role) -> str | None:
    """Return the field of such a request. HAMi's webhook takes the pod only if it names no scheduler."""
    for section, index, container in containers_of(role.pod):
        if names := _HAMI_RESOURCES.intersection((container.get("resources") or {}).get("limits") or ()):
            return role.field("spec", section, index, "resources", "limits", min(names))
    return None
