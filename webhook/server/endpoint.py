"""One hook's HTTP endpoint. It uses ASGI directly, because Starlette's own objects would cost a third of a decision."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache

import orjson
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from webhook.model.limits import MOST_BYTES
from webhook.model.tree import Json
from webhook.server.hooks import CannotDecide
from webhook.server.metrics import Metrics
from webhook.server.review import API_VERSION, Review, review_beyond_limits

log = logging.getLogger(__name__)

Hook = Callable[[Review], Awaitable[Json]]
Parser = Callable[[bytearray], Review]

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
        started, body = scope.get("started") or time.perf_counter(), (await receive())["body"]
        try:
            unread = scope.get("unread")
            review = review_beyond_limits(body, unread, _UNREAD[unread]) if unread else self._parse(body)
            answer = await self._answer(review, started)
        except HTTPException as refusal:
            await PlainTextResponse(refusal.detail, refusal.status_code, refusal.headers)(scope, receive, send)
        else:
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": answer})

    async def _answer(self, review: Review, started: float) -> bytes:
        """A failure is an HTTP error and not a refusal, so that it stops only what an outage would stop."""
        result = "error"
        try:
            answer = await self._hook(review) if review.kind or review.beyond_limits else {"allowed": True}
            body = {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": {"uid": review.uid, **answer}}
            encoded = orjson.dumps(body)
            result = "patched" if "patch" in answer else "allowed" if answer["allowed"] else "refused"
        except CannotDecide as failure:
            log.warning("%s", failure)
            raise HTTPException(503, str(failure)) from None
        except Exception as bug:
            log.exception("review %s failed", review.uid)
            message = f"Gangkeeper failed on this object with {type(bug).__name__}, which is a bug in Gangkeeper."
            raise HTTPException(500, f"{message} Its log has the details, under review {review.uid}.") from None
        finally:
            self._counter(review.kind.name if review.kind else "other", review.operation, result).inc()
            self._duration.observe(time.perf_counter() - started)
        return encoded
