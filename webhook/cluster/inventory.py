"""A Snapshot for the commands that look at everything, `doctor` and `audit`."""

from typing import NamedTuple

from webhook.cluster.client import Client, Query
from webhook.cluster.errors import ApiError, NotServed
from webhook.cluster.snapshot import Snapshot
from webhook.model import kinds
from webhook.model.cache import UNKNOWN, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json

# Only a few of these are ever needed, and their lists are large or confidential.
_READ_BY_NAME = (kinds.CONFIG_MAP, kinds.SECRET, kinds.LEASE, kinds.CRD)


class Skipped(NamedTuple):
    """Something that a command could not check."""

    subject: str
    reason: str


class Inventory(Snapshot):
    """It lists each kind once, in one namespace or in all. A kind that cannot be read is noted and skipped."""

    def __init__(self, client: Client, namespace: str | None = None) -> None:
        super().__init__(client)
        self._client: Client = client  # A Snapshot needs only a Reader, which cannot select.
        self._namespace = namespace
        self._failures: dict[Ref, str] = {}

    def get(self, ref: Ref) -> Json | Missing:
        if ref.kind in _READ_BY_NAME or (ref.kind is kinds.NAMESPACE and self._namespace):
            return self._objects.get(ref) if self._has(ref) else UNKNOWN
        return super().get(ref)

    async def read(self, ref: Ref) -> Json | Missing:
        """Read one object, and never the list that it is in."""
        await self.settle(lambda: super(Inventory, self)._has(ref))
        return self._objects.get(ref) if ref in self._read else UNKNOWN

    async def select(self, kind: Kind, query: Query, *, metadata_only: bool = False) -> list[Json] | None:
        """List the objects that a selector matches in every namespace, or return None if they cannot be read."""
        try:
            pages = self._client.pages(Ref(kind), query, metadata_only=metadata_only)
            return [obj async for page in pages for obj in page["items"]]
        except NotServed:
            return []
        except ApiError as failure:
            self._give_up(Ref(kind), failure)
            return None

    def skipped(self) -> list[Skipped]:
        """Name everything that was asked for and could not be read."""
        unread = [Skipped(_name(ref), self._failures.get(ref, "you may not read this.")) for ref in self.unread]
        malformed = [
            Skipped(str(ref), f"it is malformed: {reason}.")
            for reasons in self.malformed.values()
            for ref, reason in reasons.items()
        ]
        return sorted({*unread, *malformed})

    def _has(self, ref: Ref) -> bool:
        """A namespaced object is never read by itself, or the calls would grow with the number of workloads."""
        if ref.kind.namespaced and ref.kind not in _READ_BY_NAME:
            ref = Ref(ref.kind, namespace=ref.namespace if self._namespace else "")
        return super()._has(ref)

    async def _fetch(self, ref: Ref) -> None:
        try:
            await super()._fetch(ref)
        except ApiError as failure:
            self._give_up(ref, failure)

    def _give_up(self, ref: Ref, failure: ApiError) -> None:
        """One kind can fail while the others work, for example while its conversion webhook is down."""
        if failure.status in (0, 401):
            raise failure
        self.unread.add(ref)
        if failure.status != 403:
            self._failures[ref] = f"the API server could not return this: {failure}"


def _name(ref: Ref) -> str:
    if ref.name:
        return str(ref)
    return f"{ref.kind.resource} in namespace {ref.namespace}" if ref.namespace else ref.kind.resource
