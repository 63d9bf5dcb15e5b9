"""Reads each request's body before the application runs, within a budget of memory.

A body that is still arriving holds only its own bytes. It takes a turn once it is whole, so a stalled upload delays
nobody. The application gets the body in one message. If `scope["unread"]` is set, that message has only the start of
the body, and the value says why: 413 for a body that is too large, and 429 for one that was evicted from the budget.
"""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from webhook.server.budget import Budget
from webhook.server.review import HEAD_BYTES

_TURNS = 2


@dataclass(frozen=True, slots=True)
class UploadLimits:
    large: int  # A body takes many times its size once it is parsed. So one of more bytes than this waits for a turn.
    largest: int
    total: int  # The bytes of all the bodies that are arriving, or waiting for a turn.


class Uploads:
    def __init__(self, app: ASGIApp, limits: UploadLimits) -> None:
        self._app, self._limits = app, limits
        self._budget = Budget(limits.total)
        self._turns = asyncio.Semaphore(_TURNS)
        # Each address has only a few places in the line for `_turns`, so that it cannot keep the others far back.
        self._places: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self._app(scope, _replay(b"", receive), send)
        if int(dict(scope["headers"]).get(b"content-length", 0)) > self._limits.largest:
            return await self._app({**scope, "unread": 413}, _replay(await _read_start(receive), receive), send)
        first = await receive()
        if first["type"] == "http.request" and not first["more_body"] and len(first["body"]) <= self._limits.large:
            return await self._app(scope, _replay(first["body"], receive), send)
        scope["started"] = time.perf_counter()  # The wait for a turn is part of the time that a review takes.
        with suppress(ClientDisconnect):
            async with AsyncExitStack() as turn:
                body = bytearray()
                if unread := await self._read(scope["client"][0], first, receive, body, turn):
                    del body[HEAD_BYTES:]
                await self._app({**scope, "unread": unread}, _replay(body, receive), send)
        return None

    async def _read(
        self, address: str, message: Message, receive: Receive, body: bytearray, turn: AsyncExitStack
    ) -> int | None:
        """Fill `body`, and take a turn if it is large. Return the status that says why it is incomplete, if it is."""
        eviction = asyncio.timeout(None)

        def evict() -> None:
            eviction.reschedule(0)

        try:
            async with eviction:
                while True:
                    if message["type"] != "http.request":
                        raise ClientDisconnect
                    body += message["body"]
                    if len(body) > self._limits.largest:
                        return 413
                    if eviction.when() is None:
                        self._budget.claim(address, evict, len(message["body"]))
                    if not message["more_body"]:
                        break
                    message = await receive()
                if len(body) > self._limits.large:
                    await turn.enter_async_context(self._places.setdefault(address, asyncio.Semaphore(_TURNS)))
                    await turn.enter_async_context(self._turns)
        except TimeoutError:
            return 429
        finally:
            self._budget.release(address, evict)
        return None


async def _read_start(receive: Receive) -> bytearray:
    body = bytearray()
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            while len(body) < HEAD_BYTES and (message := await receive())["type"] == "http.request":
                body += message["body"]
    return body


def _replay(body: bytes | bytearray, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
