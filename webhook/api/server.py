"""Serves the REST port and the MCP port from one process."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.api import rest, tools
from webhook.api.call import Backend
from webhook.api.gate import Gate
from webhook.api.questions import Questions
from webhook.cluster.api_proxy import ApiProxy
from webhook.model.settings import Settings

_LAME_DUCK = 5  # Seconds. A Service goes on sending requests to a pod for a moment after its SIGTERM.


@asynccontextmanager
async def applications(
    proxy: ApiProxy, *, loopback: bool, default_token: str | None = None, settings: Settings | None = None
) -> AsyncIterator[tuple[ASGIApp, ASGIApp]]:
    """Yield the REST application and the MCP application, each behind a `Gate`."""
    backend = Backend(proxy, Questions(proxy, settings or Settings.from_values({})))
    async with proxy, tools.application(backend) as mcp:
        yield (
            Gate(rest.application(backend), rest.NAME, loopback, default_token),
            Gate(mcp, tools.NAME, loopback, default_token, same_origin=True),
        )


async def serve(
    proxy: ApiProxy,
    rest_socket: socket.socket,
    mcp_socket: socket.socket,
    tls: ssl.SSLContext | None,
    *,
    loopback: bool,
    default_token: str | None,
    settings: Settings,
) -> None:
    """Serve both ports until SIGTERM or SIGINT."""
    mcp_port = mcp_socket.getsockname()[1]
    both = applications(proxy, loopback=loopback, default_token=default_token, settings=settings)
    async with both as (rest_app, mcp_app):

        async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
            await (mcp_app if scope["server"][1] == mcp_port else rest_app)(scope, receive, send)

        config = uvicorn.Config(
            by_port,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            log_config=None,
            ssl_context_factory=(lambda *_: tls) if tls else None,
            timeout_keep_alive=120,  # If we closed an idle connection before the client did, a POST could be lost.
            timeout_lame_duck=0 if loopback else _LAME_DUCK,
            timeout_graceful_shutdown=20,
        )
        await uvicorn.Server(config).serve([rest_socket, mcp_socket])
