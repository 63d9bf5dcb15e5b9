"""A second look at what a decision rests on. A watch lags, and a queue is often applied just before its job."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from webhook.admission.decision import Decision
from webhook.cluster.client import ApiError, Client, NotServed
from webhook.model.cache import ABSENT, UNKNOWN, Cache, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json

_MOST_ROUNDS = 6  # One fresh object can lead to another: a namespace, its LocalQueue, that one's ClusterQueue.
_MOST_READS = 32


class Recheck:
    """A View for one review: the watched one, overlaid with whatever has been read live."""

    def __init__(self, watched: Cache, client: Client) -> None:
        self.unanswered: set[Ref] = set()
        self._watched, self._client = watched, client
        self._fresh = Objects()
        self._read: set[Ref] = set()
        self._unknown: set[Ref] = set()
        self._served: dict[Kind, bool] = {}

    async def settle(self, decide: Callable[[Cache], Decision], seconds: float) -> Decision:
        """Decides, reads each doubt live once, and decides again. An ordinary review has no doubts."""
        decision = decide(self)
        deadline = None
        for _ in range(_MOST_ROUNDS):
            to_reread = sorted((decision.to_reread | self._unknown) - self._read - self.unanswered)[:_MOST_READS]
            if not to_reread:
                break
            deadline = deadline or asyncio.get_running_loop().time() + seconds
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await asyncio.gather(*map(self._fetch, to_reread))
            self.unanswered |= set(to_reread) - self._read
            decision = decide(self)
        return decision

    def get(self, ref: Ref) -> Json | Missing:
        obj = self._watched.get(ref)
        if obj is UNKNOWN and Ref(ref.kind) in self.unanswered:
            return UNKNOWN  # Its neighbours are unknown, and alone it would mislead.
        if self._read and self._is_fresh(ref):
            return self._fresh.get(ref) or ABSENT
        if obj is UNKNOWN:
            self._unknown.add(ref)
        return UNKNOWN if obj is ABSENT and ref in self.unanswered else obj

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        watched = self._watched.list(kind, within)
        if not self._read:
            return watched
        return [*self._fresh.list(kind, within), *(obj for obj in watched if not self._is_fresh(Ref.to(kind, obj)))]

    def serves(self, kind: Kind) -> bool:
        return self._served[kind] if kind in self._served else self._watched.serves(kind)

    def _is_fresh(self, ref: Ref) -> bool:
        return ref in self._read or ref._replace(name="") in self._read

    async def _fetch(self, ref: Ref) -> None:
        try:
            for obj in [await self._client.get(ref)] if ref.name else await self._client.list(ref):
                self._fresh.add(ref.kind, obj)
            self._served[ref.kind] = True
        except NotServed:
            self._served[ref.kind] = False
        except ApiError as failure:
            if failure.status != 404:
                return
        self._read.add(ref)
