"""One hook's HTTP endpoint, from the body of a request to its answer."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache

import orjson
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from webhook.model.limits import MOST_BYTES
from webhook.model.tree import Json
from webhook.server.hooks import CannotDecide
from webhook.server.metrics import Metrics
from webhook.server.review import API_VERSION, Review, review_beyond_limits

log = logging.getLogger(__name__)

Hook = Callable[[Review], Awaitable[Json]]
Parser = Callable[[bytearray], Review]
Answer = bytes | Response  # The JSON of an AdmissionReview, or an HTTP error.

_UNREAD = {
    413: f"is larger than {MOST_BYTES >> 20} MiB",
    429: "arrived together with too many other large ones, and can be sent again",
}


class Endpoint:
    """It expects the body in one message, as `Uploads` gives it."""

    def __init__(self, name: str, parse: Parser, hook: Hook, metrics: Metrics) -> None:
        self._parse, self._hook = parse, hook
        self._duration = metrics.duration.labels(name)
        self._counter = cache(lambda *labels: metrics.reviews.labels(name, *labels))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = await self.answer((await receive())["body"], scope.get("unread"), scope.get("started"))
        await as_response(answer)(scope, receive, send)

    async def answer(self, body: bytearray, unread: int | None = None, started: float | None = None) -> Answer:
        started = started or time.perf_counter()
        try:
            review = review_beyond_limits(body, unread, _UNREAD[unread]) if unread else self._parse(body)
        except HTTPException as refusal:
            return PlainTextResponse(refusal.detail, refusal.status_code, refusal.headers)
        except Exception as bug:  # On the shortcut, it would end the connection with no answer.
            return _report_bug(bug, "review with an unread UID")
        return await self._call_hook(review, started)

    async def _call_hook(self, review: Review, started: float) -> Answer:
        """A failure is an HTTP error and not a refusal, so that it stops only what an outage would stop."""
        result = "error"
        try:
            answer = await self._hook(review) if review.kind or review.beyond_limits else {"allowed": True}
            body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": {"uid": review.uid, **answer}}
            response: Answer = orjson.dumps(body)
            result = "patched" if "patch" in answer else "allowed" if answer["allowed"] else "refused"
        except CannotDecide as failure:
            log.warning("%s", failure)
            response = PlainTextResponse(str(failure), 503)
        except Exception as bug:
            response = _report_bug(bug, f"review {review.uid}")
        self._counter(review.kind.name if review.kind else "other", review.operation, result).inc()
        self._duration.observe(time.perf_counter() - started)
        return response


def as_response(answer: Answer) -> Response:
    return Response(answer, media_type="application/json") if isinstance(answer, bytes) else answer


def _report_bug(bug: Exception, subject: str) -> Response:
    log.error("%s failed", subject, exc_info=bug)
    message = f"Gangkeeper failed on this object with {type(bug).__name__}, which is a bug in Gangkeeper."
    return PlainTextResponse(f"{message} Its log has the details, under {subject}.", 500)
