"""Checks manifests against the cluster of a kubeconfig, with that user's own rights."""

from collections.abc import Callable, Iterable

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.snapshot import Snapshot
from webhook.model.cache import Cache
from webhook.model.kinds import Ref
from webhook.model.tree import Json
from webhook.offline.dry_run import Outcome, confirm
from webhook.offline.files import Manifest
from webhook.offline.report import Report


class CheckingClient(Client):
    async def check(
        self, make_reports: Callable[[Cache], list[Report]], files: Iterable[Manifest], mode: str | None
    ) -> tuple[list[Report], set[Ref]]:
        """Returns the reports, and what the user may not read. `mode` is the one that overrides the namespaces'."""
        snapshot = Snapshot(self)
        reports = await snapshot.settle(lambda: make_reports(snapshot))
        if snapshot.unread:
            reports = await confirm(reports, files, _decline if mode else self._try)
        return reports, snapshot.unread

    async def _try(self, ref: Ref, obj: Json) -> Outcome:
        try:
            return Outcome(201, warnings=await self.dry_run(ref, obj))
        except ApiError as failure:
            return Outcome(failure.status, str(failure))


async def _decline(ref: Ref, obj: Json) -> Outcome:
    return Outcome(0, "the cluster cannot answer for another --mode")
