"""The cache with which the leader diagnoses one workload.

The `status` command lists whole namespaces, which would be too much to hold in the webhook's memory. This cache takes
the state of the cluster from the watches, and reads only the objects that belong to one workload.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple, TypeVar

from webhook.cluster.errors import ApiError
from webhook.model import keys, kinds
from webhook.model.cache import UNKNOWN, Cache, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.status.context import subject_of
from webhook.status.user_cache import Index, Keys, Label, UserCache, build_index, name_of, owners_of
from webhook.status.workload_tree import WORDS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import RoleChild, WorkloadChild

T = TypeVar("T")

_KUEUE_JOB_UID = "kueue.x-k8s.io/job-uid"
_MOST_SUBJECTS = 4  # A workload can have thousands of Jobs or pods, and the Events of the first few are enough.


class Selection(NamedTuple):
    """The arguments of one list call."""

    kind: Kind
    namespace: str
    labels: str = ""
    fields: str = ""

    async def read_with(self, list_all: Callable[[Ref, dict[str, str]], Awaitable[list[Json]]]) -> list[Json] | None:
        """Return None if the call is forbidden. A kind that is not installed has no objects."""
        selectors = {"labelSelector": self.labels, "fieldSelector": self.fields}
        query = {name: selector for name, selector in selectors.items() if selector}
        try:
            return await list_all(Ref(self.kind, namespace=self.namespace), query)
        except ApiError as failure:
            if failure.status in (400, 403):  # A name that is no valid label value gives 400.
                return None
            if failure.status != 404:
                raise
            return []


# This makes a list call. It returns None if the call is forbidden.
Read = Callable[[Selection], Awaitable[Sequence[Json] | None]]


class OneWorkloadCache(UserCache):
    def __init__(self, watched: Cache) -> None:
        super().__init__(watched, frozenset(), everywhere=False)
        self._lists: dict[Selection, Sequence[Json] | None] = {}
        self._indexes: dict[tuple[Selection, Keys], Index] = {}
        self._wanted: Selection | None = None
        self._owners: dict[str, tuple[Kind, Json]] = {}
        self._selectors: dict[tuple[Kind, str], str] = {}  # By the children's kind and their owner's UID.
        self._queues = Objects()

    async def settle(self, compute: Callable[[], T], read: Read) -> T:
        """Run `compute` until it asks for nothing new.

        Only the first thing that a pass lacks is read, because the pass may have asked for the rest by mistake.
        """
        while True:
            self.passed.clear()  # A test may have passed only because something had not been read.
            result = compute()
            selection, self._wanted = self._wanted, None
            if not selection:
                return result
            objects = self._lists[selection] = await read(selection)
            self._note(selection.kind, objects or ())

    def clear(self) -> None:
        """A UserCache refers to itself, so its lists would otherwise stay until the next garbage collection."""
        for held in (self._lists, self._indexes, self._owners):
            held.clear()
        self.likeness = None, None

    def get(self, ref: Ref) -> Json | Missing:
        if ref.kind is kinds.QUEUE:  # The watch leaves out what a queue has allocated, since that changes often.
            return UNKNOWN if self._read(Selection(ref.kind, "")) is None else self._queues.get(ref)
        return self.find_in_list(ref) if ref.kind in WORDS else super().get(ref)

    def can_list(self, kind: Kind, within: str | None = None) -> bool:
        if kind is kinds.NODE:
            return self.nodes().current
        return kind not in self.unread

    def every(self, kind: Kind, within: str | None = None) -> Collection[Json] | None:
        objects = self._snapshot.list(kind, within)
        return None if isinstance(objects, Missing) else objects

    def where(self, kind: Kind, namespace: str, keys: Keys, key: str) -> Sequence[Json] | None:
        if not key or not (selection := self._select(kind, namespace, keys, key)):
            return ()
        if self._read(selection) is None:
            return None
        if selection in self._lists and (selection, keys) not in self._indexes:
            self._indexes[selection, keys] = build_index(self._lists[selection] or (), keys)
        return self._indexes.get((selection, keys), {}).get(key, ())

    def _read(self, selection: Selection) -> Sequence[Json] | None:
        if selection not in self._lists:
            self._wanted = self._wanted or selection
            return ()
        if self._lists[selection] is None:
            self.unread.add(selection.kind)
        return self._lists[selection]

    def _select(self, kind: Kind, namespace: str, keys_of: Keys, key: str) -> Selection | None:
        """Return the narrowest list that has every object with this key, or None if it is not worth a call."""
        everything = Selection(kind, namespace)
        if keys_of is name_of:
            return everything._replace(fields=f"metadata.name={key}")
        if keys_of is subject_of:
            selection = everything._replace(fields=f"involvedObject.name={key}")
            is_spent = sum(selection.kind is kind for selection in self._lists) >= _MOST_SUBJECTS
            return None if is_spent and selection not in self._lists else selection
        if keys_of is owners_of:
            return self._select_children(everything, key)
        return everything._replace(labels=f"{keys_of.key if isinstance(keys_of, Label) else keys.GROUP}={key}")

    def _select_children(self, everything: Selection, uid: str) -> Selection | None:
        kind, (owner_kind, owner) = everything.kind, self._owners[uid]
        integration, name = INTEGRATIONS[owner_kind], owner["metadata"]["name"]
        if kind is kinds.KUEUE_WORKLOAD:  # Kueue makes no Workload for the children of a workload.
            is_head = uid == next(iter(self._owners))
            return everything._replace(labels=f"{_KUEUE_JOB_UID}={uid}") if is_head else None
        if kind in GROUPS:
            return everything._replace(fields=f"metadata.name={name}-{uid}")
        if WorkloadChild(kind, shares_name=True) in integration.children:
            return everything._replace(fields=f"metadata.name={name}")
        if (kind, uid) in self._selectors:
            return everything._replace(labels=self._selectors[kind, uid])
        if label := integration.pods.name_labels.get(kind):
            return everything._replace(labels=f"{label}={name}")
        role_kinds = {child.kind for child in integration.children if isinstance(child, RoleChild)}
        return everything if kind in role_kinds or not role_kinds else None  # A JobSet owns no pods itself.

    def _note(self, kind: Kind, objects: Sequence[Json]) -> None:
        if kind in WORDS:
            self._owners |= {obj["metadata"]["uid"]: (kind, obj) for obj in objects}
            selectors = INTEGRATIONS[kind].pods.selectors(objects)
            self._selectors |= {(kinds.POD, uid): selector for uid, selector in selectors.items()}
        for queue in objects if kind is kinds.QUEUE else ():
            if Ref.to(kind, queue) not in self.malformed.get(kind, ()):
                self._queues.add(kind, queue)
