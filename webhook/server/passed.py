"""Lets `/validate` skip a decision that `/mutate` has just made.

A decision is a pure function of the object and the cache, and a second pass over a mutated object changes nothing. So
if `/mutate` had nothing to report, neither has `/validate`, as long as the object and the cache are exactly the same.
"""

from collections import OrderedDict
from typing import Any, NamedTuple

import orjson

from webhook.model import deep_json
from webhook.model.tree import Json

_MOST_OBJECTS = 16
_DECISIVE_METADATA = ("labels", "annotations", "ownerReferences")


class _Passed(NamedTuple):
    revision: int
    metadata: Json
    spec: bytes


class PassedObjects:
    """The last few objects that left `/mutate` with no finding, each with the cache's revision at that moment."""

    def __init__(self) -> None:
        self._objects: OrderedDict[tuple[str, ...], _Passed] = OrderedDict()

    def add(self, obj: Json, revision: int) -> None:
        self._objects[_key(obj)] = _Passed(revision, obj["metadata"], _encoded(obj.get("spec")))
        if len(self._objects) > _MOST_OBJECTS:
            self._objects.popitem(last=False)

    def take(self, head: Json, spec: bytes, revision: int) -> bool:
        """Return whether this very object has passed against this very cache. Each object is used only once.

        `head` is the object without its spec, and `spec` is JSON text, which often need not be parsed at all.
        """
        passed = self._objects.pop(_key(head), None) if head.get("metadata") else None
        if not passed or passed.revision != revision:
            return False
        if any(head["metadata"].get(part) != passed.metadata.get(part) for part in _DECISIVE_METADATA):
            return False
        return spec == passed.spec or _encoded(deep_json.loads(spec)) == passed.spec


def _key(obj: Json) -> tuple[str, ...]:
    metadata = obj["metadata"]
    return tuple(map(str, (obj.get("apiVersion"), obj.get("kind"), metadata.get("namespace"), metadata.get("name"))))


def _encoded(spec: Any) -> bytes:
    """Write JSON as the API server does for a custom resource."""
    text = orjson.dumps(spec, option=orjson.OPT_SORT_KEYS)
    return text.replace(b"&", rb"\u0026").replace(b"<", rb"\u003c").replace(b">", rb"\u003e")
