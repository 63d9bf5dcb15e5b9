"""The merge patch that brings the fields we own to their wanted values."""

from collections.abc import Iterable

from webhook.model.quantity import parse_all
from webhook.model.tree import Json

_QUANTITY_MAPS = ("minResources", "capability", "deserved")


def spec_patch(stored: Json, wanted: Json, owned: Iterable[str]) -> Json:
    """Empty if there is nothing to do. Other writers respell quantities, so those are compared by value."""
    patch: Json = {}
    for field in owned:
        old, new = stored.get(field) or None, wanted.get(field) or None
        if old == new or (field in _QUANTITY_MAPS and parse_all(old) == parse_all(new)):
            continue
        patch[field] = dict.fromkeys(old) | new if isinstance(old, dict) and new else new
    return patch
