"""When the node check applies, and when it is certain enough to refuse. docs/nodes.md explains the rules."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webhook import kueue
from webhook.checks.request import Request
from webhook.gangs.gang import Member
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.kueue.ceilings import quotas_of
from webhook.model import kinds
from webhook.model.cache import ABSENT, MALFORMED, UNKNOWN, Cache, Missing
from webhook.model.finding import Finding, error, warning
from webhook.model.kinds import Ref
from webhook.model.placement import TOLERATIONS
from webhook.model.settings import AUTOSCALED, FIXED
from webhook.model.tree import Json, dig
from webhook.nodes.assumptions import WATCH, assumptions_in
from webhook.nodes.workload import misfits
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.schedulers import SCHEDULERS
from webhook.workloads.workload import Role, Workload


def check_nodes(request: Request) -> Iterator[Finding]:
    workload, cache, plan = request.workload, request.cache, request.plan
    if request.namespace.nodes == AUTOSCALED or not workload.roles or not request.settings[WATCH]:
        return
    nodes = cache.nodes()
    if not nodes.index.everyone or not _is_placed_by_kubernetes_rules(request):
        return
    assumed = assumptions_in(workload.namespace, nodes, cache, request.settings)
    if local_queue := kueue.local_queue_of(workload.labels, cache):
        if (added := _flavor_tolerations(workload.namespace, local_queue, cache)) is None:
            return
        assumed = replace(assumed, tolerations=(*assumed.tolerations, *added))

    demands = plan.submission.demands if plan.groups and not workload.group else ()  # The Pods of a group may differ.
    for field, obstacle, roles, in_doubt in misfits(_members(request), demands, nodes.index, assumed, cache):
        certain = nodes.current and not in_doubt and not _is_optional(roles, workload)
        if request.namespace.nodes == FIXED and certain and (local_queue or not _may_be_edited(workload)):
            yield error(obstacle.code, field, obstacle.problem, obstacle.fix)
        else:
            fix = f"{obstacle.fix} It will wait unless such nodes are added."
            yield warning(obstacle.code, field, obstacle.problem, fix)


def _is_placed_by_kubernetes_rules(request: Request) -> bool:
    """Nothing is known about a scheduler that is not the namespace's, or one that counts devices in its own way."""
    scheduler = SCHEDULERS.get(request.namespace.scheduler)
    if scheduler and scheduler.takes_over:
        return False
    group, usual = request.workload.explicit_group, (*NO_PREFERENCE, request.resolved.policy.scheduler_name)
    default = group.scheduler_name if group else ""
    return all((role.pod["spec"].get("schedulerName") or default) in usual for role in request.workload.roles)


def _flavor_tolerations(namespace: str, local_queue: str, cache: Cache) -> list[Json] | None:
    """Return every toleration that Kueue might add, or None if nothing can be said about the job's nodes."""
    ref = kueue.cluster_queue_of(namespace, local_queue, cache)
    queue = cache.get(ref) if ref else ABSENT
    if isinstance(queue, Missing):
        return None
    if dig(queue, "spec", "admissionChecksStrategy", "admissionChecks") or dig(queue, "spec", "admissionChecks"):
        return None  # An admission check can bring nodes, or send the job to another cluster.
    tolerations: list[Json] = []
    for name in dict.fromkeys(slot.flavor for slot in quotas_of(queue)):
        flavor = cache.get(Ref(kinds.FLAVOR, name))
        given = dig(flavor, "spec", "tolerations") or []
        if flavor in (UNKNOWN, MALFORMED) or TOLERATIONS.faults(given):
            return None
        tolerations += given
    return tolerations


def _members(request: Request) -> list[Member]:
    """Return one member for each role that has pods."""
    submission = request.plan.submission
    holders = submission.demands if submission.workload.explicit_group else submission.gangs
    members = [member for each in holders for member in each.members if member.role.pods]
    for role in () if submission.workload.explicit_group else submission.workload.roles:
        if role.pods and not role.minimum:  # It is in no gang, as a Ray worker group that may shrink to nothing.
            defaults = defaults_in(request.cache, submission.workload.namespace)
            members.append(Member(role, 0, 0, pod_requests(role.full_pod, defaults, request.cache)))
    return members


def _may_be_edited(workload: Workload) -> bool:
    """The selectors and tolerations of a suspended job or a gated pod can still be changed."""
    return workload.suspended or any(role.pod["spec"].get("schedulingGates") for role in workload.roles)


def _is_optional(roles: Sequence[Role], workload: Workload) -> bool:
    """Return whether a job that sets its own minimum, as a Volcano Job does, can start without these roles."""
    if not (group := workload.explicit_group):
        return not any(role.minimum for role in roles)
    if group.min_member >= sum(role.minimum for role in workload.roles) and any(role.minimum for role in roles):
        return False  # Each role's own minimum applies.
    return sum(role.pods for role in workload.roles) - sum(role.pods for role in roles) >= group.min_member
