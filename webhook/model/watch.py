"""How a module asks for a kind of object to be kept in the cache.

The same Watch gives the chart its RBAC rule, and `check` the shape of a state file.
"""

from msgspec import Struct

from webhook.model.finding import Invalid
from webhook.model.kinds import Kind
from webhook.model.limits import require_within_limits
from webhook.model.shape import Shape, fields, require, text
from webhook.model.tree import Json

NAME_ONLY = fields(name=text, namespace=text)
NAMES = fields("metadata", metadata=NAME_ONLY)  # With this shape, the API server is asked to send only metadata.


class Watch(Struct, frozen=True):
    kind: Kind
    shape: Shape  # The cache keeps only the fields that this names.
    optional: bool = False  # Until the kind has been listed, reviews go on without it. They neither wait nor read it.


def trim(obj: Json, shape: Shape) -> Json:
    """Return the fields of a stored object that are read. Raise Invalid if they cannot be read."""
    require(obj, shape)
    kept: Json = shape.trim(obj)
    require_within_limits(kept)
    return kept


def require_readable(obj: Json, shape: Shape) -> None:
    """Raise Invalid where `trim` would. Only an object that is too large as a whole is copied to find out."""
    require(obj, shape)
    try:
        require_within_limits(obj)
    except Invalid:
        require_within_limits(shape.trim(obj))


def reason_for(failure: Exception) -> str:
    """Say why a stored object was skipped. Values are left out, because they can be secrets and this is logged."""
    if not isinstance(failure, Invalid):
        return f"reading it failed with {type(failure).__name__}"
    first = failure.findings[0]
    return f"{first.field[:256]} is missing or not valid" if first.field else first.problem.removesuffix(".")
