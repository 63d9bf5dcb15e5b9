"""What the controllers of one leader share."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from webhook.cluster.client import Client, Query
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.work import NotYet, Reconcile, TokenBucket, WorkQueue, count_call
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json

T = TypeVar("T")

_RETRIED_CALLS_PER_SECOND = 5


class MeteredClient:
    """The calls that a reconcile may make. Each is charged to the token buckets of its work queue."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def find(self, ref: Ref) -> Json | None:
        count_call()
        return await self._client.find(ref)

    async def stream(self, ref: Ref, query: Query) -> AsyncIterator[Json]:
        """Yield the objects of a list. Only one page of them is in memory at a time."""
        count_call()
        async for page in self._client.pages(ref, query):
            for obj in page["items"]:
                yield obj
            if page["metadata"].get("continue"):
                count_call()

    async def create(self, kind: Kind, obj: Json) -> Json:
        count_call()
        return await self._client.create(kind, obj)

    async def patch(self, ref: Ref, patch: Json) -> Json:
        count_call()
        return await self._client.patch(ref, patch)

    async def delete(self, ref: Ref, uid: str, resource_version: str) -> None:
        count_call()
        await self._client.delete(ref, uid, resource_version)


class Leader:
    def __init__(
        self, client: Client, cache: WatchCache, settings: Settings, count_error: Callable[[str], None]
    ) -> None:
        """`count_error` is given the name of a controller whenever one of its reconciles fails."""
        self.client, self.cache, self.settings = MeteredClient(client), cache, settings
        self.count_error = count_error
        self._retries = TokenBucket(_RETRIED_CALLS_PER_SECOND)

    def make_queue(self, controller: str, reconcile: Reconcile, calls_per_second: float = 0) -> WorkQueue:
        pace = TokenBucket(calls_per_second) if calls_per_second else None
        return WorkQueue(reconcile, self._retries, lambda: self.count_error(controller), pace)

    def require_watches(self, *kinds: Kind) -> None:
        """Make the running reconcile wait while the cache's copy of any of these kinds is not kept current."""
        if any(map(self.cache.is_failing, set(kinds))):
            raise NotYet


@contextmanager
def listening(*additions: tuple[list[T], T]) -> Iterator[None]:
    """Add each listener to its list for the length of a `with` block. The cache goes on after a leader has stopped."""
    for listeners, listener in additions:
        listeners.append(listener)
    try:
        yield
    finally:
        for listeners, listener in additions:
            listeners.remove(listener)
