"""The HTTP routes of the webhook.

An admission review goes straight to its endpoint. Middleware, a thread pool and route matching would together cost
more than the decision itself.
"""

from collections.abc import Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.server.endpoint import Endpoint
from webhook.server.hooks import Hooks
from webhook.server.review import parse_review
from webhook.server.scrape_access import ScrapeAccess

_NOT_THE_API_SERVER = "a review needs the API server's client certificate, as the chart value tls.client describes it"
_NO_USAGE = b"# The metrics of usage are left out. They need a bearer token that may get the URL /metrics.\n"


def build_app(hooks: Hooks, is_ready: Callable[[], bool], client_name: str | None = None) -> ASGIApp:
    """With a `client_name`, only a client whose certificate has that common name may send reviews."""
    access = ScrapeAccess(hooks.client)

    async def healthz(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def readyz(request: Request) -> Response:
        return PlainTextResponse("ok") if is_ready() else PlainTextResponse("the cluster has not been read yet", 503)

    async def scrape(request: Request) -> Response:
        """A token that fails gives no error, so that the alerts never depend on the API server or on RBAC."""
        address = request.client.host if request.client else ""
        is_allowed = await access.allows(request.headers.get("authorization", ""), address)
        usage = generate_latest(hooks.metrics.usage_registry) if is_allowed else _NO_USAGE
        return Response(generate_latest(hooks.metrics.registry) + usage, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    endpoints = {
        f"/{name}{suffix}": Endpoint(name, parse, partial(hook, enforced=enforced), hooks.metrics)
        for suffix, enforced in (("/enforce", True), ("", False))
        for name, parse, hook in (
            ("mutate", parse_review, hooks.mutate),
            ("validate", partial(parse_review, read_seal=hooks.read_seal), hooks.validate),
        )
    }
    routes = [Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()]
    router = Router([*routes, Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", scrape)])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        direct = endpoints.get(scope["path"]) if scope.get("method") == "POST" else None
        if client_name and scope["method"] == "POST" and scope["state"]["client_name"] != client_name:
            await PlainTextResponse(_NOT_THE_API_SERVER, 403)(scope, receive, send)
        else:
            await (direct or router)(scope, receive, send)

    return app
