"""Requests to Kueue's topology-aware scheduling that it can never meet, so that the job stays suspended.

These are only warnings, because Kueue ignores the annotations while its feature gate is off.
"""

from collections.abc import Iterator, Mapping

from webhook import kueue
from webhook.checks.nodes import find_usable_nodes, list_members
from webhook.gangs.gang import Member
from webhook.kueue.ceilings import quotas_of
from webhook.kueue.flavors import can_be_matched, mismatch, topology_request
from webhook.model import codes, kinds
from webhook.model.cache import look_up
from webhook.model.finding import Finding, LazyFix, Suggestion, counted, quoted, warning
from webhook.model.kinds import Kind, Ref, register
from webhook.model.settings import AUTOSCALED
from webhook.model.shape import fields, list_of, text
from webhook.model.tree import Json, annotations_of, dig
from webhook.model.watch import NAME_ONLY, Watch
from webhook.nodes.spread import find_largest_domain
from webhook.plan.plan import Plan
from webhook.workloads.workload import Role

TOPOLOGY = register(Kind(kinds.FLAVOR.group, (*kinds.FLAVOR.versions, "v1alpha1"), "Topology", "topologies", False))
_SPEC = fields(levels=list_of(fields("nodeLabel", nodeLabel=text)))
WATCH = Watch(TOPOLOGY, fields("metadata", metadata=NAME_ONLY, spec=_SPEC), optional=True)

_REQUIRED = "kueue.x-k8s.io/podset-required-topology"
_PREFERRED = "kueue.x-k8s.io/podset-preferred-topology"
_SLICE = "kueue.x-k8s.io/podset-slice-required-topology"
_SLICE_SIZE = "kueue.x-k8s.io/podset-slice-size"
_MOST_ROLES = 18  # Kueue admits no workload with more.


def check_topology(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    if not plan.policy.local_queue or not any(map(topology_request, workload.roles)):
        return
    ref = kueue.cluster_queue_of(workload.namespace, plan.policy.local_queue, plan.cache)
    names = dict.fromkeys(slot.flavor for slot in quotas_of(look_up(plan.cache, ref))) if ref else {}
    flavors = [look_up(plan.cache, Ref(kinds.FLAVOR, name)) for name in names] if can_be_matched(workload.roles) else []
    for member in list_members(plan)[:_MOST_ROLES]:
        role, annotations = member.role, annotations_of(member.role.pod)
        if not topology_request(role):
            continue
        levels = _list_levels(plan, [flavor for flavor in flavors if not mismatch(role, flavor)])
        findings = [*_check_levels(role, annotations, levels), *_check_slice_size(role, annotations)]
        yield from findings or _check_room(plan, member, annotations)


def _list_levels(plan: Plan, flavors: list[Json]) -> list[list[str]]:
    """List the levels of each Topology that the pods may get, from the widest. Return none if one is unknown."""
    names = dict.fromkeys(filter(None, (dig(flavor, "spec", "topologyName") for flavor in flavors)))
    topologies = [dig(look_up(plan.cache, Ref(TOPOLOGY, name)), "spec", "levels") for name in names]
    return [[level["nodeLabel"] for level in levels] for levels in topologies] if all(flavors + topologies) else []


def _check_levels(role: Role, annotations: Mapping[str, str], topologies: list[list[str]]) -> Iterator[Finding]:
    known = {level for levels in topologies for level in levels}
    for key in (_REQUIRED, _PREFERRED, _SLICE) if topologies else ():
        if (level := annotations.get(key)) and level not in known:
            problem = f"{quoted(level)} is not a level of the queue's Topology, so the job stays suspended."
            yield _warn(role, key, problem, Suggestion(level, known))
    outer, inner = annotations.get(_REQUIRED) or annotations.get(_PREFERRED), annotations.get(_SLICE)
    orders = [levels.index(inner) < levels.index(outer) for levels in topologies if outer in levels and inner in levels]
    if orders and all(orders):
        problem = f"the slices' level is wider than {quoted(outer)}, which is for all pods, so the job stays suspended."
        yield _warn(role, _SLICE, problem, "Swap the two levels.")


def _read_slice_size(role: Role, annotations: Mapping[str, str]) -> int:
    """Return 0 if there is no valid size. In a JobSet, each Job is one slice by default."""
    if (size := annotations.get(_SLICE_SIZE)) is None:
        return role.parallelism if role.job and role.job_path else 0
    return int(size) if size.isdecimal() and len(size) < 10 else 0


def _check_slice_size(role: Role, annotations: Mapping[str, str]) -> Iterator[Finding]:
    if _SLICE not in annotations:
        return
    fix = f"Set {_SLICE_SIZE} to a number that divides {role.pods}."
    if not (size := _read_slice_size(role, annotations)):
        yield _warn(role, _SLICE_SIZE, "Kueue needs a slice size of 1 or more.", fix)
    elif role.pods % size:
        problem = f"slices of {size} do not divide {counted(role.pods, 'pod')}, so Kueue cannot place all of them."
        yield _warn(role, _SLICE_SIZE, problem, fix)


def _check_room(plan: Plan, member: Member, annotations: Mapping[str, str]) -> Iterator[Finding]:
    if plan.namespace.nodes == AUTOSCALED or not (fits := find_usable_nodes(plan, [member])):
        return
    role, index = member.role, plan.cache.nodes().index
    smallest = kueue.at_its_smallest(plan.workload, plan.cache)
    needed = role.pods if smallest is plan.workload else smallest.roles[0].pods
    for key, pods in ((_REQUIRED, needed), (_SLICE, _read_slice_size(role, annotations))):
        if not (level := annotations.get(key)):
            continue
        if (most := find_largest_domain(level, fits[0].usable, fits[0].requests, pods, index)) >= pods:
            continue
        if most:
            problem = f"{pods} pods must share one value of {quoted(level)}, but the nodes of any one hold {most}."
            fix = f"Use a wider level, or {_PREFERRED}." if key == _REQUIRED else "Use a wider level or smaller slices."
        else:
            problem, fix = f"no node that these pods may use has the label {quoted(level)}.", "Use another level."
        yield _warn(role, key, f"{problem} The job stays suspended unless nodes are added.", fix)


def _warn(role: Role, key: str, problem: str, fix: str | LazyFix) -> Finding:
    return warning(codes.KUEUE_TOPOLOGY_MISMATCH, role.field("metadata", "annotations", key), problem, fix)
