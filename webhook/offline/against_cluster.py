"""Checks manifests against the cluster of a kubeconfig, with that user's own rights."""

import re
from collections.abc import Callable, Iterable

from webhook.cluster.client import Client, _path
from webhook.cluster.errors import ApiError
from webhook.cluster.snapshot import Snapshot
from webhook.model.cache import Cache
from webhook.model.kinds import Ref
from webhook.model.tree import Json
from webhook.offline.dry_run import Outcome, confirm
from webhook.offline.files import Manifest
from webhook.offline.report import Report

_TIMEOUT = 40.0  # The API server may wait 30 seconds for a webhook.


class CheckingClient(Client):
    async def check(
        self, make_reports: Callable[[Cache], list[Report]], files: Iterable[Manifest], mode: str | None
    ) -> tuple[list[Report], set[Ref]]:
        """Returns the reports, and what the user may not read. `mode` is the one that overrides the namespaces'."""
        snapshot = Snapshot(self)
        reports = await snapshot.settle(lambda: make_reports(snapshot))
        if snapshot.unread:
            reports = await confirm(reports, files, _decline if mode else self._dry_run)
        return reports, snapshot.unread

    async def _dry_run(self, ref: Ref, obj: Json) -> Outcome:
        """Unlike `create`, this keeps the answer's warnings."""
        try:
            path = _path(ref, ref.kind.versions[0])
            async with self._open("POST", path, {"dryRun": "All"}, obj, None, _TIMEOUT) as response:
                texts = (header.partition('"')[2][:-1] for header in response.headers.getall("Warning", ()))
                return Outcome(response.status, warnings=[re.sub(r"\\(.)", r"\1", text) for text in texts])
        except ApiError as failure:
            return Outcome(failure.status, str(failure))


async def _decline(ref: Ref, obj: Json) -> Outcome:
    return Outcome(0, "the cluster cannot answer for another --mode")
