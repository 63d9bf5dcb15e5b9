"""Tells the user when a decision had to do without a stored object that is malformed."""

from collections.abc import Collection, Iterator

from webhook.model import codes
from webhook.model.cache import MALFORMED, Cache, KnownNodes, Malformed, Missing
from webhook.model.finding import Finding, warning
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json


class NotingMalformed:
    """A Cache that notes each malformed object that a lookup would otherwise have returned."""

    def __init__(self, cache: Cache, namespace: str) -> None:
        self.is_live = cache.is_live
        self.malformed: Malformed = cache.malformed
        self._cache, self._namespace = cache, namespace
        self._needed: set[Ref] = set()
        self._listed: set[Kind] = set()

    def get(self, ref: Ref) -> Json | Missing:
        obj = self._cache.get(ref)
        if obj is MALFORMED:
            self._needed.add(ref)
        return obj

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        self._listed.add(kind)
        return self._cache.list(kind, within)

    def serves(self, kind: Kind) -> bool:
        return self._cache.serves(kind)

    def nodes(self) -> KnownNodes:
        return self._cache.nodes()

    def findings(self, reported: Collection[Ref]) -> Iterator[Finding]:
        """Objects of other namespaces are never named. `reported` are those that another finding names already."""
        listed = (ref for kind in self._listed for ref in self.malformed.get(kind, ()))
        for ref in sorted({*self._needed, *listed}.difference(reported)):
            if ref.namespace in ("", self._namespace):
                problem = f"{ref} is malformed ({self.malformed[ref.kind][ref]}), so the checks went on without it."
                yield warning(codes.MALFORMED_OBJECT, "", problem, "Correct that object, or delete it.")
