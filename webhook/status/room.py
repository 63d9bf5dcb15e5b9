"""What is free on each node now. It takes one list of the nodes, and one of the pods that have a node."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from webhook.cluster.errors import ApiError
from webhook.cluster.snapshot import Reader
from webhook.gangs.requests import Defaults, pod_requests
from webhook.model import kinds
from webhook.model.cache import EmptyCache
from webhook.model.kinds import Ref
from webhook.model.masks import Mask
from webhook.model.node_index import NAME_FIELD, NodeIndex
from webhook.model.quantity import ONE, Resources, add, parse_all, render, total
from webhook.model.settings import Settings
from webhook.model.tree import Json, condition, dig, labels_of
from webhook.policy.accelerators import is_accelerator
from webhook.status.owners import name_owner

Stream = Callable[[Ref, Mapping[str, str]], AsyncIterator[Json]]
Holder = tuple[str, str]  # A namespace, and a name of the form `job/train`.

_PLACED = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
_TYPE_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-tpu-accelerator",
    "node.kubernetes.io/instance-type",
)
_NO_DEFAULTS = Defaults({}, {}, {}, {})


class Node(NamedTuple):
    type: str
    is_available: bool  # It is ready, and not cordoned.
    allocatable: Resources
    free: Resources
    holders: dict[Holder, Resources]


class NodeType(NamedTuple):
    """One sort of accelerator on the nodes of one type. The last two are None if the pods cannot be seen."""

    type: str
    resource: str
    nodes: int
    total: int
    unavailable: int  # This much is on nodes that are cordoned or not ready.
    free: int | None
    empty_nodes: int | None
    free_as_whole_nodes: int | None

    def as_json(self) -> Json:
        amounts = {
            "total": self.total,
            "unavailable": self.unavailable,
            "free": self.free,
            "freeAsWholeNodes": self.free_as_whole_nodes,
        }
        counts = {"type": self.type or None, "resource": self.resource, "nodes": self.nodes}
        texts = {name: None if amount is None else render(self.resource, amount) for name, amount in amounts.items()}
        return counts | texts | {"emptyNodes": self.empty_nodes}


class Room:
    def __init__(self, nodes: Mapping[str, Node], *, has_pods: bool) -> None:
        self.nodes, self.has_pods = nodes, has_pods
        self.answers: dict[object, object] = {}  # The jobs of a sweep ask the same question.

    def select(self, mask: Mask, index: NodeIndex) -> list[str]:
        bits = index.fields.values(NAME_FIELD)
        return [name for name in self.nodes if bits.get(name, 0) & mask]

    def rank_holders(self, names: Iterable[str], resource: str) -> list[tuple[Holder, int]]:
        held = Counter[Holder]()
        for name in names:
            for holder, resources in self.nodes[name].holders.items():
                held[holder] += resources.get(resource, 0)
        return sorted((entry for entry in held.items() if entry[1]), key=lambda entry: (-entry[1], entry[0]))

    def summarize(self, settings: Settings) -> list[NodeType]:
        by_type = defaultdict[tuple[str, str], list[Node]](list)
        for node in self.nodes.values():
            for resource, amount in node.allocatable.items():
                if amount and is_accelerator(resource, settings):
                    by_type[node.type, resource].append(node)
        return [self._sum_up(*key, nodes) for key, nodes in sorted(by_type.items())]

    def _sum_up(self, name: str, resource: str, nodes: Sequence[Node]) -> NodeType:
        everything = sum(node.allocatable[resource] for node in nodes)
        available = [node for node in nodes if node.is_available]
        unavailable = everything - sum(node.allocatable[resource] for node in available)
        if not self.has_pods:
            return NodeType(name, resource, len(nodes), everything, unavailable, None, None, None)
        free = sum(max(node.free[resource], 0) for node in available)
        empty = [node.free[resource] for node in available if node.free[resource] == node.allocatable[resource]]
        return NodeType(name, resource, len(nodes), everything, unavailable, free, len(empty), sum(empty))


async def read_room(stream: Stream, *, with_holders: bool) -> Room | None:
    """Return None if the nodes may not be listed. No pod is kept, so the size depends little on their number."""
    nodes: dict[str, Node] = {}
    room = None
    try:
        async for node in stream(Ref(kinds.NODE), {}):
            with suppress(ValueError):  # The API server accepts quantities that are too long for us.
                nodes[node["metadata"]["name"]] = _read_node(node)
        room = Room(nodes, has_pods=False)
        async for pod in stream(Ref(kinds.POD), _PLACED):
            if host := nodes.get(pod["spec"]["nodeName"]):
                with suppress(ValueError):
                    _take(host, pod, with_holders)
        room.has_pods = True
    except ApiError as failure:
        if failure.status != 403:
            raise
    return room


async def read_room_as(reader: Reader) -> Room | None:
    """Read with a user's own rights. Whoever may list all pods may also know whose they are."""

    async def stream(ref: Ref, query: Mapping[str, str]) -> AsyncIterator[Json]:
        for obj in await reader.list(ref, query):
            yield obj

    return await read_room(stream, with_holders=True)


def count_places(free: Resources, requests: Resources) -> int:
    return max(min(free.get(name, 0) // amount for name, amount in requests.items()), 0)


def add_pod_slot(requests: Resources) -> Resources:
    return total([(1, requests), (1, {"pods": ONE})])


def _read_node(node: Json) -> Node:
    labels, allocatable = labels_of(node), parse_all(dig(node, "status", "allocatable"))
    is_available = not dig(node, "spec", "unschedulable") and condition(node, "Ready").get("status", "True") == "True"
    node_type = next(filter(None, map(labels.get, _TYPE_LABELS)), "")
    return Node(node_type, is_available, allocatable, allocatable.copy(), {})


def _take(node: Node, pod: Json, with_holders: bool) -> None:
    requests = add_pod_slot(pod_requests(pod, _NO_DEFAULTS, EmptyCache()))
    add(node.free, requests, -1)
    if with_holders:
        add(node.holders.setdefault((pod["metadata"]["namespace"], name_owner(pod)), {}), requests)
