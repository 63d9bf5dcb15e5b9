"""Builds the merge patch that sets the fields that Gangkeeper owns to their wanted values."""

from collections.abc import Iterable

from webhook.model.quantity import parse_all
from webhook.model.tree import Json

_QUANTITY_MAPS = ("minResources", "capability", "deserved")


def spec_patch(stored: Json, wanted: Json, owned: Iterable[str]) -> Json:
    """Return the patch, which is empty if nothing differs.

    Quantities are compared by value, because another writer may store "1000m" as "1".
    """
    patch: Json = {}
    for field in owned:
        old, new = stored.get(field) or None, wanted.get(field) or None
        if old == new or (field in _QUANTITY_MAPS and parse_all(old) == parse_all(new)):
            continue
        patch[field] = dict.fromkeys(old) | new if isinstance(old, dict) and new else new
    return patch
