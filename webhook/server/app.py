"""The routes. There is no middleware and no thread pool: either would cost more than a decision does."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from webhook.model.kinds import Kind
from webhook.model.tree import Json
from webhook.server.hooks import CannotDecide, Hooks
from webhook.server.request import API_VERSION, Review, read_review

log = logging.getLogger(__name__)

Hook = Callable[[Review, Kind, bool], Awaitable[Json]]

_LARGE_BODIES_AT_ONCE = 2


def build_app(hooks: Hooks, is_ready: Callable[[], bool]) -> Starlette:
    metrics, large_bodies = hooks.metrics, asyncio.Semaphore(_LARGE_BODIES_AT_ONCE)

    def reviewing(name: str, hook: Hook, *, enforced: bool) -> Route:
        duration = metrics.duration.labels(name)

        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            async with read_review(request, large_bodies) as review:
                result, answer = await _answer(hook, review, enforced)
            metrics.reviews.labels(name, review.kind.name if review.kind else "other", review.operation, result).inc()
            duration.observe(time.perf_counter() - started)
            return answer

        return Route(f"/{name}/enforce" if enforced else f"/{name}", endpoint, methods=["POST"])

    async def healthz(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def readyz(request: Request) -> Response:
        return PlainTextResponse("ok") if is_ready() else PlainTextResponse("the cluster has not been read yet", 503)

    async def scrape(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    named: dict[str, Hook] = {"mutate": hooks.mutate, "validate": hooks.validate}
    routes = [reviewing(name, hook, enforced=enforced) for enforced in (True, False) for name, hook in named.items()]
    return Starlette(routes=[*routes, Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", scrape)])


async def _answer(hook: Hook, review: Review, enforced: bool) -> tuple[str, Response]:
    """A failure is an HTTP error and not a refusal, so that it stops only what an outage would stop."""
    try:
        response = await hook(review, review.kind, enforced) if review.kind else {"allowed": True}
        body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": {"uid": review.uid, **response}}
        result = "patched" if "patch" in response else "allowed" if response["allowed"] else "refused"
        return result, Response(orjson.dumps(body), media_type="application/json")
    except CannotDecide as failure:
        log.warning("%s", failure)
        return "error", PlainTextResponse(str(failure), 503)
    except Exception as bug:
        log.exception("review %s failed", review.uid)
        message = f"Gangkeeper failed on this object with {type(bug).__name__}, which is a bug in Gangkeeper."
        return "error", PlainTextResponse(f"{message} Its log has the details, under review {review.uid}.", 500)
