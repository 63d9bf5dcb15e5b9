"""A work queue like client-go's. Each key is handled by one worker at a time, and is retried with backoff."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from webhook.cluster.errors import ApiError
from webhook.cluster.store import Store

log = logging.getLogger(__name__)

_FIRST_RETRY = 0.2
_LONGEST_RETRY = 15.0


class NotYet(Exception):
    """The cache is behind the API server. This does not count as an error, but the key is retried."""


class WorkQueue:
    def __init__(self, reconcile: Callable[[str], Awaitable[None]], on_error: Callable[[], None]) -> None:
        self._reconcile, self._on_error = reconcile, on_error
        self._ready: asyncio.Queue[str] = asyncio.Queue()
        self._dirty: set[str] = set()
        self._busy: set[str] = set()
        self._retries: dict[str, tuple[float, asyncio.TimerHandle]] = {}

    def add(self, key: str) -> None:
        if key and key not in self._dirty:
            self._dirty.add(key)
            if key not in self._busy:
                self._ready.put_nowait(key)

    async def run(self, workers: int) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(workers):
                    tasks.create_task(self._work())
        finally:
            for _, timer in self._retries.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._dirty.remove(key)
            self._busy.add(key)
            self._schedule(key, again=not await self._succeeds(key))
            self._busy.remove(key)
            if key in self._dirty:
                self._ready.put_nowait(key)
            # Let admission reviews run. They share this thread, and a reconcile that writes nothing never yields.
            await asyncio.sleep(0)

    async def _succeeds(self, key: str) -> bool:
        try:
            await self._reconcile(key)
        except NotYet:
            return False
        except Exception as failure:
            self._on_error()
            log.error("cannot reconcile %s: %s", key, failure, exc_info=not isinstance(failure, ApiError))
            return False
        return True

    def _schedule(self, key: str, *, again: bool) -> None:
        delay = _FIRST_RETRY
        if key in self._retries:
            last, timer = self._retries.pop(key)
            timer.cancel()
            delay = min(2 * last, _LONGEST_RETRY)
        if again:
            self._retries[key] = (delay, asyncio.get_running_loop().call_later(delay, self.add, key))


@contextmanager
def listening(listeners: list[tuple[Store, Callable[[str], None]]]) -> Iterator[None]:
    """Add listeners to stores for the length of a `with` block. The stores go on after this replica stops leading."""
    for store, listener in listeners:
        store.listeners.append(listener)
    try:
        yield
    finally:
        for store, listener in listeners:
            store.listeners.remove(listener)
