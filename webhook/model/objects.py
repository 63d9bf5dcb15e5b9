"""Objects in memory: what every View is built on."""

from collections.abc import Collection

from webhook.model.cache import scope_of
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json


class Objects:
    """Objects of any kinds, found by name or by scope."""

    def __init__(self) -> None:
        self._by_ref: dict[Ref, Json] = {}
        self._by_scope: dict[Kind, dict[str, dict[str, Json]]] = {}

    def get(self, ref: Ref) -> Json | None:
        return self._by_ref.get(ref)

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        scopes = self._by_scope.get(kind, {})
        if within is None:
            return [obj for scope in scopes.values() for obj in scope.values()]
        return scopes[within].values() if within in scopes else ()

    def add(self, kind: Kind, obj: Json) -> None:
        ref = Ref.to(kind, obj)
        self.discard(ref)
        self._by_ref[ref] = obj
        self._by_scope.setdefault(kind, {}).setdefault(scope_of(kind, obj), {})[ref.name] = obj

    def discard(self, ref: Ref) -> None:
        if (obj := self._by_ref.pop(ref, None)) is not None:
            scopes, scope = self._by_scope[ref.kind], scope_of(ref.kind, obj)
            del scopes[scope][ref.name]
            if not scopes[scope]:
                del scopes[scope]
