"""The node check of a whole workload: one pod of each role, and then the pods that must run together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from webhook.gangs.demand import Demand
from webhook.gangs.gang import Member
from webhook.gangs.requests import asked_by
from webhook.model import kinds
from webhook.model.cache import Cache, Missing
from webhook.model.kinds import Ref
from webhook.model.node_index import NodeIndex
from webhook.model.placement import PLACEMENT
from webhook.model.tree import Json
from webhook.nodes.assumptions import Assumptions
from webhook.nodes.gang import Part, why_gang_does_not_fit
from webhook.nodes.obstacle import Obstacle
from webhook.nodes.pod import Fit, find_obstacles, fit_of, is_in_doubt
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role

_PROVISIONING_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
_MOST_MISFITS = 10  # Explaining one costs far more than finding it.
_MOST_WAITED_FOR = 600


class Misfit(NamedTuple):
    field: str
    obstacle: Obstacle
    roles: tuple[Role, ...]
    in_doubt: bool  # A node that these roles select does not say how many devices it has.


def misfits(
    members: Sequence[Member], demands: Sequence[Demand], index: NodeIndex, assumed: Assumptions, cache: Cache
) -> list[Misfit]:
    """Why the nodes could not hold a pod of one of the `members`, or all the pods of one of the `demands`."""
    fits: dict[str, Fit] = {}
    unplaceable: list[tuple[Role, Fit, bool]] = []
    for member in members:
        if (scheduling := scheduling_of(member.role.pod, cache)) is not None:
            fit = fit_of(member.role.full_pod["spec"], member.requests, scheduling, index, assumed)
            if fit.usable:
                fits[member.role.name] = fit
            else:
                unplaceable.append((member.role, fit, is_in_doubt(fit, index)))
    of_pods = (
        Misfit(_name_field(role, obstacle), obstacle, (role,), in_doubt)
        for role, fit, in_doubt in sorted(unplaceable, key=lambda entry: entry[2])  # The certain ones come first.
        for obstacle in find_obstacles(fit, index)
    )
    return [*islice(of_pods, _MOST_MISFITS), *islice(_find_gang_misfits(demands, fits, index), _MOST_MISFITS)]


def scheduling_of(pod: Json, cache: Cache) -> Json | None:
    """The `scheduling` of a pod's RuntimeClass, which is usually empty. None if nothing can be said about the pod."""
    spec = pod["spec"]
    if spec.get("nodeName") or _PROVISIONING_REQUEST in ((pod.get("metadata") or {}).get("annotations") or ()):
        return None
    if PLACEMENT.faults(spec):
        return None  # The API server will reject it.
    if not spec.get("runtimeClassName"):
        return {}
    runtime_class = cache.get(Ref(kinds.RUNTIME_CLASS, spec["runtimeClassName"]))
    return None if isinstance(runtime_class, Missing) else runtime_class.get("scheduling") or {}


def _find_gang_misfits(demands: Sequence[Demand], fits: Mapping[str, Fit], index: NodeIndex) -> Iterator[Misfit]:
    """A stage that waits for one which does not fit is not reported too."""
    reported: set[str] = set()
    first_stages = (demand for demand in demands if not demand.waits and demand.pods > 1)
    for demand in (*first_stages, *_list_later_stages(demands)):
        known = [(member, fits[member.role.name]) for member in demand.members if member.role.name in fits]
        if reported and any(member.role.name in reported for member, _ in known):
            continue
        parts = [Part(member.pods, member.role.pod, fit.requests, fit.usable) for member, fit in known]
        aside = ", counting those that start earlier and keep running" if demand.waits else ""
        if obstacle := why_gang_does_not_fit(parts, index, aside):
            roles = tuple(member.role for member, _ in known)
            reported.update(role.name for role in roles)
            yield Misfit(demand.field, obstacle, roles, any(is_in_doubt(fit, index) for _, fit in known))


def _list_later_stages(demands: Sequence[Demand]) -> list[Demand]:
    """Each stage includes the roles that it waits for, so testing all of a very long chain would be quadratic work.

    The last stages are kept, because they are the largest.
    """
    kept: list[Demand] = []
    roles = 0
    for demand in reversed(demands):
        if demand.waits and roles < _MOST_WAITED_FOR:
            kept.append(demand)
            roles += len(demand.members)
    return kept[::-1]


def _name_field(role: Role, obstacle: Obstacle) -> str:
    """A request is reported on the container that asks for the most of it, if any does."""
    if not obstacle.resource:
        return role.field("spec", *obstacle.path)
    section, number, container = max(
        containers_of(role.pod), key=lambda entry: asked_by(entry[2]).get(obstacle.resource, 0)
    )
    if obstacle.resource in asked_by(container):
        return role.resources_field(section, number, container["name"])
    return role.field("spec")
