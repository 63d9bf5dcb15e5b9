"""The applications behind the REST port and the MCP port, which one process serves."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.api import rest, tools
from webhook.api.call import MOST_CALLS, Backend
from webhook.api.gate import Gate
from webhook.api.proxy import ApiProxy
from webhook.api.questions import Questions
from webhook.model.settings import Settings


@asynccontextmanager
async def applications(
    proxy: ApiProxy, *, loopback: bool, default_token: str | None = None, settings: Settings | None = None
) -> AsyncIterator[tuple[ASGIApp, ASGIApp]]:
    """Yield the REST application and the MCP application, each behind a `Gate`."""
    backend = Backend(proxy, Questions(proxy, settings or Settings({})), asyncio.Semaphore(MOST_CALLS))
    async with proxy, tools.application(backend) as mcp:
        yield (
            Gate(rest.application(backend), rest.NAME, loopback, default_token),
            Gate(mcp, tools.NAME, loopback, default_token, same_origin=True),
        )


def route_by_port(rest_app: ASGIApp, mcp_app: ASGIApp, mcp_port: int) -> ASGIApp:
    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (mcp_app if scope["server"][1] == mcp_port else rest_app)(scope, receive, send)

    return route
