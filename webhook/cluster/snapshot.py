"""A Cache that reads only what it is asked for, once, with the caller's own rights."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Protocol, TypeVar

from webhook.cluster.errors import ApiError, NotServed
from webhook.config.watches import SHAPES
from webhook.model.cache import UNKNOWN, KnownNodes, Missing, index_nodes
from webhook.model.finding import Invalid
from webhook.model.kinds import DEVICE_CLASS, NODE, Kind, Ref
from webhook.model.objects import Objects
from webhook.model.tree import Json
from webhook.model.watch import reason_for, require_readable

T = TypeVar("T")


class Reader(Protocol):
    """The part of a `Client` that a snapshot uses."""

    namespace: str

    async def get(self, ref: Ref) -> Json: ...

    async def list(self, ref: Ref, query: Mapping[str, str] | None = None, /) -> list[Json]: ...


class Snapshot:
    """The core cannot wait for I/O. So it runs, then whatever it asked for in vain is read, and then it runs again.

    Whole lists are read where the caller may, so the number of calls does not grow with the number of workloads.
    """

    is_live = True

    def __init__(self, client: Reader) -> None:
        self.unread: set[Ref] = set()  # What the caller was not allowed to see.
        self._client = client
        self._objects = Objects()
        self.malformed = self._objects.malformed
        self._read: set[Ref] = set()
        self._wanted: set[Ref] = set()
        self._not_served: set[Kind] = set()
        self._nodes: KnownNodes | None = None

    async def settle(self, compute: Callable[[], T]) -> T:
        """Return the result of `compute` once it asks for nothing new. Raise ApiError if a read fails."""
        while True:
            result = compute()
            if not self._wanted:
                return result
            wanted, self._wanted = self._wanted, set()
            await asyncio.gather(*map(self._fetch, wanted))
            self._nodes = None if any(ref.kind in (NODE, DEVICE_CLASS) for ref in wanted) else self._nodes

    def get(self, ref: Ref) -> Json | Missing:
        everything = ref._replace(name="")
        if not (self._has(everything) or (everything in self.unread and self._has(ref))):
            return UNKNOWN
        return self._objects.get(ref)

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        has_list = self._has(Ref(kind, namespace=(within or "") if kind.namespaced else ""))
        return self._objects.list(kind, within) if has_list else UNKNOWN

    def serves(self, kind: Kind) -> bool:
        if not any(ref.kind == kind for ref in self._read):
            self._has(Ref(kind, namespace=self._client.namespace if kind.namespaced else ""))
        return kind not in self._not_served

    def nodes(self) -> KnownNodes:
        self._nodes = self._nodes or index_nodes(self, current=self._has(Ref(NODE)) and self._has(Ref(DEVICE_CLASS)))
        return self._nodes

    def _has(self, ref: Ref) -> bool:
        if ref not in self._read and ref not in self.unread:
            self._wanted.add(ref)
        return ref in self._read

    async def _fetch(self, ref: Ref) -> None:
        try:
            client = self._client
            for obj in [await client.get(ref)] if ref.name else await client.list(ref, self._select_rest(ref)):
                self._add(ref.kind, obj)
        except ApiError as failure:
            if failure.status == 403:
                self.unread.add(ref)
                return
            if failure.status != 404:
                raise
            if isinstance(failure, NotServed):
                self._not_served.add(ref.kind)
        self._read.add(ref)

    def _select_rest(self, ref: Ref) -> dict[str, str] | None:
        """A list of all namespaces leaves out the caller's own, if that has been read."""
        own = ref._replace(namespace=self._client.namespace)
        has_own = own != ref and not ref.namespace and own in self._read
        return {"fieldSelector": f"metadata.namespace!={own.namespace}"} if has_own else None

    def _add(self, kind: Kind, obj: Json) -> None:
        """The object is kept whole, because `status` reads more of it than the webhook does."""
        try:
            if kind in SHAPES:
                require_readable(obj, SHAPES[kind])
        except Invalid as invalid:
            self._objects.skip(Ref.to(kind, obj), reason_for(invalid))
        else:
            self._objects.add(kind, obj)
