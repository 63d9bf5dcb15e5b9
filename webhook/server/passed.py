"""Lets `/validate` skip a decision that `/mutate` has just made.

A decision is a pure function of the object and the cache, and a second pass over a mutated object changes nothing. So
if `/mutate` had nothing to report, neither has `/validate`, as long as the object and the cache are exactly the same.
"""

from collections import OrderedDict

from webhook.model.tree import Json

_MOST_OBJECTS = 16
_DECISIVE_METADATA = ("labels", "annotations", "ownerReferences")


class PassedObjects:
    """The last few objects that left `/mutate` with no finding, each with the cache's revision at that moment."""

    def __init__(self) -> None:
        self._objects: OrderedDict[tuple[object, ...], tuple[int, Json]] = OrderedDict()

    def add(self, obj: Json, revision: int) -> None:
        self._objects[_key(obj)] = (revision, obj)
        if len(self._objects) > _MOST_OBJECTS:
            self._objects.popitem(last=False)

    def take(self, obj: Json, revision: int) -> bool:
        """Return whether this very object has passed against this very cache. Each object is used only once."""
        if not obj.get("metadata"):
            return False
        passed_at, passed = self._objects.pop(_key(obj), (None, {}))
        if passed_at != revision or obj.get("spec") != passed.get("spec"):
            return False
        return all(obj["metadata"].get(part) == passed["metadata"].get(part) for part in _DECISIVE_METADATA)


def _key(obj: Json) -> tuple[object, ...]:
    return obj["apiVersion"], obj["kind"], str(obj["metadata"].get("namespace")), str(obj["metadata"].get("name"))
