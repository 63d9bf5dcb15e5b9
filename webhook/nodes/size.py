"""The nodes that are large enough for a pod, and how many such pods they hold."""

from collections.abc import Iterator

from webhook.model import codes
from webhook.model.finding import listed, nearest, quoted
from webhook.model.masks import Mask
from webhook.model.node_index import UNLIMITED, NodeIndex
from webhook.model.quantity import ONE, Resources, is_bytes, is_extended, render
from webhook.nodes.obstacle import Obstacle, amount_of, amounts_of

_GIBIBYTE = 2**30 * ONE


def select_large(nodes: Mask, requests: Resources, index: NodeIndex) -> Mask:
    for resource, amount in requests.items():
        nodes &= index.by_amount(resource).at_least(amount)
    return nodes


def count_places(nodes: Mask, requests: Resources, index: NodeIndex, enough: int) -> int:
    """How many such pods these nodes hold. The count stops once it has reached `enough`.

    It goes through the nodes in layers: all that hold one more pod are filled at once, as far as the smallest of them
    allows. So the work depends on how many sizes of node there are, and not on the number of nodes or pods.
    """
    slots = index.by_amount("pods")
    unbounded = nodes & ~slots.everyone  # A Node in a file may leave out `pods`.
    count = held = 0
    while nodes and count + nodes.bit_count() < enough:
        most = min(
            (index.by_amount(name).smallest(nodes) // amount for name, amount in requests.items()), default=UNLIMITED
        )
        if bounded := nodes & ~unbounded:
            most = min(most, slots.smallest(bounded) // ONE)
        count += (most - held) * nodes.bit_count()
        held = most
        one_more = {resource: amount * (held + 1) for resource, amount in requests.items()}
        nodes = select_large(nodes & (unbounded | slots.at_least((held + 1) * ONE)), one_more, index)
    return count + nodes.bit_count()


def total_of(resource: str, nodes: Mask, index: NodeIndex, enough: int) -> int:
    """How much of a resource these nodes have together. The sum stops once it has reached `enough`."""
    total = below = 0
    for amount, count in index.by_amount(resource).steps(nodes):
        total += (amount - below) * count
        below = amount
        if total >= enough or not count:
            break
    return total


def find_missing_resources(requests: Resources, index: NodeIndex) -> Iterator[Obstacle]:
    for resource in requests:
        if is_extended(resource) and not index.by_amount(resource).everyone:
            devices = sorted(filter(is_extended, index.resources.keys))
            if match := nearest(resource, devices, 0.75):
                fix = f"Did you mean {quoted(match)}?"
            elif devices:
                fix = f"Nodes have only {listed(devices, 'and')}."
            else:
                fix = "Remove it, or have your platform team install its device plugin."
            problem = f"no node has the resource {quoted(resource)}."
            yield Obstacle(codes.RESOURCE_NOT_ON_NODES, problem, fix, resource=resource)


def why_all_are_too_small(nodes: Mask, requests: Resources, index: NodeIndex) -> Iterator[Obstacle]:
    """Each request that is above all of these nodes or, if there is none, the requests that no one node has."""
    short = [name for name, amount in requests.items() if not index.by_amount(name).at_least(amount) & nodes]
    for resource in short:
        amount, most = requests[resource], index.by_amount(resource).largest(nodes)
        has = f"more than {render(resource, most)}" if most else "any"
        problem = f"a pod needs {amount_of(resource, amount)}, but no node that it may use has {has}."
        yield Obstacle(codes.POD_ABOVE_NODES, problem, _advise_smaller(resource, amount, most), resource=resource)
    if not short:
        scarce = {name: amount for name, amount in requests.items() if nodes & ~index.by_amount(name).at_least(amount)}
        problem = f"a pod needs {amounts_of(scarce)}, but no node that it may use has all of that."
        yield Obstacle(codes.POD_ABOVE_NODES, problem, "Ask for less of one of them.", resource=next(iter(scarce)))


def _advise_smaller(resource: str, amount: int, most: int) -> str:
    if not most:
        return "Select nodes that have it, or do not ask for it."
    if is_extended(resource) and amount % most == 0:
        return f"Use {amount // most} pods of {render(resource, most)}."
    if is_bytes(resource) and most > _GIBIBYTE:
        most -= most % _GIBIBYTE  # A node's own figure is an odd number of Ki.
    return f"Ask for at most {render(resource, most)} in each pod."
