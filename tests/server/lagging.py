"""A proxy for the API server that can hold back watch events. On loopback they never lag by themselves."""

import asyncio
import socket
import ssl
from contextlib import contextmanager, suppress

import aiohttp
from aiohttp import web

from tests.operations.background import Background


class LaggingProxy(Background):
    def __init__(self, plane):
        self.reads = []  # The path of each GET that is not a watch.
        self._plane, self._held = plane, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        super().__init__(self._serve)

    @contextmanager
    def lagging(self):
        self._held = True
        try:
            yield
        finally:
            self._held = False

    async def _serve(self):
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._plane.ca_file), limit=0)
        async with aiohttp.ClientSession(self._plane.url, connector=connector) as self._session:
            runner = web.ServerRunner(web.Server(self._forward), shutdown_timeout=0.1)
            await runner.setup()
            await web.SockSite(runner, self._listener).start()
            try:
                await asyncio.Future()
            finally:
                await runner.cleanup()

    async def _forward(self, request):
        watching = "watch" in request.query
        if request.method == "GET" and not watching:
            self.reads.append(request.path)
        headers = {
            key: request.headers[key] for key in ("Authorization", "Accept", "Content-Type") if key in request.headers
        }
        async with self._session.request(
            request.method, request.rel_url, headers=headers, data=await request.read()
        ) as real:
            response = web.StreamResponse(status=real.status, headers={"Content-Type": real.content_type})
            with suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in real.content.iter_any():
                    while watching and self._held:  # noqa: ASYNC110  # Another thread lets go.
                        await asyncio.sleep(0.02)
                    await response.write(chunk)
            return response
