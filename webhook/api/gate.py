"""The checks that every request passes first, on both ports: its Host and Origin, its token, and its size."""

import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from webhook.api.answer import RETRY_SOON, Answer, Refusal
from webhook.cluster.connection import is_loopback
from webhook.model.finding import quoted
from webhook.model.limits import has_more_values

LARGEST_BODY = 3 * 2**20  # The API server's own limit.
TOKEN = re.compile(r"[!-~]+")

_MOST_VALUES = 200_000  # A parsed value can take over 200 bytes.
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Gate:
    """ASGI middleware that makes these checks, and puts the token in `request.auth`.

    It checks only the form of the token. The API server decides whether the token is valid.
    """

    app: ASGIApp
    name: str
    loopback: bool
    default_token: str | None = field(default=None, repr=False)
    same_origin: bool = False  # MCP requires an Origin check wherever it is served.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._check_source(request.headers)
            if (request.method, scope["path"]) == ("GET", "/healthz"):
                return await Answer(200, {"name": self.name, "status": "ok"}).response()(scope, receive, send)
            token = self._read_token(request.headers)
            body = await _read_body(request)
        except Refusal as refusal:
            return await refusal.answer.response()(scope, receive, send)
        except ClientDisconnect:
            return None
        return await self.app({**scope, "auth": token}, _replay(body, receive), send)

    def _check_source(self, headers: Headers) -> None:
        """Refuse requests from foreign web pages. A page can reach loopback by its address, or by DNS rebinding."""
        hosts = headers.getlist("host")
        for host in hosts:
            if self.loopback and not _names_loopback(host):
                raise Refusal(403, f"this server answers only to localhost, not to the Host {quoted(host)}")
        for origin in headers.getlist("origin"):
            authority = origin.partition("://")[2]
            if not (_names_loopback(authority) if self.loopback else authority in hosts or not self.same_origin):
                raise Refusal(403, f"this server does not answer pages from the Origin {quoted(origin)}")

    def _read_token(self, headers: Headers) -> str:
        """Return the caller's token, or the default token if there is no Authorization header.

        A malformed header never falls back to the default, because its sender meant to act as someone else.
        """
        given = headers.getlist("authorization")
        if not given and self.default_token:
            return self.default_token
        if len(given) == 1:
            scheme, _, token = given[0].partition(" ")
            if scheme.lower() == "bearer" and TOKEN.fullmatch(token.strip()):
                return token.strip()
        raise Refusal(401, 'send your Kubernetes token in one header, as "Authorization: Bearer TOKEN"')


def _names_loopback(authority: str) -> bool:
    match = _AUTHORITY.fullmatch(authority.lower())
    return match is not None and is_loopback(match[1] or match[2])


async def _read_body(request: Request) -> bytes:
    """The HTTP server has read the body already. If it gave up, `unread` is the status that says why."""
    body, unread = await request.body(), request.scope.get("unread")
    if unread == 429:
        raise Refusal(429, "too many large bodies are arriving at once. Try again.", RETRY_SOON)
    if unread or has_more_values(body, _MOST_VALUES):
        raise Refusal(413, f"the body is larger than {LARGEST_BODY >> 20} MiB or {_MOST_VALUES:,} values")
    return body


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
