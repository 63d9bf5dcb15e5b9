"""From the bytes of an AdmissionReview to the little of it that a hook needs."""

from typing import Annotated, Literal

import msgspec
import orjson
from msgspec import Meta, Raw, Struct
from starlette.exceptions import HTTPException

from webhook.model import kinds
from webhook.model.kinds import Kind, kind_of
from webhook.model.limits import MOST_DEPTH, MOST_VALUES, has_more_values, too_deep
from webhook.model.tree import Json
from webhook.workloads import READERS

API_VERSION = "admission.k8s.io/v1"


class Review(Struct, frozen=True):
    uid: str
    operation: str
    kind: Kind | None  # None for anything that is not ours to review.
    obj: Json
    old: Json
    user: str
    dry_run: bool


class _User(Struct):
    username: str | None = None


class _Request(Struct, rename="camel"):
    uid: Annotated[str, Meta(min_length=1)]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    namespace: str | None = None
    sub_resource: str | None = None
    object: dict[str, Raw] | None = None
    old_object: dict[str, Raw] | None = None
    user_info: _User | None = None
    dry_run: bool | None = None


class _Envelope(Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_METADATA = msgspec.json.Decoder(dict[str, Raw] | None)


def parse_review(body: bytes | bytearray) -> Review:
    """Raises HTTPException."""
    if has_more_values(body, MOST_VALUES):
        raise HTTPException(413, f"the body has more than {MOST_VALUES:,} values")
    try:
        request = _ENVELOPE.decode(body).request
        obj, old = _parsed(request.object), _parsed(request.old_object)
    except (msgspec.DecodeError, ValueError) as cause:
        raise HTTPException(400, f"this is not an {API_VERSION} AdmissionReview: {str(cause)[:256]}") from None
    except RecursionError:
        raise _too_deep() from None
    if too_deep({"request": [obj, old]}):
        raise _too_deep()

    writes = request.operation in ("CREATE", "UPDATE")
    if (writes and request.object is None) or (request.operation == "UPDATE" and request.old_object is None):
        raise HTTPException(400, f"this {request.operation} review lacks its object or oldObject")
    kind = kind_of(obj) if writes and not request.sub_resource else None
    if obj.get("metadata") and request.namespace and not obj["metadata"].get("namespace"):
        obj["metadata"]["namespace"] = request.namespace
    user = request.user_info.username if request.user_info else None
    return Review(
        request.uid, request.operation, kind if kind in READERS else None, obj, old, user or "", bool(request.dry_run)
    )


def _parsed(fields: dict[str, Raw] | None) -> Json:
    """Half of a review is `managedFields`, and only a Pod's are ever read. The rest are stepped over."""
    if not fields:
        return {}
    obj = {key: orjson.loads(memoryview(raw)) for key, raw in fields.items() if key != "metadata"}
    if "metadata" in fields and (metadata := _METADATA.decode(fields["metadata"])) is not None:
        if obj.get("kind") != kinds.POD.name:
            metadata.pop("managedFields", None)
        obj["metadata"] = {key: orjson.loads(memoryview(raw)) for key, raw in metadata.items()}
        if not all(isinstance(obj["metadata"].get(part), dict | None) for part in ("labels", "annotations")):
            raise ValueError("an object's labels and annotations must be maps")
    return obj


def _too_deep() -> HTTPException:
    return HTTPException(400, f"the body is nested more than {MOST_DEPTH} levels deep")
