"""The nodes that one pod could use, and the reason if there are none."""

from collections.abc import Iterator

from msgspec import Struct

from webhook.gangs.requests import asked_by
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.placement import Taint, extended_resource_tolerations
from webhook.model.quantity import Resources
from webhook.model.tree import Json
from webhook.nodes import selection, size, taints
from webhook.nodes.assumptions import Assumptions
from webhook.nodes.obstacle import Obstacle


class Fit(Struct, frozen=True):
    """One pod against the nodes. Each mask is a part of the one before it."""

    requests: Resources  # Only those that a node must have.
    requirements: list[selection.Requirement]
    selected: Mask
    large_enough: Mask
    usable: Mask
    taints: dict[Taint, Mask]  # Those that it does not tolerate.


def fit_of(spec: Json, requests: Resources, scheduling: Json, index: NodeIndex, assumed: Assumptions) -> Fit:
    """`scheduling` is that field of the pod's RuntimeClass."""
    counted = {
        name: amount
        for name, amount in requests.items()
        if amount and not name.startswith(assumed.ignored_resources) and name not in assumed.device_class_resources
    }
    requirements = selection.requirements_of(spec, scheduling, index, assumed.ignored_labels)
    if "affinity" in spec or "topologySpreadConstraints" in spec:
        requirements += selection.find_topology_keys(spec, index, assumed)
    selected = selection.intersect(requirements, index)
    usable = large_enough = size.select_large(selected, counted, index)
    tolerations = _list_tolerations(spec, scheduling, assumed)
    barring = taints.find_barring(large_enough, tolerations, index, assumed.ignored_taints)
    for tainted in barring.values():
        usable &= ~tainted
    return Fit(counted, requirements, selected, large_enough, usable, barring)


def find_obstacles(fit: Fit, index: NodeIndex) -> Iterator[Obstacle]:
    """Why a pod has no usable node. Its size and the taints are reported only once its names are right."""
    misnamed = list(size.find_missing_resources(fit.requests, index))
    yield from misnamed
    if not fit.selected:
        yield from selection.why_none_matches(fit.requirements, index)
    elif not fit.large_enough and not misnamed:
        yield from size.why_all_are_too_small(fit.selected, fit.requests, index)
    elif fit.large_enough and not fit.usable:
        yield taints.why_all_are_tainted(fit.large_enough, fit.taints)


def is_in_doubt(fit: Fit, index: NodeIndex) -> bool:
    """Whether the pod selects a node whose device plugin is down, so that nobody knows how many devices it has."""
    return bool(fit.selected) and any(fit.selected & index.without_plugin(resource) for resource in fit.requests)


def _list_tolerations(spec: Json, scheduling: Json, assumed: Assumptions) -> Iterator[Json]:
    yield from spec.get("tolerations") or ()
    yield from scheduling.get("tolerations") or ()
    yield from assumed.tolerations
    if assumed.extended_resource_toleration:  # That admission plugin goes by the names, so a request of 0 counts too.
        containers = (*spec["containers"], *(spec.get("initContainers") or ()))
        asked = (name for container in containers for name in asked_by(container))
        yield from extended_resource_tolerations({*assumed.default_resources, *asked})
