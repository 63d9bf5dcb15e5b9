"""The HTTP server of both the webhook and `gangkeeper api`: uvicorn, with limits on what a client can hold."""

import asyncio
import logging
import socket
import ssl
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from webhook.server.budget import Budget
from webhook.server.connection import Connection
from webhook.server.uploads import UploadLimits, Uploads

log = logging.getLogger(__name__)

_ACCEPTS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class Limits:
    connections: int
    uploads: UploadLimits
    answer_bytes: int  # The bytes of all the large answers that clients have not read yet.
    drain_seconds: int  # How long a stopping server waits for its last requests.


class HttpServer(uvicorn.Server):
    """It accepts connections itself, because uvicorn learns of one only after its TLS handshake."""

    def __init__(
        self,
        app: ASGIApp,
        tls: ssl.SSLContext | None,
        limits: Limits,
        *,
        shutdown_delay: int,
        access_log: bool = False,
        connect: Callable[..., Connection] = Connection,
    ) -> None:
        config = uvicorn.Config(
            Uploads(app, limits.uploads),
            timeout_lame_duck=shutdown_delay,  # A Service still sends calls just after SIGTERM.
            timeout_graceful_shutdown=limits.drain_seconds,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=access_log,
            proxy_headers=False,
            server_header=False,
            date_header=access_log,  # Only the API's callers read it.
        )
        super().__init__(config)
        self._tls, self._connect = tls, connect
        self._slots, self._answers = Budget(limits.connections), Budget(limits.answer_bytes)
        self._handshakes: set[asyncio.Task[None]] = set()
        self._signalled = asyncio.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        acceptors = [_Acceptor(asyncio.create_task(self._accept(listener))) for listener in sockets or ()]
        self.servers = cast(list[asyncio.Server], acceptors)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown([])  # Each acceptor closes its own socket, once the event loop has let go of it.

    async def main_loop(self) -> None:
        """uvicorn would wake ten times a second to look for a signal, even in an idle replica."""
        while not await self.on_tick(0):
            now = time.monotonic()
            for connection in list(self.server_state.connections):
                if isinstance(connection, Connection) and connection.due < now:
                    connection.drop()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._signalled.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        with suppress(RuntimeError):  # The event loop has ended already.
            asyncio.get_running_loop().call_soon_threadsafe(self._signalled.set)

    async def _accept(self, listener: socket.socket) -> None:
        with listener:
            listener.setblocking(False)
            listener.listen(self.config.backlog)
            while True:
                try:
                    self._open(*await asyncio.get_running_loop().sock_accept(listener))
                    with suppress(BlockingIOError):  # A busy event loop would otherwise accept only one in each turn.
                        for _ in range(_ACCEPTS_AT_ONCE):
                            self._open(*listener.accept())
                    await asyncio.sleep(0)
                except OSError as failure:
                    log.error("cannot accept a connection: %s", failure)
                    await asyncio.sleep(0.5)

    def _open(self, sock: socket.socket, peer: tuple[str, int]) -> None:
        connection = self._connect(self.config, self.server_state, sock, peer[0], self._slots, self._answers)
        handshake = asyncio.create_task(connection.open(self._tls))
        self._handshakes.add(handshake)  # The event loop keeps only a weak reference to a task.
        handshake.add_done_callback(self._handshakes.discard)


@dataclass(frozen=True, slots=True)
class _Acceptor:
    """The part of an `asyncio.Server` that uvicorn uses to stop."""

    task: asyncio.Task[None]

    def close(self) -> None:
        self.task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait([self.task])


def open_listener(host: str, port: int) -> socket.socket:
    """The address `::` accepts IPv4 connections too, because a pod may have only an IPv4 address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")


def make_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
