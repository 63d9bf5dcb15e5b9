"""Reads the objects behind a decision again, because a watch may not show a queue that was just applied."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from webhook.admission.decision import Decision
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, NotServed
from webhook.config.watches import LISTED_FOR_ANYONE, OPTIONAL, SHAPES
from webhook.model.cache import ABSENT, UNKNOWN, Cache, KnownNodes, Malformed, Missing
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json
from webhook.model.watch import reason_for, trim

_MOST_ROUNDS = 6  # One fresh object can lead to another, such as a namespace to a LocalQueue and its ClusterQueue.
_MOST_READS = 32


class Recheck:
    """The Cache for one review. It is the watched cache, overlaid with whatever has been read live."""

    is_live = True

    def __init__(self, watched: Cache, client: Client) -> None:
        self.unanswered: set[Ref] = set()
        self.malformed: Malformed = watched.malformed
        self._watched, self._client = watched, client
        self._fresh = Objects()
        self._read: set[Ref] = set()
        self._unknown: set[Ref] = set()
        self._served: dict[Kind, bool] = {}

    @property
    def was_needed(self) -> bool:
        """Whether the watched cache alone was not enough."""
        return bool(self._read or self.unanswered)

    async def settle(self, decide: Callable[[Cache], Decision], seconds: float) -> Decision:
        """Decide, read each doubtful object live once, and decide again if that changed anything."""
        decision = decide(self)
        deadline = None
        for _ in range(_MOST_ROUNDS):
            wanted = sorted((decision.to_reread | self._unknown) - self._read - self.unanswered)[:_MOST_READS]
            if not wanted:
                break
            before = list(map(self._state_of, wanted))  # The watches can change this as soon as anything is awaited.
            await asyncio.sleep(0)  # Up to here a review may have run outside any task: see server/shortcut.py.
            deadline = deadline or asyncio.get_running_loop().time() + seconds
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await asyncio.gather(*map(self._fetch, wanted))
            self.unanswered |= set(wanted) - self._read
            self._merge_malformed()
            if self.unanswered or before != list(map(self._state_of, wanted)):
                decision = decide(self)
        return decision

    def get(self, ref: Ref) -> Json | Missing:
        obj = self._watched.get(ref)
        if obj is UNKNOWN and Ref(ref.kind) in self.unanswered:
            return UNKNOWN  # A queue's limit depends on its siblings, so one queue alone would mislead.
        if self._read and self._is_fresh(ref):
            return self._fresh.get(ref)
        if obj is UNKNOWN and ref.kind not in OPTIONAL:
            self._unknown.add(ref)
        return UNKNOWN if obj is ABSENT and ref in self.unanswered else obj

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        if kind.namespaced and kind not in LISTED_FOR_ANYONE:
            return UNKNOWN  # Anyone who can reach the webhook's port could otherwise ask it for the nearest name.
        watched = self._watched.list(kind, within)
        if isinstance(watched, Missing):
            everything = Ref(kind, namespace=(within or "") if kind.namespaced else "")
            self._unknown.add(everything)
            return self._fresh.list(kind, within) if everything in self._read else UNKNOWN
        if not self._read:
            return watched
        return [*self._fresh.list(kind, within), *(obj for obj in watched if not self._is_fresh(Ref.to(kind, obj)))]

    def serves(self, kind: Kind) -> bool:
        return self._served[kind] if kind in self._served else self._watched.serves(kind)

    def nodes(self) -> KnownNodes:
        return self._watched.nodes()

    def _is_fresh(self, ref: Ref) -> bool:
        return ref in self._read or Ref(ref.kind, "", ref.namespace) in self._read

    def _state_of(self, ref: Ref) -> object:
        if ref.name:
            return self.get(ref), self.serves(ref.kind)
        objects = self.list(ref.kind, ref.namespace or None)
        by_ref = objects if isinstance(objects, Missing) else {Ref.to(ref.kind, obj): obj for obj in objects}
        return by_ref, self.serves(ref.kind)

    def _merge_malformed(self) -> None:
        merged = {kind: dict(refs) for kind, refs in self._fresh.malformed.items()}
        for kind, refs in self._watched.malformed.items():
            stale = {ref: reason for ref, reason in refs.items() if not self._is_fresh(ref)}
            merged[kind] = stale | merged.get(kind, {})
        self.malformed = {kind: refs for kind, refs in merged.items() if refs}

    async def _fetch(self, ref: Ref) -> None:
        try:
            for obj in [await self._client.get(ref)] if ref.name else await self._client.list(ref):
                self._add(ref.kind, obj)
            self._served[ref.kind] = True
        except NotServed:
            self._served[ref.kind] = False
        except ApiError as failure:
            if failure.status != 404:
                return
        self._read.add(ref)

    def _add(self, kind: Kind, obj: Json) -> None:
        try:
            self._fresh.add(kind, trim(obj, SHAPES[kind]))
        except Invalid as invalid:
            self._fresh.skip(Ref.to(kind, obj), reason_for(invalid))
