"""Turns the bytes of an AdmissionReview into the few values that a hook needs."""

import re
from collections.abc import Callable
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any, Literal

import msgspec
import orjson
from msgspec import Meta, Raw, Struct
from starlette.exceptions import HTTPException

from webhook.admission.decision import Decision
from webhook.admission.hold import HOLD
from webhook.admission.scale import find_scaled_kind
from webhook.model import deep_json
from webhook.model.kinds import Kind, kind_of
from webhook.model.limits import MOST_DEPTH, MOST_VALUES, has_more_values
from webhook.model.tree import Json, dig
from webhook.workloads import INTEGRATIONS

API_VERSION = "admission.k8s.io/v1"
LARGE_BYTES = 256 * 2**10  # A replica holds only a few reviews of more than this in memory.
_WRITES = ("CREATE", "UPDATE")

# The API server writes these fields of a request before any that a user controls, apart from the object's name.
HEAD_BYTES = 4096
_UID = re.compile(rb'"request"\s*:\s*\{\s*"uid"\s*:\s*"([\w.-]{1,128})"')
_NAMESPACE = re.compile(rb'"namespace"\s*:\s*"([a-z0-9-]{1,63})"')
_KIND = re.compile(rb'"request":\{"uid":"[\w.-]+","kind":\{"group":"([\w.-]*)","version":"\w+","kind":"(\w+)"')
_NEVER_REFUSED = {
    (kind.group.encode(), kind.name.encode()) for kind, integration in INTEGRATIONS.items() if integration.template
}
_OPERATION = re.compile(rb'"operation"\s*:\s*"(UPDATE)"')
_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)


class Review(Struct, frozen=True):
    uid: str
    operation: str
    kind: Kind | None  # This is None for anything that Gangkeeper does not review.
    obj: Json
    old: Json
    user: str = ""
    dry_run: bool = False
    manager: str = ""  # The field manager, if the client names one, such as "kubectl-patch".
    sealed: Decision | None = None  # If this is set, nothing is left to decide, and `obj` has no spec.
    beyond_limits: str = ""  # If this says which limit the review is beyond, `obj` holds only the namespace.


# This is given a new object without its spec, and the spec as JSON text.
ReadSeal = Callable[[Json, bytes], Decision | None]


class _User(Struct):
    username: str | None = None


class _Resource(Struct):
    group: str = ""
    resource: str = ""


class _Options(Struct, rename="camel"):
    field_manager: str = ""


class _Object(Struct, rename="camel", omit_defaults=True):
    """The parts of an object that are reviewed. Each is still JSON text, since most are never parsed."""

    api_version: Raw = Raw()
    kind: Raw = Raw()
    metadata: dict[str, Raw] | None = None
    spec: Raw = Raw()
    status: Raw = Raw()


class _Request(Struct, rename="camel"):
    uid: Annotated[str, Meta(min_length=1)]
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    namespace: str | None = None
    resource: _Resource | None = None
    sub_resource: str | None = None
    object: _Object | None = None
    old_object: _Object | None = None
    user_info: _User | None = None
    dry_run: bool | None = None
    options: _Options | None = None


class _Envelope(Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_MAP = (dict, NoneType)


def parse_review(body: bytes | bytearray, read_seal: ReadSeal | None = None) -> Review:
    """Raise HTTPException if the body is not a review."""
    if has_more_values(body, MOST_VALUES):
        return review_beyond_limits(body, 413, f"has more than {MOST_VALUES:,} values")
    try:
        request = _ENVELOPE.decode(body).request
        new = request.object or _Object()
        obj = _load_head(new, request.namespace)
        kind = kind_of(obj) if request.operation in _WRITES and request.sub_resource in (None, "", "resize") else None
        if request.sub_resource == "scale" and request.operation == "UPDATE" and request.resource:
            kind = find_scaled_kind(request.resource.group, request.resource.resource)
        is_new = kind and request.operation == "CREATE" and new.spec
        if not (sealed := read_seal(obj, bytes(new.spec)) if read_seal and is_new else None):
            obj = _add_spec(obj, new)
        old = _add_spec(_load_head(request.old_object, None), request.old_object) if request.old_object else {}
    except RecursionError:
        return review_beyond_limits(body, 400, f"is nested more than {MOST_DEPTH} levels deep")
    except (msgspec.DecodeError, ValueError) as cause:
        if _SURROGATE.search(body):  # The API server passes on `managedFields` without looking at their text.
            return review_beyond_limits(body, 400, "has text that is not valid Unicode")
        raise HTTPException(400, f"this is not an {API_VERSION} AdmissionReview: {str(cause)[:256]}") from None

    writes = request.operation in _WRITES
    if (writes and request.object is None) or (request.operation == "UPDATE" and request.old_object is None):
        raise HTTPException(400, f"this {request.operation} review lacks its object or oldObject")
    user = request.user_info.username if request.user_info else None
    kind = kind if kind in INTEGRATIONS else None
    manager = request.options.field_manager if request.options else ""
    return Review(request.uid, request.operation, kind, obj, old, user or "", bool(request.dry_run), manager, sealed)


def review_beyond_limits(start: bytes | bytearray, status: int, problem: str) -> Review:
    """Read just enough of a review to refuse it. An HTTP error would let it through a webhook that fails open."""
    head = bytes(start[:HEAD_BYTES])
    uid, kind = _UID.search(head), _KIND.search(head)
    if not uid or (kind and kind.groups() in _NEVER_REFUSED):
        raise HTTPException(status, f"the body {problem}")
    namespace = _NAMESPACE.search(head)
    obj = {"metadata": {"namespace": namespace[1].decode() if namespace else ""}}
    operation = "UPDATE" if _OPERATION.search(head) else "CREATE"
    return Review(uid[1].decode(), operation, None, obj, {}, beyond_limits=f"the request {problem}.")


def _load_head(given: _Object, namespace: str | None) -> Json:
    """Parse an object, but neither its spec nor the `managedFields` that are half of a review."""
    metadata = given.metadata and given.metadata.copy()
    if metadata:
        metadata.pop("managedFields", None)
    obj: Json = _load(msgspec.json.encode(_Object(given.api_version, given.kind, metadata, status=given.status)))
    if metadata := obj.get("metadata"):
        if not (isinstance(metadata.get("labels"), _MAP) and isinstance(metadata.get("annotations"), _MAP)):
            raise ValueError("an object's labels and annotations must be maps")
        if namespace and not metadata.get("namespace"):
            metadata["namespace"] = namespace
    return obj


def _add_spec(obj: Json, given: _Object) -> Json:
    """The `managedFields` are added too if they are needed to tell who set a pod's class or a held job's switch."""
    if given.spec:
        obj["spec"] = _load(given.spec)
    if given.metadata and (dig(obj, "spec", "priorityClassName") or dig(obj, *HOLD)):
        with suppress(KeyError, orjson.JSONDecodeError):  # Without them, the class counts as the user's own choice.
            obj["metadata"]["managedFields"] = orjson.loads(memoryview(given.metadata["managedFields"]))
    return obj


def _load(raw: Raw | bytes) -> Any:
    try:
        return orjson.loads(memoryview(raw))
    except orjson.JSONDecodeError:
        return deep_json.loads(memoryview(raw))
