"""The cluster as one user may see it. A kind that the user may not read is noted, and is never taken to be absent."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from functools import lru_cache

from msgspec import Struct

from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, KnownNodes, Missing, list_objects
from webhook.model.kinds import Kind, Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json, labels_of

Keys = Callable[[Json], Iterable[str]]
Index = Mapping[str, Sequence[Json]]

_ONLY_EVER_ONE = (kinds.LEASE, kinds.CONFIG_MAP)  # These are not worth listing in every namespace.


class UserCache:
    """A Cache over a snapshot that does not change meanwhile. With `everywhere`, one list serves all namespaces."""

    def __init__(self, snapshot: Cache, forbidden: Set[Ref], everywhere: bool) -> None:
        self.is_live, self.malformed = True, snapshot.malformed
        self.unread: set[Kind] = set()
        self.passed: dict[object, set[Kind]] = {}  # These two are the memory of alike.py.
        self.likeness: tuple[object, bytes | None] = None, None
        self._snapshot = snapshot
        self._forbidden = forbidden
        self._everywhere = everywhere
        self._whole = lru_cache(None)(self._read_whole)
        self._index = lru_cache(None)(self._make_index)

    def get(self, ref: Ref) -> Json | Missing:
        if (whole := self._whole(ref.kind)) and ref not in self.malformed.get(ref.kind, ()):
            return whole.get(ref)
        if (obj := self._snapshot.get(ref)) is UNKNOWN:
            self.unread.add(ref.kind)
        return obj

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        objects = self.every(kind, within)
        return UNKNOWN if objects is None else objects

    def serves(self, kind: Kind) -> bool:
        return self._snapshot.serves(kind)

    def nodes(self) -> KnownNodes:
        return self._snapshot.nodes()

    def can_list(self, kind: Kind, within: str | None = None) -> bool:
        return self.every(kind, within) is not None

    def every(self, kind: Kind, within: str | None = None) -> Collection[Json] | None:
        """List a kind, or return None if the user may not."""
        if whole := self._whole(kind):
            return whole.list(kind, within)
        if Ref(kind, namespace=(within or "") if kind.namespaced else "") in self._forbidden:
            self.unread.add(kind)
            return None
        return list_objects(self._snapshot, kind, within)

    def where(self, kind: Kind, namespace: str, keys: Keys, key: str) -> Sequence[Json] | None:
        """Return the objects that have `key` among their `keys`, or None if the user may not list them."""
        return None if self.every(kind, namespace) is None else self._index(kind, namespace, keys).get(key, ())

    def find_in_list(self, ref: Ref) -> Json | Missing:
        """Search the list of the kind, because getting each object by name could cost a call for each."""
        matches = self.where(ref.kind, ref.namespace, name_of, ref.name)
        return UNKNOWN if matches is None else matches[0] if matches else ABSENT

    def _read_whole(self, kind: Kind) -> Objects | None:
        if not (self._everywhere and kind.namespaced) or kind in _ONLY_EVER_ONE or Ref(kind) in self._forbidden:
            return None
        whole = Objects()
        for obj in list_objects(self._snapshot, kind):
            whole.add(kind, obj)
        return whole

    def _make_index(self, kind: Kind, namespace: str, keys: Keys) -> Index:
        return build_index(self.every(kind, namespace) or (), keys)


def build_index(objects: Iterable[Json], keys: Keys) -> Index:
    index = defaultdict(list)
    for obj in objects:
        for key in keys(obj):
            index[key].append(obj)
    return dict(index)


class Label(Struct, frozen=True):
    """The `Keys` that finds objects by the value of one label."""

    key: str

    def __call__(self, obj: Json) -> Iterable[str]:
        return filter(None, [labels_of(obj).get(self.key)])


def name_of(obj: Json) -> Iterable[str]:
    return (obj["metadata"]["name"],)


def owners_of(obj: Json) -> Iterable[str]:
    return (owner["uid"] for owner in obj["metadata"].get("ownerReferences") or ())
