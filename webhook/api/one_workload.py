"""Reports on one workload, and reads only its own objects, since its namespace may hold thousands of others."""

from collections.abc import Collection
from datetime import datetime
from functools import partial

from webhook.api.answer import Refusal
from webhook.api.caller_reader import CallerReader
from webhook.cluster.snapshot import Snapshot
from webhook.config.watches import SHAPES
from webhook.model.cache import Missing
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.model.watch import trim
from webhook.status.causes import MAY_NEED_ROOM
from webhook.status.collect import NotFound, inspect
from webhook.status.one_workload import OneWorkloadCache, Selection
from webhook.status.queues import competes
from webhook.status.report import Report, report_on
from webhook.status.workload_tree import find_head


class _CallerCache(OneWorkloadCache):
    """A caller, unlike the leader, may lack the right to list a kind. The report then says so."""

    def every(self, kind: Kind, within: str | None = None) -> Collection[Json] | None:
        if (objects := super().every(kind, within)) is None:
            self.unread.add(kind)
        return objects


async def inspect_workload(reader: CallerReader, ref: Ref, settings: Settings, now: datetime) -> Report:
    """Raise NotFound if the workload does not exist, or if the caller may not read it.

    Two answers say more with the rest of the namespace: who holds a full queue, and which name is close to a missing
    one. They leave that out if the namespace is too large to read.
    """
    try:
        report = await _report_alone(reader, ref, settings, now)
    except Invalid:  # Only the command's own way of reading can describe a malformed object.
        return await inspect(reader, ref, settings, now, reader.read_room)
    if isinstance(report, Report) and not (competes(report) or report.cause in MAY_NEED_ROOM):
        return report
    try:
        return await inspect(reader, ref, settings, now, reader.read_room)
    except Refusal:
        if isinstance(report, Report):
            return report
        raise NotFound(ref, report, []) from None


async def _report_alone(reader: CallerReader, ref: Ref, settings: Settings, now: datetime) -> Report | Missing:
    """The snapshot takes the place of the leader's watches. The report is final once a pass has read nothing new."""
    snapshot = Snapshot(reader)
    lists: dict[Selection, list[Json] | None] = {}

    async def read(selection: Selection) -> list[Json] | None:
        if selection not in lists:
            objects = lists[selection] = await selection.read_with(reader.list)
            for obj in objects if objects and selection.kind in SHAPES else ():
                trim(obj, SHAPES[selection.kind])
        return lists[selection]

    def look(cache: _CallerCache) -> Report | Missing:
        head = find_head(ref, cache)
        return head if isinstance(head, Missing) else report_on(*head, cache, settings, now)

    while True:
        cache = _CallerCache(snapshot)
        report = await cache.settle(partial(look, cache), read)
        reads = reader.reads
        await snapshot.settle(lambda: None)
        if reader.reads == reads:
            return report
