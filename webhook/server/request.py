"""From an HTTP request to an AdmissionReview, within limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, kind_of
from webhook.model.limits import MOST_BYTES, MOST_DEPTH, MOST_VALUES, has_more_values, too_deep
from webhook.model.shape import fields, one_of, require, text
from webhook.model.tree import Json, put
from webhook.workloads import READERS

API_VERSION = "admission.k8s.io/v1"

_LARGE = 256 * 2**10
_LONGEST_READ = 30  # Seconds. The API server never waits longer.
_OPERATIONS = ("CREATE", "UPDATE", "DELETE", "CONNECT")
_REQUEST = fields(
    "uid",
    "operation",
    uid=text,
    operation=text,
    kind=fields(group=text, kind=text),
    namespace=text,
    subResource=text,
    object=fields(metadata=fields()),
    oldObject=fields(metadata=fields(labels=fields(), annotations=fields())),
    userInfo=fields(username=text),
)
_REVIEW = fields(
    "apiVersion", "kind", "request", apiVersion=one_of(API_VERSION), kind=one_of("admissionreview"), request=_REQUEST
)


@dataclass(frozen=True, slots=True)
class Review:
    uid: str
    operation: str
    kind: Kind | None  # None for anything that is not ours to review.
    obj: Json
    old: Json
    user: str
    dry_run: bool


@asynccontextmanager
async def read_review(request: Request, large_bodies: asyncio.Semaphore) -> AsyncIterator[Review]:
    """Raises HTTPException. Large bodies take turns until they are answered, which bounds the memory they hold."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MOST_BYTES:
        raise _too_large()
    body = bytearray()
    async with AsyncExitStack() as turn:
        try:
            async with asyncio.timeout(_LONGEST_READ):
                async for chunk in request.stream():
                    if len(body) <= _LARGE < len(body) + len(chunk):
                        await turn.enter_async_context(large_bodies)
                    body += chunk
                    if len(body) > MOST_BYTES:
                        raise _too_large()
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the body did not arrive", {"Connection": "close"}) from None
        yield parse_review(body)


def parse_review(body: bytes | bytearray) -> Review:
    if has_more_values(body, MOST_VALUES):
        raise HTTPException(413, f"the body has more than {MOST_VALUES:,} values")
    try:
        review = orjson.loads(body)
        require(review, _REVIEW)
    except (orjson.JSONDecodeError, Invalid) as cause:
        raise HTTPException(400, f"this is not an {API_VERSION} AdmissionReview: {cause}") from None
    if too_deep(review):
        raise HTTPException(400, f"the body is nested more than {MOST_DEPTH} levels deep")

    request = review["request"]
    operation, obj, old = request["operation"], request.get("object"), request.get("oldObject")
    if operation not in _OPERATIONS:
        raise HTTPException(400, f"request.operation must be one of {', '.join(_OPERATIONS)}")
    writes = operation in ("CREATE", "UPDATE")
    if (writes and obj is None) or (operation == "UPDATE" and old is None):
        raise HTTPException(400, f"this {operation} review lacks its object or oldObject")
    kind = kind_of(obj) if writes and not request.get("subResource") else None
    if kind in READERS and obj.get("metadata") and not obj["metadata"].get("namespace"):
        obj = put(obj, ("metadata", "namespace"), request.get("namespace"))
    return Review(
        request["uid"],
        operation,
        kind if kind in READERS else None,
        obj or {},
        old or {},
        user=(request.get("userInfo") or {}).get("username") or "",
        dry_run=bool(request.get("dryRun")),
    )


def _too_large() -> HTTPException:
    return HTTPException(413, f"the body is larger than {MOST_BYTES >> 20} MiB")
