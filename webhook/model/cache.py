"""What the core may know about the cluster. The webhook, `check` and `status` each supply a Cache of their own."""

from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from typing import Protocol

from msgspec import Struct

from webhook.model.kinds import DEVICE_CLASS, NODE, Kind, Ref
from webhook.model.node_index import NodeIndex
from webhook.model.tree import Json, dig


class Missing(Enum):
    """Why the cache has no answer. An UNKNOWN object is never a reason to refuse a workload."""

    ABSENT = "does not exist"
    UNKNOWN = "could not be looked up"
    MALFORMED = "is malformed"


ABSENT = Missing.ABSENT
UNKNOWN = Missing.UNKNOWN
MALFORMED = Missing.MALFORMED

# The objects that were skipped, by kind, each with the reason.
Malformed = Mapping[Kind, Mapping[Ref, str]]


class KnownNodes(Struct, frozen=True):
    index: NodeIndex
    device_classes: Collection[Json]
    current: bool  # False if some Node or DeviceClass may be missing or out of date.


class Cache(Protocol):
    @property
    def is_live(self) -> bool:
        """Whether the objects come from a cluster, and not only from files."""

    @property
    def malformed(self) -> Malformed: ...

    def get(self, ref: Ref) -> Json | Missing: ...

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        """List a kind, or only its objects whose `scope_of` is `within`. Malformed objects are left out."""

    def serves(self, kind: Kind) -> bool:
        """Return False only if the kind's CRD is known not to be installed."""

    def nodes(self) -> KnownNodes:
        """Return the nodes that are known so far. The webhook never reads Nodes for a review."""


class EmptyCache:
    """A Cache that cannot look anything up."""

    is_live = False

    @property
    def malformed(self) -> Malformed:
        return {}

    def get(self, ref: Ref) -> Json | Missing:
        return UNKNOWN

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        return UNKNOWN

    def serves(self, kind: Kind) -> bool:
        return True

    def nodes(self) -> KnownNodes:
        return KnownNodes(NodeIndex(), (), current=False)


def scope_of(kind: Kind, obj: Json) -> str:
    """Return an object's namespace or, for a kind that forms a tree, the name of its parent."""
    if kind.namespaced:
        return obj["metadata"].get("namespace") or ""
    for field in kind.parent_fields:
        if parent := dig(obj, "spec", field):
            return str(parent)
    return "" if obj["metadata"]["name"] == kind.root else kind.root


def look_up(cache: Cache, ref: Ref) -> Json:
    """Return the object, or an empty map. Use this where it makes no difference why an object is missing."""
    obj = cache.get(ref)
    return {} if isinstance(obj, Missing) else obj


def list_objects(cache: Cache, kind: Kind, within: str | None = None) -> Collection[Json]:
    """List the objects that can be seen. Use this where an object that is overlooked cannot cause a refusal."""
    objects = cache.list(kind, within)
    return () if isinstance(objects, Missing) else objects


def index_nodes(cache: Cache, *, current: bool) -> KnownNodes:
    """Build the index afresh, for a cache that can list Nodes. This is too slow to do for each workload."""
    current = current and NODE not in cache.malformed and DEVICE_CLASS not in cache.malformed
    return KnownNodes(NodeIndex(list_objects(cache, NODE)), list_objects(cache, DEVICE_CLASS), current)


def names(cache: Cache, kind: Kind, within: str | None = None) -> Iterator[str]:
    for obj in list_objects(cache, kind, within):
        yield obj["metadata"]["name"]
