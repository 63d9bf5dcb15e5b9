"""What each node of the cluster would offer if it were empty and healthy, indexed so that no review scans nodes."""

from collections.abc import Iterable

from webhook.model.masks import Mask, Ranking, Table
from webhook.model.placement import Taint, as_integer, blocking_taints
from webhook.model.quantity import Resources, is_extended, parse_all
from webhook.model.tree import Json, dig, labels_of

NAME_FIELD = "metadata.name"
UNLIMITED = 10**300  # More than any quantity.

# These taints pass by themselves, or something adds their toleration to the pod after the review.
_IGNORED_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "readiness.k8s.io/",
    "karpenter.sh/",
    "ToBeDeletedByClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "alpha.jobset.sigs.k8s.io/",
    "cloud.google.com/",
    "kubernetes.io/arch",
)
# The labels that show that a node has a device, even if its device plugin has never run.
_DEVICE_LABELS = {
    "nvidia.com/gpu": ("nvidia.com/gpu.present", "cloud.google.com/gke-accelerator"),
    "google.com/tpu": ("cloud.google.com/gke-tpu-accelerator",),
}


class NodeIndex:
    """An event changes only the bits of its own node. A heartbeat or a cordon changes nothing."""

    def __init__(self, nodes: Iterable[Json] = ()) -> None:
        self.everyone: Mask = 0
        self.labels: Table[str] = Table()
        self.fields: Table[str] = Table()
        self.taints: Table[Taint] = Table()
        self.resources: Table[int] = Table()
        self._positions: dict[str, int] = {}
        self._free_positions: list[int] = []
        self._rankings: dict[tuple[str, str], Ranking] = {}
        for node in nodes:
            self.put(node)

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def put(self, node: Json) -> bool:
        """Adds or updates a node. Returns whether that could change any answer."""
        name = node["metadata"]["name"]
        if name not in self._positions:
            self._positions[name] = self._free_positions.pop() if self._free_positions else len(self._positions)
            self.everyone |= 1 << self._positions[name]
        position = self._positions[name]
        taints = (taint for taint in blocking_taints(dig(node, "spec", "taints")) if _lasts(taint))
        changed = self.fields.set_row(position, [(NAME_FIELD, name)])
        changed |= self.labels.set_row(position, ((key, value or "") for key, value in labels_of(node).items()))
        changed |= self.taints.set_row(position, ((taint.key, taint) for taint in taints))
        changed |= self.resources.set_row(position, _offered(node).items())
        if changed:
            self._rankings.clear()
        return changed

    def discard(self, name: str) -> None:
        if (position := self._positions.pop(name, None)) is not None:
            for table in (self.fields, self.labels, self.taints, self.resources):
                table.set_row(position, ())
            self.everyone &= ~(1 << position)
            self._free_positions.append(position)
            self._rankings.clear()

    def by_amount(self, resource: str) -> Ranking:
        """The nodes by how much of a resource they have.

        A node whose device plugin is down gets the most that any node has. If no node has any, it gets no limit.
        """
        if ranking := self._rankings.get(("resource", resource)):
            return ranking
        amounts = {amount: nodes for amount, nodes in self.resources.values(resource).items() if amount}
        most = max(amounts, default=UNLIMITED)
        ranking = Ranking(amounts | {most: amounts.get(most, 0) | self.without_plugin(resource)})
        if resource in self.resources.keys:  # Any other name came from a user, and must not fill the memory.
            self._rankings["resource", resource] = ranking
        return ranking

    def by_label(self, key: str) -> Ranking:
        """The nodes by the integer that a label holds."""
        if ranking := self._rankings.get(("label", key)):
            return ranking
        numbers: dict[int, Mask] = {}
        for value, nodes in self.labels.values(key).items():
            if (number := as_integer(value)) is not None:
                numbers[number] = numbers.get(number, 0) | nodes
        ranking = Ranking(numbers)
        if key in self.labels.keys:
            self._rankings["label", key] = ranking
        return ranking

    def without_plugin(self, resource: str) -> Mask:
        """The nodes that may have this device, although their device plugin does not say so now.

        A plugin that has died leaves its resource at 0. One that has never run leaves nothing, so only a label shows
        the device. Such a node might also offer the vendor's other resources, such as the parts of a MIG device.
        """
        if not is_extended(resource):
            return 0
        nodes = self.resources.values(resource).get(0, 0)
        for device, labels in _DEVICE_LABELS.items():
            if resource.partition("/")[0] == device.partition("/")[0]:
                for label in labels:
                    nodes |= self.labels.having(label) & ~self.resources.having(resource) & ~self._with_working(device)
        return nodes

    def _with_working(self, device: str) -> Mask:
        return self.resources.having(device) & ~self.resources.values(device).get(0, 0)


def _lasts(taint: Taint) -> bool:
    return not taint.key.startswith(_IGNORED_TAINTS)


def _offered(node: Json) -> Resources:
    """A sick device leaves `allocatable` and stays in `capacity`. The API server copies `capacity` if it is alone."""
    capacity = parse_all(dig(node, "status", "capacity"))
    offered = parse_all(dig(node, "status", "allocatable")) or capacity
    return offered | {name: max(amount, offered.get(name, 0)) for name, amount in capacity.items() if is_extended(name)}
