"""One hook's HTTP endpoint. It uses ASGI directly, because a Starlette Request would cost a third of a decision."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache

import orjson
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from webhook.model.limits import MOST_BYTES
from webhook.model.tree import Json
from webhook.server.hooks import CannotDecide
from webhook.server.metrics import Metrics
from webhook.server.review import API_VERSION, HEAD_BYTES, LARGE_BYTES, Review, review_beyond_limits

log = logging.getLogger(__name__)

Hook = Callable[[Review], Awaitable[Json]]
Parser = Callable[[bytearray], Review]

_LONGEST_READ = 8  # Seconds. A stalled body must give up its turn before the next in line times out.


class Endpoint:
    """Only a few large bodies are handled at a time, which bounds their memory. The others wait for `turns`."""

    def __init__(self, name: str, parse: Parser, hook: Hook, metrics: Metrics, turns: asyncio.Semaphore) -> None:
        self._parse, self._hook, self._turns = parse, hook, turns
        self._duration = metrics.duration.labels(name)
        self._counter = cache(lambda *labels: metrics.reviews.labels(name, *labels))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        try:
            declared = int(dict(scope["headers"]).get(b"content-length", MOST_BYTES))
            if declared > MOST_BYTES:
                response = await self._respond(_too_large(await _start_of_body(receive)), started)
            elif declared <= LARGE_BYTES:
                response = await self._respond(await _review(receive, self._parse), started)
            else:
                async with self._turns:
                    response = await self._respond(await _review_in_time(receive, self._parse), started)
        except HTTPException as refusal:
            response = PlainTextResponse(refusal.detail, refusal.status_code, refusal.headers)
        await response(scope, receive, send)

    async def _respond(self, review: Review, started: float) -> Response:
        """A failure is an HTTP error and not a refusal, so that it stops only what an outage would stop."""
        result = "error"
        try:
            answer = await self._hook(review) if review.kind or review.beyond_limits else {"allowed": True}
            body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": {"uid": review.uid, **answer}}
            response = Response(orjson.dumps(body), media_type="application/json")
            result = "patched" if "patch" in answer else "allowed" if answer["allowed"] else "refused"
        except CannotDecide as failure:
            log.warning("%s", failure)
            response = PlainTextResponse(str(failure), 503)
        except Exception as bug:
            log.exception("review %s failed", review.uid)
            message = f"Gangkeeper failed on this object with {type(bug).__name__}, which is a bug in Gangkeeper."
            response = PlainTextResponse(f"{message} Its log has the details, under review {review.uid}.", 500)
        self._counter(review.kind.name if review.kind else "other", review.operation, result).inc()
        self._duration.observe(time.perf_counter() - started)
        return response


async def _review(receive: Receive, parse: Parser) -> Review:
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > MOST_BYTES:
            return _too_large(body)
        if not message.get("more_body"):
            return parse(body)
    raise _never_came()


async def _review_in_time(receive: Receive, parse: Parser) -> Review:
    try:
        async with asyncio.timeout(_LONGEST_READ):
            return await _review(receive, parse)
    except TimeoutError:
        raise _never_came() from None


async def _start_of_body(receive: Receive) -> bytearray:
    body = bytearray()
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            while len(body) < HEAD_BYTES and (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
    return body


def _too_large(start: bytearray) -> Review:
    return review_beyond_limits(start, 413, f"is larger than {MOST_BYTES >> 20} MiB")


def _never_came() -> HTTPException:
    return HTTPException(408, "the body did not arrive", {"Connection": "close"})
