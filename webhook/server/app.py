"""The HTTP routes of the webhook."""

from collections.abc import Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from webhook.server.endpoint import Endpoint
from webhook.server.hooks import Hooks
from webhook.server.review import parse_review
from webhook.server.scrape_access import ScrapeAccess

_NOT_THE_API_SERVER = "a review needs the API server's client certificate, as the chart value tls.client describes it"
_NO_USAGE = b"# The metrics of usage are left out. They need a bearer token that may get the URL /metrics.\n"


class App:
    """With a `client_name`, only a client whose certificate has that common name may send reviews."""

    def __init__(self, hooks: Hooks, is_ready: Callable[[], bool], client_name: str | None = None) -> None:
        self._metrics, self._is_ready, self._client_name = hooks.metrics, is_ready, client_name
        self._access = ScrapeAccess(hooks.client)
        self._endpoints = {
            f"/{name}{suffix}": Endpoint(name, parse, partial(hook, enforced=enforced), hooks.metrics)
            for suffix, enforced in (("/enforce", True), ("", False))
            for name, parse, hook in (
                ("mutate", parse_review, hooks.mutate),
                ("validate", partial(parse_review, read_seal=hooks.read_seal), hooks.validate),
            )
        }
        routes = [Route(path, endpoint, methods=["POST"]) for path, endpoint in self._endpoints.items()]
        routes += [Route("/healthz", _healthz), Route("/readyz", self._readyz), Route("/metrics", self._scrape)]
        self._router = Router(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and not self._may_review(scope["state"]["client_name"]):
            await PlainTextResponse(_NOT_THE_API_SERVER, 403)(scope, receive, send)
        else:
            await self._router(scope, receive, send)

    def find_endpoint(self, path: str, client_name: str | None) -> Endpoint | None:
        """Return the endpoint at a path, if that client may send reviews to it."""
        return self._endpoints.get(path) if self._may_review(client_name) else None

    def _may_review(self, client_name: str | None) -> bool:
        return not self._client_name or client_name == self._client_name

    async def _readyz(self, request: Request) -> Response:
        if not self._is_ready():
            return PlainTextResponse("the cluster has not been read yet", 503)
        return PlainTextResponse("ok")

    async def _scrape(self, request: Request) -> Response:
        """A token that fails gives no error, so that the alerts never depend on the API server or on RBAC."""
        address = request.client.host if request.client else ""
        is_allowed = await self._access.allows(request.headers.get("authorization", ""), address)
        usage = generate_latest(self._metrics.usage_registry) if is_allowed else _NO_USAGE
        return Response(generate_latest(self._metrics.registry) + usage, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _healthz(request: Request) -> Response:
    return PlainTextResponse("ok")
