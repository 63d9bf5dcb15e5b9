"""Calls to the API server on someone else's behalf.

An `ApiProxy` knows where the API server is and how to trust it, and holds no credential. That is why it is not a
`Client`: a client certificate in the connection pool would outrank every caller's token. It never repeats a request
that failed. A 429 goes back to the caller, with its `Retry-After` header.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import aiohttp

from webhook import __version__
from webhook.cluster.client import Query
from webhook.cluster.discovery import explain_not_found, names_an_object
from webhook.cluster.endpoint import Endpoint
from webhook.cluster.errors import ApiError, NotServed
from webhook.model import deep_json
from webhook.model.kinds import Kind, Ref
from webhook.model.limits import has_more_values
from webhook.model.tree import Json

TIMEOUT = 30.0

_DISCOVERY_TIMEOUT = 5.0
_MOST_PAGE_BYTES = 4 * 2**20  # An answer over MCP has the page twice.
_MOST_PAGE_VALUES = 400_000
_LISTS_AT_ONCE = 3
_CALLS_AT_ONCE = 32

Steps = tuple[str, ...]  # The parts of a path.


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...]  # Names are in lower case.


class _PageTooLarge(Exception):
    pass


class ApiProxy:
    def __init__(self, endpoint: Endpoint, timeout: float = TIMEOUT) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._list_turns = asyncio.Semaphore(_LISTS_AT_ONCE)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=_CALLS_AT_ONCE),
            headers={
                "Accept": "application/json",
                "Content-Type": "application/json",
                "User-Agent": f"gangkeeper-api/{__version__}",
            },
            cookie_jar=aiohttp.DummyCookieJar(),  # A gateway's session cookie would pass from one caller to the next.
            max_field_size=2**16,  # One warning can be longer than the default allows.
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def call(self, token: str, method: str, ref: Ref, query: Query, body: bytes | None = None) -> Reply:
        """Return the API server's answer, whatever its status. Raise ApiError (502 or 504) if there is none.

        The request goes to the first of the kind's versions that the cluster serves.
        """
        scope = ("namespaces", ref.namespace) if ref.namespace else ()
        root = ("apis", ref.kind.group) if ref.kind.group else ("api",)
        try:
            async with asyncio.timeout(self._timeout):
                for version in ref.kind.versions:
                    steps = (*root, version, *scope, ref.kind.plural, ref.name)
                    if "limit" in query:
                        reply = await self._read_page(token, steps, query)
                    else:
                        reply = await self._send(token, method, steps, query, body)
                    if reply.status != 404 or names_an_object(reply.body):
                        return reply
                failure = await explain_not_found(ref.kind, partial(self._read, token))
        except TimeoutError as cause:
            raise ApiError(504, f"the API server did not answer within {self._timeout:g} s") from cause
        if not isinstance(failure, NotServed):
            raise ApiError(502, str(failure))
        return reply

    async def lacks(self, token: str, kind: Kind) -> bool:
        """Return whether the API server says that it does not serve a kind. Every user may ask it that."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DISCOVERY_TIMEOUT):
                return isinstance(await explain_not_found(kind, partial(self._read, token)), NotServed)
        return False

    async def _read_page(self, token: str, steps: Steps, query: Query) -> Reply:
        """Ask for fewer items until the page is small enough to parse. Its `continue` leads to the others."""
        limit = int(query["limit"])
        async with self._list_turns:
            while True:
                try:
                    return await self._send(token, "GET", steps, {**query, "limit": limit})
                except _PageTooLarge:
                    limit = max(1, limit // 4)

    async def _read(self, token: str, path: str) -> Json:
        reply = await self._send(token, "GET", tuple(path.split("/")), {})
        with suppress(json.JSONDecodeError):
            if reply.status == 200:
                answer: Json = deep_json.loads(reply.body)
                return answer
        raise ApiError(reply.status, f"cannot tell which kinds the cluster serves: the answer was {reply.status}")

    async def _send(self, token: str, method: str, steps: Steps, query: Query, body: bytes | None = None) -> Reply:
        """One object is read whole, because the API server itself limits its size."""
        can_shrink = int(query.get("limit", 1)) > 1
        try:
            async with self._session.request(
                method,
                self._endpoint.url.joinpath(*filter(None, steps)),
                params=query,
                data=body,
                headers={"Authorization": f"Bearer {token}"},
                allow_redirects=False,
                ssl=self._endpoint.trust.reload(),
                proxy=self._endpoint.proxy,
                server_hostname=self._endpoint.server_name,
            ) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if can_shrink and len(content) > _MOST_PAGE_BYTES:
                        raise _PageTooLarge
                if can_shrink and has_more_values(content, _MOST_PAGE_VALUES):
                    raise _PageTooLarge
                headers = tuple((name.lower(), value) for name, value in response.raw_headers)
                return Reply(response.status, bytes(content), headers)
        except aiohttp.ClientResponseError as cause:
            raise ApiError(502, "the API server's answer is not valid HTTP") from cause
        except (aiohttp.ClientError, OSError) as cause:
            raise ApiError(502, f"cannot reach the API server: {str(cause) or type(cause).__name__}") from cause
