"""The cause of a gang that the scheduler has turned down because other pods have the room that it needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, cast

from webhook.model.finding import counted
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.quantity import Resources, add, is_extended, render
from webhook.state.gang import GangState
from webhook.status.context import Context, Reason
from webhook.status.nodes import find_fit
from webhook.status.room import Node, Room, add_pod_slot, count_places
from webhook.status.scheduling import advise_waiting_for_nodes, find_verdict

_MOST_NAMED = 5


class _Part(NamedTuple):
    """The pods of one role that still need a node."""

    pods: int
    requests: tuple[tuple[str, int], ...]
    usable: Mask


def explain_full_cluster(context: Context) -> Reason | None:
    room, scheduler = context.room, context.state.scheduler
    if not room or not room.has_pods or (scheduler and scheduler.takes_over):
        return None
    for gang in context.unplaced:
        if not find_verdict([gang]) or not (parts := _list_parts(gang, context)):
            continue
        if (question := (context.namespace, parts)) not in room.answers:
            room.answers[question] = _describe(parts, room, context.cache.nodes().index, context.namespace)
        if message := cast(str | None, room.answers[question]):
            return Reason(message, advise_waiting_for_nodes(context))
    return None


def _list_parts(gang: GangState, context: Context) -> tuple[_Part, ...]:
    """The largest pods come first, since the small ones can often use what those leave."""
    parts = []
    unbound = {pod["metadata"]["uid"] for pod in gang.unbound}
    bound = {pod["metadata"]["uid"] for pod in gang.bound}
    for member in gang.gang.members:
        pods = (context.tree.pods or {}).get(member.role.name, ())
        waiting = [pod for pod in pods if pod["metadata"]["uid"] in unbound]
        placed = sum(pod["metadata"]["uid"] in bound for pod in pods)
        if member.pods > placed:
            if not (fit := find_fit(waiting[0] if waiting else member.role.full_pod, member.requests, context)):
                return ()
            parts.append(_Part(member.pods - placed, tuple(add_pod_slot(fit.requests).items()), fit.usable))
    return tuple(sorted(parts, key=_rank))


def _rank(part: _Part) -> tuple[int, int]:
    return -sum(amount for name, amount in part.requests if is_extended(name)), -dict(part.requests).get("cpu", 0)


def _describe(parts: Sequence[_Part], room: Room, index: NodeIndex, namespace: str) -> str | None:
    """Return None if the pods would fit, or if they would not fit on these nodes even with no other pod."""
    selected = [room.select(part.usable, index) for part in parts]
    hosts = [[name for name in names if room.nodes[name].is_available] for names in selected]
    wanted, taken = [part.pods for part in parts], _place(parts, hosts, room.nodes, lambda node: node.free)
    if taken == wanted or _place(parts, hosts, room.nodes, lambda node: node.allocatable) != wanted:
        return None
    short = next(number for number, part in enumerate(parts) if taken[number] < part.pods)
    requests, nodes = dict(parts[short].requests), [room.nodes[name] for name in hosts[short]]

    def rank_scarcity(name: str) -> tuple[int, bool]:
        return sum(count_places(node.free, {name: requests[name]}) for node in nodes), not is_extended(name)

    resource = min(requests, key=rank_scarcity)
    free = [max(node.free.get(resource, 0), 0) for node in nodes]
    facts = [
        f"the free room would take {sum(taken)} of the {counted(sum(wanted), 'pod')} that it needs to place",
        f"a pod needs {render(resource, requests[resource])} {resource}, and the {counted(len(nodes), 'node')} that it "
        f"may use {'has' if len(nodes) == 1 else 'have'} {render(resource, sum(free))} free"
        + (f", but at most {render(resource, max(free))} on one node" if 0 < max(free) < requests[resource] else ""),
    ]
    if away := len(selected[short]) - len(nodes):
        facts.append(f"{away} more {'is' if away == 1 else 'are'} cordoned or not ready")
    if holders := room.rank_holders(hosts[short], resource):
        names = (
            f"{name}{'' if place == namespace else f' in {place}'} ({render(resource, amount)})"
            for (place, name), amount in holders[:_MOST_NAMED]
        )
        more = f" and {len(holders) - _MOST_NAMED} more" if len(holders) > _MOST_NAMED else ""
        facts.append(f"the rest is held by {', '.join(names)}{more}")
    return "; ".join(facts)


def _place(
    parts: Sequence[_Part],
    hosts: Sequence[Sequence[str]],
    nodes: Mapping[str, Node],
    room_on: Callable[[Node], Resources],
) -> list[int]:
    """Count the pods of each part that find a place, if each takes the first node that has room."""
    left: dict[str, Resources] = {}
    taken = []
    for part, names in zip(parts, hosts, strict=True):
        requests, placed = dict(part.requests), 0
        for name in names:
            free = left.get(name) or room_on(nodes[name])
            if pods := min(count_places(free, requests), part.pods - placed):
                left[name], placed = add(free.copy(), requests, -pods), placed + pods
        taken.append(placed)
    return taken
