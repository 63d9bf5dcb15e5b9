"""Sends the head and the body of a response together.

uvicorn writes them one after the other. Each write is a TLS record and a system call, and wakes the API server.
"""

import asyncio
from typing import Any


class CoalescingTransport:
    def __init__(self, transport: asyncio.Transport) -> None:
        self.is_closing = transport.is_closing
        self._transport = transport
        self._holds_next_write = False
        self._held = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def hold_next_write(self) -> None:
        """What is written next is sent together with the write after it."""
        self._holds_next_write = True

    def write(self, data: bytes) -> None:
        self._held += data
        if not self._holds_next_write:
            self.flush()
        self._holds_next_write = False

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        data, self._held = self._held, b""
        if data and not self.is_closing():
            self._transport.write(data)
