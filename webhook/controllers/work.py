"""The work queue that every controller uses. It is the only place where a controller waits for time to pass.

Namespaces are served in turn, so one team's sweep never delays another team's job. Failed work is tried again with
backoff, and all retries of all controllers share one token bucket.
"""

import asyncio
import logging
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from webhook.cluster.errors import ApiError
from webhook.model.kinds import Ref

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_RETRY = 0.2
_LONGEST_RETRY = 15.0
_BURST = 4  # The tokens that a bucket can save up, and so the number of retries that can run at once.
_BACKLOG_EVERY = 4  # The backlog gets one turn in this many, so that a stream of new work cannot starve it.
_LOG_EVERY = 300.0


class NotYet(Exception):
    """The cache is behind the API server, or cannot be trusted. This is no error, but the key is retried."""


class Again(NamedTuple):
    """When a reconcile next wants to run. Work that is not urgent joins the backlog."""

    seconds: float
    urgent: bool = True


Reconcile = Callable[[Ref], Awaitable[Again | None]]


@dataclass(slots=True)
class _Attempt:
    is_retry: bool
    calls: int = 0
    is_repeat: bool = False


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def count_call() -> None:
    """Charge one API call to the reconcile that is running."""
    _attempt.get().calls += 1


def require_retry(*, is_repeat: bool) -> None:
    """Put the running reconcile in line with the retries, unless it comes from there.

    Call this before a write that is likely to fail. A retry that succeeds gets its tokens back, unless it repeats
    a write that had succeeded before.
    """
    attempt = _attempt.get()
    if not attempt.is_retry:
        raise NotYet
    attempt.is_repeat |= is_repeat


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Go through many items, and let admission reviews run in between. They share this thread."""
    for item in items:
        yield item
        await asyncio.sleep(0)


class TokenBucket:
    """Limits the rate of API calls. Work pays for one call before it starts, and settles the rest when it ends."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._tokens, self._counted_at = float(_BURST), time.monotonic()
        self._first_in_line, self._refunded = asyncio.Lock(), asyncio.Event()

    async def take(self) -> None:
        async with self._first_in_line:
            while (lacking := 1 - self._add(0)) > 0:
                self._refunded.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(lacking / self._rate):
                        await self._refunded.wait()
            self._add(-1)

    def settle(self, calls: int) -> None:
        self._add(1 - calls)
        self._refunded.set()

    def _add(self, tokens: float) -> float:
        now = time.monotonic()
        saved = min(self._tokens + (now - self._counted_at) * self._rate, _BURST)
        self._tokens, self._counted_at = min(saved + tokens, _BURST), now
        return self._tokens


class _Line:
    """The keys that wait for a worker. There are two lanes, and each serves its namespaces in turn."""

    def __init__(self) -> None:
        self.unclaimed = asyncio.Semaphore(0)  # It counts the keys that no worker is on its way to, and wakes one.
        self._urgent: OrderedDict[str, OrderedDict[Ref, None]] = OrderedDict()
        self._backlog: OrderedDict[str, OrderedDict[Ref, None]] = OrderedDict()
        self._turns = 0

    def put(self, key: Ref, urgent: bool) -> None:
        if key in self._urgent.get(key.namespace, ()):
            return
        if key not in self._backlog.get(key.namespace, ()):
            self.unclaimed.release()
        elif urgent:
            behind = self._backlog[key.namespace]
            del behind[key]
            if not behind:
                del self._backlog[key.namespace]
        (self._urgent if urgent else self._backlog).setdefault(key.namespace, OrderedDict())[key] = None

    def pop(self) -> Ref:
        self._turns += 1
        lanes = (self._urgent, self._backlog) if self._turns % _BACKLOG_EVERY else (self._backlog, self._urgent)
        lane = lanes[0] or lanes[1]
        namespace, keys = lane.popitem(last=False)
        key, _ = keys.popitem(last=False)
        if keys:
            lane[namespace] = keys
        return key


class WorkQueue:
    """Each key is handled by one worker at a time. With `pace`, that bucket limits all of this queue's calls."""

    def __init__(
        self, reconcile: Reconcile, retries: TokenBucket, on_error: Callable[[], None], pace: TokenBucket | None = None
    ) -> None:
        self._reconcile, self._retries, self._on_error, self._pace = reconcile, retries, on_error, pace
        self._first_tries, self._second_tries = _Line(), _Line()
        self._busy: set[Ref] = set()
        self._changed_while_busy: dict[Ref, bool] = {}  # The value says whether the key is urgent.
        self._backoff: dict[Ref, float] = {}  # This has each key whose last attempt failed.
        self._timers: dict[Ref, asyncio.TimerHandle] = {}
        self._failures = _FailureLog()

    def add(self, key: Ref, *, urgent: bool = True, after: float = 0) -> None:
        if after > 0:
            loop, timer = asyncio.get_running_loop(), self._timers.get(key)
            if not timer or timer.when() > loop.time() + after:
                self._cancel_timer(key)
                self._timers[key] = loop.call_later(after, self._ring, key, urgent)
        elif key in self._busy:
            self._changed_while_busy[key] = urgent or self._changed_while_busy.get(key, False)
        else:
            (self._second_tries if key in self._backoff else self._first_tries).put(key, urgent)

    async def run(self, workers: int) -> None:
        """Retries have workers of their own, so that waiting for a token never holds up other work."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(workers):
                    tasks.create_task(self._work(self._first_tries, is_retry=False))
                for _ in range(min(workers, _BURST)):
                    tasks.create_task(self._work(self._second_tries, is_retry=True))
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self, line: _Line, *, is_retry: bool) -> None:
        while True:
            await line.unclaimed.acquire()
            if is_retry:
                await self._retries.take()
            if self._pace:
                await self._pace.take()
            _attempt.set(attempt := _Attempt(is_retry))
            has_failed = not await self._handle(line.pop())
            if is_retry:
                self._retries.settle(attempt.calls if has_failed or attempt.is_repeat else 0)
            if self._pace:
                self._pace.settle(attempt.calls)
            await asyncio.sleep(0)  # A reconcile that makes no call never lets an admission review run.

    async def _handle(self, key: Ref) -> bool:
        """Return whether the reconcile succeeded."""
        self._cancel_timer(key)
        self._busy.add(key)
        try:
            again = await self._reconcile(key)
            self._backoff.pop(key, None)
        except Exception as failure:
            if not isinstance(failure, NotYet):
                self._on_error()
                self._failures.note(key, failure)
            last = self._backoff.get(key)
            self._backoff[key] = min(2 * last, _LONGEST_RETRY) if last else _FIRST_RETRY
            again = Again(self._backoff[key], urgent=not last)
        self._busy.remove(key)
        if key in self._changed_while_busy:
            self.add(key, urgent=self._changed_while_busy.pop(key))
        elif again:
            self.add(key, urgent=again.urgent, after=again.seconds)
        return key not in self._backoff

    def _ring(self, key: Ref, urgent: bool) -> None:
        del self._timers[key]
        self.add(key, urgent=urgent)

    def _cancel_timer(self, key: Ref) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()


class _FailureLog:
    """Logs the first failure of each sort in a namespace at once, and its repeats as one line every few minutes."""

    def __init__(self) -> None:
        self._repeats: Counter[tuple[str, object]] = Counter()
        self._latest: dict[tuple[str, object], str] = {}

    def note(self, key: Ref, failure: Exception) -> None:
        sort = (key.namespace, failure.status if isinstance(failure, ApiError) else type(failure))
        if sort in self._latest:
            self._repeats[sort] += 1
        else:
            log.error("cannot reconcile %s: %s", key, failure, exc_info=not isinstance(failure, ApiError))
            asyncio.get_running_loop().call_later(_LOG_EVERY, self._summarize, sort)
        self._latest[sort] = f"{key}: {failure}"

    def _summarize(self, sort: tuple[str, object]) -> None:
        if repeats := self._repeats.pop(sort, 0):
            message = "%d more attempts failed in %d s, most recently for %s"
            log.error(message, repeats, _LOG_EVERY, self._latest[sort])
            asyncio.get_running_loop().call_later(_LOG_EVERY, self._summarize, sort)
        else:
            del self._latest[sort]
