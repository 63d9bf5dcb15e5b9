"""When the node check applies, and when it is certain enough to refuse. docs/nodes.md explains the rules."""

from collections.abc import Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from webhook import kueue
from webhook.gangs.gang import Member
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.kueue.ceilings import quotas_of
from webhook.model import kinds
from webhook.model.cache import ABSENT, MALFORMED, UNKNOWN, Cache, Missing
from webhook.model.finding import Finding, error, warning
from webhook.model.kinds import Ref
from webhook.model.node_index import NodeIndex
from webhook.model.placement import TOLERATIONS
from webhook.model.settings import AUTOSCALED, FIXED
from webhook.model.tree import Json, annotations_of, dig, field_name
from webhook.nodes.assumptions import WATCH, Assumptions, assumptions_in
from webhook.nodes.pod import Fit
from webhook.nodes.selection import why_label_is_missing
from webhook.nodes.spread import find_fits, needs_several_nodes
from webhook.nodes.workload import Misfit, misfits
from webhook.plan.plan import Plan
from webhook.policy.own_scheduling import NO_PREFERENCE, find_hami_resource
from webhook.schedulers import SCHEDULERS, kai
from webhook.workloads.kinds import jobset, leaderworkerset
from webhook.workloads.workload import Role, Workload

_EXCLUSIVE_KEYS = (jobset.EXCLUSIVE, leaderworkerset.EXCLUSIVE)


def check_nodes(plan: Plan) -> Iterator[Finding]:
    if plan.namespace.nodes == AUTOSCALED or not (assumed := _make_assumptions(plan)):
        return
    workload, cache, nodes = plan.workload, plan.cache, plan.cache.nodes()
    local_queue = kueue.local_queue_of(workload.labels, cache)
    demands = plan.demands if plan.groups and not workload.group else ()  # The Pods of a group may differ.
    for field, obstacle, roles, in_doubt in (
        *_find_exclusive_misfit(workload, nodes.index, assumed),
        *misfits(list_members(plan), demands, nodes.index, assumed, cache),
    ):
        certain = nodes.current and not in_doubt and not _is_optional(roles, workload)
        if plan.namespace.nodes == FIXED and certain and (local_queue or not _may_be_edited(workload)):
            yield error(obstacle.code, field, obstacle.problem, obstacle.fix)
        else:
            fix = f"{obstacle.fix} It will wait unless such nodes are added."
            yield warning(obstacle.code, field, obstacle.problem, fix)


def find_usable_nodes(plan: Plan, members: Sequence[Member]) -> list[Fit] | None:
    """Return the nodes that each member may use, or None if that is unknown or some member has none."""
    assumed = _make_assumptions(plan)
    return find_fits(members, plan.cache.nodes().index, assumed, plan.cache) if assumed else None


def span_nodes(plan: Plan, members: Sequence[Member]) -> bool:
    """Return whether it is known that no one node holds all of these pods."""
    fits = find_usable_nodes(plan, members)
    return bool(fits and needs_several_nodes(members, fits, plan.cache.nodes().index))


def _make_assumptions(plan: Plan) -> Assumptions | None:
    """Return None if nothing can be said about the workload's nodes."""
    workload, cache = plan.workload, plan.cache
    if not workload.roles or not plan.settings[WATCH]:
        return None
    nodes = cache.nodes()
    if not nodes.index.everyone or not _is_placed_by_kubernetes_rules(plan):
        return None
    assumed = assumptions_in(workload.namespace, nodes, cache, plan.settings)
    if plan.scheduler is kai.SCHEDULER:
        assumed = replace(assumed, applies_spread_constraints=False)
    if local_queue := kueue.local_queue_of(workload.labels, cache):
        if (added := _flavor_tolerations(workload.namespace, local_queue, cache)) is None:
            return None
        assumed = replace(assumed, tolerations=(*assumed.tolerations, *added))
    return assumed


def _find_exclusive_misfit(workload: Workload, index: NodeIndex, assumed: Assumptions) -> list[Misfit]:
    """Under exclusive placement, the operator's webhook gives the pods a required affinity on the annotation's key."""
    for role in workload.roles:
        if not role.exclusive or not role.pods:
            continue
        holders = (
            (role.job or {}, role.origin, role.job_path),
            (workload.inherited, role.origin, ()),
            (workload.obj, "", ()),
        )
        for (holder, origin, path), annotation in product(holders, _EXCLUSIVE_KEYS):
            if key := annotations_of(holder).get(annotation):
                if index.labels.having(key) or key.startswith(assumed.ignored_labels):
                    break
                field = origin + field_name((*path, "metadata", "annotations", annotation))
                return [Misfit(field, why_label_is_missing(key, index), (role,), in_doubt=False)]
    return []


def _is_placed_by_kubernetes_rules(plan: Plan) -> bool:
    """Nothing is known about a scheduler that is not the namespace's, or one that counts devices in its own way."""
    scheduler = SCHEDULERS.get(plan.namespace.scheduler)
    if scheduler and scheduler.takes_over:
        return False
    usual = (*NO_PREFERENCE, plan.policy.scheduler_name)
    names = (role.pod["spec"].get("schedulerName") or role.additions.scheduler_name for role in plan.workload.roles)
    return all(name in usual for name in names) and not any(map(find_hami_resource, plan.workload.roles))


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


def list_members(plan: Plan) -> list[Member]:
    """Return one member for each role that has pods."""
    holders = plan.gangs or plan.demands  # A scheduler's own kinds have no gangs of ours.
    members = {member.role.name: member for holder in holders for member in holder.members if member.role.pods}
    defaults = defaults_in(plan.cache, plan.workload.namespace)
    for role in plan.workload.roles:
        if role.pods and role.name not in members:  # It is in no gang, as a Ray group that may shrink to nothing.
            members[role.name] = Member(role, 0, 0, pod_requests(role.full_pod, defaults, plan.cache))
    return list(members.values())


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
