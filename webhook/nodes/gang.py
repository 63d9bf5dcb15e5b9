"""Whether the nodes could hold all the pods that must run at once.

An exact answer is bin packing. Each test here is an upper bound on what the nodes hold, so a gang that fails one
certainly does not fit, and a gang that passes them all still may not.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from webhook.model import codes
from webhook.model.finding import counted
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.quantity import Resources, render
from webhook.model.tree import Json
from webhook.nodes.obstacle import Obstacle, amount_of, amounts_of
from webhook.nodes.one_per_node import why_one_per_node
from webhook.nodes.size import count_places, total_of

_MOST_COMPARED = 16  # Comparing every role with every other would make the work quadratic.
_FEWER = "Use fewer or smaller pods."


class Part(Struct, frozen=True):
    """The pods of one role, each of which has a usable node."""

    pods: int
    template: Json
    requests: Resources
    usable: Mask


def why_gang_does_not_fit(parts: Sequence[Part], index: NodeIndex, aside: str = "") -> Obstacle | None:
    """The first test that fails. `aside` is put after "must run together" in the message."""
    pods = sum(part.pods for part in parts)
    crowded = [part for part in parts if part.usable.bit_count() < pods]
    if not crowded:
        return None  # Every pod could have a node to itself.
    together = f"must run together{aside}"
    tests = _check_one_per_node(crowded, index), _check_places(crowded, index, together)
    return next(chain(*tests, _check_totals(parts, index, together)), None)


def _check_one_per_node(parts: Sequence[Part], index: NodeIndex) -> Iterator[Obstacle]:
    for part in parts:
        nodes = part.usable.bit_count()
        if nodes < part.pods and (reason := why_one_per_node(part.template, part.usable, index)):
            cause, culprit = reason
            problem = f"{part.pods} pods need a node each, because {cause}, but they may use only"
            fix = f"Use fewer pods, or remove {culprit}."
            yield Obstacle(codes.GANG_ABOVE_NODES, f"{problem} {counted(nodes, 'node')}.", fix)


def _check_places(parts: Sequence[Part], index: NodeIndex, together: str) -> Iterator[Obstacle]:
    """A pod also takes a place of another role if it is at least as large, and can use only that role's nodes."""
    alike: dict[tuple[Mask, frozenset[tuple[str, int]]], Part] = {}
    for part in parts:
        key = (part.usable, frozenset(part.requests.items()))
        alike[key] = replace(part, pods=part.pods + alike[key].pods) if key in alike else part
    largest = sorted(alike.values(), key=lambda part: -part.pods)[:_MOST_COMPARED]
    for part in alike.values():
        rivals = sum(other.pods for other in largest if other is not part and _takes_a_place_of(other, part))
        pods = part.pods + rivals
        if (held := count_places(part.usable, part.requests, index, pods)) < pods:
            limiting = _find_limiting(part, index, held)
            size = f" of {'at least ' * bool(rivals)}{amounts_of(limiting)}" if limiting else ""
            problem = f"{pods} pods{size} {together}, but the nodes that they may use hold {held}."
            yield Obstacle(codes.GANG_ABOVE_NODES, problem, _FEWER if limiting else "Use fewer pods.")


def _takes_a_place_of(other: Part, part: Part) -> bool:
    return other.usable | part.usable == part.usable and all(
        other.requests.get(resource, 0) >= amount for resource, amount in part.requests.items()
    )


def _find_limiting(part: Part, index: NodeIndex, held: int) -> Resources:
    """The one request that limits the count, if there is such. It is empty if the nodes' own limit on pods does."""
    singly = ({resource: amount} for resource, amount in part.requests.items())
    limiting = (option for option in ({}, *singly) if count_places(part.usable, option, index, held + 1) <= held)
    return next(limiting, part.requests)


def _check_totals(parts: Sequence[Part], index: NodeIndex, together: str) -> Iterator[Obstacle]:
    needs: dict[str, tuple[int, int, Mask]] = {}
    for part in parts:
        for resource, amount in part.requests.items():
            pods, needed, nodes = needs.get(resource, (0, 0, 0))
            needs[resource] = (pods + part.pods, needed + part.pods * amount, nodes | part.usable)
    for resource, (pods, needed, nodes) in needs.items():
        if (total := total_of(resource, nodes, index, needed)) < needed:
            problem = f"{pods} pods that need {amount_of(resource, needed)} in all {together}"
            problem += f", but the nodes that they may use have {render(resource, total)}."
            yield Obstacle(codes.GANG_ABOVE_NODES, problem, _FEWER)
