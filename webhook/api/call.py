"""Checks the arguments of an operation, and performs it with the caller's token."""

import asyncio
import re
from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import orjson

from webhook.api.answer import RETRY_SOON, Answer, Refusal, failure, relay, report_not_served
from webhook.api.findings import add_findings
from webhook.api.operations import KIND_NAMES, KINDS, OPERATIONS, PARAMETERS, Operation
from webhook.api.proxy import ApiProxy
from webhook.api.questions import Questions
from webhook.cluster.client import Query
from webhook.cluster.errors import ApiError
from webhook.model.finding import listed, quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig, field_name, put

MOST_CALLS = 256

_TYPES: dict[str, tuple[Any, str]] = {
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "object": (dict, "a JSON object"),
}
_NAMES = {
    "namespace": 'a DNS label: up to 63 lower-case letters, digits and "-"',
    "name": 'a DNS subdomain: up to 253 lower-case letters, digits, "-" and "."',
}


class Backend(NamedTuple):
    proxy: ApiProxy
    questions: Questions
    calls: asyncio.Semaphore  # A call goes on after its caller has hung up, so the limit on connections is not enough.


async def perform(
    backend: Backend, token: str, operation: Operation, arguments: Mapping[str, Any], page_size: int
) -> Answer:
    """Run the operation with the caller's token. Nothing is sent to the API server unless every argument is valid."""
    if backend.calls.locked():
        return failure(429, f"the server is already working on {MOST_CALLS} calls. Try again.", RETRY_SOON)
    try:
        given = _check_arguments(operation, arguments)
        async with backend.calls:
            if operation.verb in ("status", "check"):
                return await backend.questions.answer(token, operation.verb, given, page_size)
            return await _call_api_server(backend.proxy, token, operation, given, page_size)
    except Refusal as refusal:
        return refusal.answer
    except ApiError as error:
        return failure(error.status, str(error))


async def find_absent_kinds(backend: Backend, token: str) -> set[Kind]:
    """Return the kinds that have operations of their own, and that the cluster is known not to serve."""
    if backend.calls.locked():
        return set()
    kinds = list({operation.kind for operation in OPERATIONS if operation.kind})
    async with backend.calls:
        are_absent = await asyncio.gather(*(backend.proxy.lacks(token, kind) for kind in kinds))
    return set(compress(kinds, are_absent))


async def _call_api_server(proxy: ApiProxy, token: str, operation: Operation, given: Json, page_size: int) -> Answer:
    ref = Ref(operation.kind or _choose_kind(given), given.get("name", ""), given.get("namespace", ""))
    query: Query = {}
    body = None
    if operation.verb == "list":
        query = {"limit": page_size} | {name: given[name] for name in operation.optional if name in given}
    elif operation.verb == "create":
        query = {"fieldValidation": "Strict"}  # By default the API server would drop a misspelt field.
        body = _encode(_complete(given["body"], ref))
    elif operation.verb == "delete":
        query = {"propagationPolicy": "Background"}  # By default a batch Job's pods would go on running.
    reply = await proxy.call(token, operation.method, ref, query, body)
    # RBAC answers 403 even for a kind that is not installed. That would send the caller to ask for a useless right.
    is_absent = reply.status == 403 and ref.kind.is_custom and await proxy.lacks(token, ref.kind)
    answer = report_not_served(ref.kind) if is_absent else relay(reply, ref.kind)
    return add_findings(answer) if operation.gives_findings else answer


def _choose_kind(arguments: Json) -> Kind:
    """The versions of a kind differ in their fields, so a body is sent only to the version that it is written in."""
    if not (kind := KINDS.get(arguments["kind"].lower())):
        raise Refusal(400, f"kind must be one of {KIND_NAMES}, but is {quoted(arguments['kind'])}")
    if "body" not in arguments:
        return kind
    version = str(arguments["body"].get("apiVersion")).rpartition("/")[2]
    return kind._replace(versions=(version,) if version in kind.versions else kind.versions[:1])


def describe_unknown(name: str, known: tuple[str, ...]) -> str:
    return f"there is no parameter {quoted(name)} here" + (f", only {listed(known, 'and')}" if known else "")


def _check_arguments(operation: Operation, arguments: Mapping[str, Any]) -> Json:
    known = (*operation.required, *operation.optional)
    given = {name: value for name, value in arguments.items() if value is not None}
    problems = [describe_unknown(name, known) for name in arguments if name not in known][:5]
    problems += [f"{name} is required" for name in operation.required if name not in given]
    problems += [
        f"{name} must be {expected}, but is {quoted(given[name])}"
        for name in known
        if name in given and (expected := _describe_unmet(name, given[name]))
    ]
    if problems:
        raise Refusal(400, "; ".join(problems))
    return given


def _describe_unmet(name: str, value: Any) -> str | None:
    """Describe what the parameter requires, or return None if the value meets that."""
    schema = PARAMETERS[name]
    expected_type, described = _TYPES[schema["type"]]
    if not isinstance(value, expected_type) or isinstance(value, bool):
        return described
    if "pattern" in schema and not (len(value) <= schema["maxLength"] and re.fullmatch(schema["pattern"], value)):
        return f"{_NAMES[name]}, starting and ending with a letter or digit"
    if "minimum" in schema and not schema["minimum"] <= value <= schema["maximum"]:
        return f"from {schema['minimum']} to {schema['maximum']}"
    return None


def _complete(obj: Json, ref: Ref) -> Json:
    """Fill in the apiVersion, kind and namespace that the route implies. Refuse a body that has different ones."""
    if obj.get("metadata") is not None and type(obj["metadata"]) is not dict:
        raise Refusal(400, "the body's metadata must be a JSON object")
    implied = {
        ("apiVersion",): ref.kind.api_version,
        ("kind",): ref.kind.name,
        ("metadata", "namespace"): ref.namespace or None,
    }
    for path, value in implied.items():
        if (written := dig(obj, *path)) not in (None, "", value):
            wanted = quoted(value) if value else "absent"
            raise Refusal(400, f"the body's {field_name(path)} must be {wanted}, but is {quoted(written)}")
        obj = put(obj, path, value)
    return obj


def _encode(obj: Json) -> bytes:
    try:
        return orjson.dumps(obj)
    except orjson.JSONEncodeError as cause:
        raise Refusal(400, f"the body cannot be sent as JSON: {cause}") from cause
