"""Keeps the index of nodes current. No review waits for it, and no controller is woken by it."""

from webhook.cluster.store import Source, Store
from webhook.config import watches
from webhook.model.cache import KnownNodes, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.node_index import NodeIndex


class NodeWatch:
    """A heartbeat changes no field that the store keeps, so it does not even reach the index."""

    def __init__(self, watch_seconds: int, malformed: dict[Kind, dict[Ref, str]]) -> None:
        node = watches.NODE
        by_name = Source(node.kind, node.shape, scope=lambda kind, obj: obj["metadata"]["name"], packed=True)
        self._index = NodeIndex()
        self._nodes = Store(by_name, watch_seconds, malformed)
        self._nodes.listeners.append(self._update_index)
        self._classes = Store(Source(watches.DEVICE_CLASS.kind, watches.DEVICE_CLASS.shape), watch_seconds, malformed)
        self.stores = (self._nodes, self._classes)

    def known(self) -> KnownNodes:
        current = not any(store.staleness or store.skipped for store in self.stores)
        return KnownNodes(self._index, self._classes.within(""), current)

    def _update_index(self, name: str) -> None:
        if isinstance(node := self._nodes.get("", name), Missing):
            self._index.discard(name)
        else:
            self._index.put(node)
