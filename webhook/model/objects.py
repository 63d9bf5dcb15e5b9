"""Objects in memory, which every Cache but the watched one is built on."""

from collections.abc import Collection

from webhook.model.cache import ABSENT, MALFORMED, Missing, scope_of
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json


class Objects:
    """Objects of any kinds, which can be found by name or by scope."""

    def __init__(self) -> None:
        self.malformed: dict[Kind, dict[Ref, str]] = {}
        self._by_ref: dict[Ref, Json] = {}
        self._by_scope: dict[Kind, dict[str, dict[str, Json]]] = {}

    def get(self, ref: Ref) -> Json | Missing:
        if ref in self._by_ref:
            return self._by_ref[ref]
        return MALFORMED if ref in self.malformed.get(ref.kind, ()) else ABSENT

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        scopes = self._by_scope.get(kind, {})
        if within is None:
            return [obj for scope in scopes.values() for obj in scope.values()]
        return scopes[within].values() if within in scopes else ()

    def add(self, kind: Kind, obj: Json) -> None:
        ref = Ref.to(kind, obj)
        self._discard(ref)
        self._by_ref[ref] = obj
        self._by_scope.setdefault(kind, {}).setdefault(scope_of(kind, obj), {})[ref.name] = obj

    def skip(self, ref: Ref, reason: str) -> None:
        self._discard(ref)
        self.malformed.setdefault(ref.kind, {})[ref] = reason

    def _discard(self, ref: Ref) -> None:
        if self.malformed.get(ref.kind, {}).pop(ref, None) and not self.malformed[ref.kind]:
            del self.malformed[ref.kind]
        if (obj := self._by_ref.pop(ref, None)) is not None:
            del self._by_scope[ref.kind][scope_of(ref.kind, obj)][ref.name]
