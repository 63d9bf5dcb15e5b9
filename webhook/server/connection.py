"""One client's connection, from before its TLS handshake until it closes.

uvicorn limits neither the time nor the size of a request's head, and waits for ever for a client that does not read.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from webhook.server.budget import Budget
from webhook.server.coalescing import CoalescingTransport

REQUEST_SECONDS = 30.0  # The time for a request to arrive. The API server never waits longer for a webhook.
IDLE_SECONDS = 120  # Clients keep idle connections for 90, and closing first would race with a POST.
MOST_HEAD_BYTES = 64 * 2**10
MOST_HEADERS = 100
LARGE_ANSWER_BYTES = 64 * 2**10

# TLS's buffers grow to about 1 MiB with a burst of data, and never shrink. Such a connection counts as several.
BURST_BYTES = 64 * 2**10
_SLOTS_FOR_A_BURST = 5


class Connection(HttpToolsProtocol):
    """The application finds the name in the client's verified certificate in `scope["state"]["client_name"]`."""

    def __init__(
        self,
        config: uvicorn.Config,
        state: ServerState,
        sock: socket.socket,
        address: str,
        slots: Budget,
        answers: Budget,
    ) -> None:
        super().__init__(config, state, {})
        self.due = time.monotonic() + REQUEST_SECONDS  # The server drops the connection at this time.
        self._socket, self._address = sock, address
        self._slots, self._answers = slots, answers
        self.app = partial(self.run, self.app)
        self._head_bytes = 0  # What has arrived since the last piece of a body.
        self._is_parsing = self._is_backed_up = self._had_burst = False
        slots.claim(address, self.drop, 1)

    @property
    def is_idle(self) -> bool:
        """Whether the last request has arrived whole, and the client has read its answer."""
        return not (self._is_parsing or self._is_backed_up or (self.cycle and not self.cycle.response_complete))

    async def open(self, tls: ssl.SSLContext | None) -> None:
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            patience = REQUEST_SECONDS if tls else None
            await self.loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls, ssl_handshake_timeout=patience)
        except OSError:  # The handshake failed, or the client has gone.
            self._socket.close()
            self._release()

    def drop(self) -> None:
        """End the connection at once. Closing it would wait for the client to read what is left."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # This also ends a handshake, which has no transport yet.
        if self in self.connections:
            self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        subject = (transport.get_extra_info("peercert") or {}).get("subject", ())
        self.app_state["client_name"] = dict(field for part in subject for field in part).get("commonName")
        transport.set_write_buffer_limits(LARGE_ANSWER_BYTES)
        self._coalescing = CoalescingTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._coalescing))
        self.client = self.client or (self._address, 0)  # A socket that was reset no longer knows its peer.

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        if self in self.connections:
            super().connection_lost(exc)
        # These refer back to this object, so the buffers would stay until the next garbage collection.
        self.app = self.cycle = cast(Any, None)

    def data_received(self, data: bytes) -> None:
        if self.transport.is_closing():
            return
        self._head_bytes += len(data)
        super().data_received(data)
        if len(data) > BURST_BYTES:
            self.note_burst()
        if self._head_bytes > MOST_HEAD_BYTES or len(self.headers or ()) > MOST_HEADERS:
            self.drop()

    def on_message_begin(self) -> None:
        """If a callback of the parser raises an error, uvicorn answers 400 and closes the connection."""
        if not self.is_idle:
            raise ValueError("the client has not read the answer to its last request")
        self._is_parsing = True
        self.note_request()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.url) + sum(map(len, chain(*self.headers))) > MOST_HEAD_BYTES:
            raise ValueError("the head is too large")
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._is_parsing = 0, False
        self.note_idle()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """uvicorn would also set a timer for the idle connection, which `due` makes needless."""
        self._coalescing.flush()  # The answer to HEAD has no body that would take the head along.
        if not self.cycle.more_body:
            self.due = time.monotonic() + IDLE_SECONDS
        self.cycle.body = bytearray()
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        """The application is not told, because it would wait for the client while it holds a turn."""
        self._is_backed_up = True

    def resume_writing(self) -> None:
        self._is_backed_up = False

    def note_request(self) -> None:
        self.due = time.monotonic() + REQUEST_SECONDS
        self._slots.renew(self._address, self.drop)

    def note_burst(self) -> None:
        if not self._had_burst:
            self._had_burst = True
            self._slots.claim(self._address, self.drop, _SLOTS_FOR_A_BURST)

    def note_idle(self) -> None:
        self.due = time.monotonic() + IDLE_SECONDS

    def run(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        def send_within_budget(message: Message) -> Awaitable[None]:
            """Only the end of the connection shows that a large answer has been read, and frees TLS's buffers."""
            size = int(dict(message["headers"]).get(b"content-length", 0)) if "headers" in message else 0
            if size:
                self._coalescing.hold_next_write()
            if size > LARGE_ANSWER_BYTES and self in self.connections:
                self.cycle.keep_alive = False
                self._answers.claim(self._address, self.drop, size)
            return send(message)

        return app(scope, receive, send_within_budget)

    def _release(self) -> None:
        self._slots.release(self._address, self.drop)
        self._answers.release(self._address, self.drop)
