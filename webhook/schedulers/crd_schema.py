"""A scheduler does not say which release it is, but the schema of its CRD shows which fields it knows."""

from collections.abc import Iterable

from webhook.model import kinds
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import dig


def dropped_fields(kind: Kind, spec_fields: Iterable[str], cache: Cache) -> list[str]:
    """Return the fields of `spec` that the API server is known to drop from objects of a custom kind."""
    versions = dig(look_up(cache, Ref(kinds.CRD, kind.resource)), "spec", "versions")
    spec = dig(versions, kind.versions[0], "schema", "openAPIV3Schema", "properties", "spec")
    if not spec or spec.get("x-kubernetes-preserve-unknown-fields"):
        return []
    return [name for name in spec_fields if name not in (spec.get("properties") or {})]
