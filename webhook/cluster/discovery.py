"""What a 404 means.

A gateway in front of the API server can answer 404 to everything, in the same words that the API server uses for a kind
with no CRD. So a kind counts as not installed only if the API server's own list of kinds arrives, and leaves it out.
"""

import json
from collections.abc import Awaitable, Callable

from webhook.cluster.errors import ApiError, NotServed
from webhook.model import deep_json
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig

Read = Callable[[str], Awaitable[Json]]  # This gets a path from the API server, or raises ApiError.


def names_an_object(body: bytes) -> bool:
    """Return whether the body of a 404 is the API server's report that one object does not exist."""
    try:
        return bool(dig(deep_json.loads(body), "details", "name"))
    except json.JSONDecodeError:
        return False


async def explain_not_found(kind: Kind, read: Read) -> ApiError:
    """Return the error for a 404 that names no object. Its status is 404 only if the kind is really not served."""
    try:
        if not await _is_served(kind, read):
            return NotServed(404, f"the cluster does not serve {kind.resource}")
    except (KeyError, TypeError):
        pass
    except ApiError as failure:
        if failure.status != 404:
            return failure
    else:
        return ApiError(502, f"the answer was 404, although the API server says that it serves {kind.resource}")
    return ApiError(0, "no answer from the API server: a proxy or another server at its address answered 404")


async def _is_served(kind: Kind, read: Read) -> bool:
    groups = (await read("/apis"))["groups"]
    if not kind.group:
        return True
    versions = {entry["version"] for group in groups if group["name"] == kind.group for entry in group["versions"]}
    for version in versions.intersection(kind.versions):
        try:
            resources = (await read(f"/apis/{kind.group}/{version}"))["resources"]
        except ApiError as failure:
            if failure.status == 404:  # The API server has just listed this version, so it did not send this answer.
                return True
            raise
        if any(resource["name"] == kind.plural for resource in resources):
            return True
    return False
