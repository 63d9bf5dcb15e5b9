"""A TCP proxy on loopback. It stands in for a Service, or for a network that fails."""

import asyncio
import itertools
import socket
from contextlib import suppress

from tests.operations.background import Background


class TcpProxy(Background):
    """Joins each new connection to the next port in `backends`. Like kube-proxy, it never tries a second one."""

    def __init__(self, *backends, port=0, listener=None):
        self.backends = list(backends)
        self.connections = 0
        self._listener = listener or socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self._turns = itertools.count()
        self._open = set()
        self._clients = set()
        self._stalled = set()
        super().__init__(self._serve)

    def cut(self):
        """Resets every open connection."""

        async def abort():
            for writer in list(self._open):
                writer.transport.abort()

        asyncio.run_coroutine_threadsafe(abort(), self.loop).result()

    def hang_up(self):
        """Close the connections cleanly. Returns when their clients have noticed, and so cannot reuse them."""

        async def close():
            clients = list(self._clients)
            for writer in clients:
                with suppress(OSError, RuntimeError):
                    writer.write_eof()
            await asyncio.gather(*(writer.wait_closed() for writer in clients), return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self.loop).result(60)

    def stall(self):
        """Drop all further data on every open connection, without telling either end."""
        self._stalled = self._open.copy()

    async def _serve(self):
        server = await asyncio.start_server(self._join, sock=self._listener)
        try:
            await asyncio.Future()
        finally:
            server.close()

    async def _join(self, near_reader, near):
        writers, backends = [near], list(self.backends)
        with suppress(OSError, asyncio.CancelledError):
            if backends:
                port = backends[next(self._turns) % len(backends)]
                far_reader, far = await asyncio.open_connection("127.0.0.1", port)
                writers.append(far)
                self._open.update(writers)
                self._clients.add(near)
                self.connections += 1
                await asyncio.gather(self._pump(near_reader, far), self._pump(far_reader, near))
        self._open.difference_update(writers)
        self._clients.discard(near)
        for writer in writers:
            writer.close()

    async def _pump(self, reader, writer):
        with suppress(OSError, RuntimeError):  # A write after `hang_up` raises RuntimeError.
            while data := await reader.read(1 << 16):
                if writer not in self._stalled:
                    writer.write(data)
                    await writer.drain()
        if writer not in self._stalled:
            writer.close()
