"""Reads what `status` needs. Each kind is listed at most once, and only if some workload's diagnosis needs it."""

from datetime import datetime
from functools import partial

from msgspec import Struct

from webhook.cluster.snapshot import Reader, Snapshot
from webhook.model.cache import ABSENT, MALFORMED, Missing, names
from webhook.model.finding import nearest, quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.status.queues import QueueSummary, summarize, with_competitors
from webhook.status.report import Report, report_on, report_on_malformed
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS, find_head, heads

_ALWAYS_NEEDED = (*WORDS, *GROUPS)


class Listing(Struct, frozen=True):
    reports: list[Report]
    unlisted: list[Kind]  # The kinds of workload that the user may not list.
    queues: list[QueueSummary]

    def as_json(self) -> Json:
        return {
            "workloads": [each.as_json() for each in self.reports],
            "queues": [each.as_json() for each in self.queues],
        }


class NotFound(Exception):
    """The workload does not exist, or the user may not read it."""

    def __init__(self, ref: Ref, missing: Missing, others: list[str]) -> None:
        self.is_forbidden = missing is not ABSENT
        subject = f"{WORDS[ref.kind]} {quoted(ref.name)} in namespace {quoted(ref.namespace)}"
        hint = f" Did you mean {quoted(match)}?" if (match := nearest(ref.name, others)) else ""
        super().__init__(f"you may not read {subject}." if self.is_forbidden else f"there is no {subject}.{hint}")


async def list_reports(reader: Reader, namespace: str | None, settings: Settings, now: datetime) -> Listing:
    """Report on the unfinished workloads in one namespace, or in all of them if `namespace` is None."""
    snapshot = await _snapshot(reader, namespace)

    def look() -> Listing:
        cache = UserCache(snapshot, snapshot.unread, everywhere=namespace is None)
        reports = _reports_in(namespace, cache, settings, now)
        unlisted = [kind for kind in WORDS if Ref(kind, namespace=namespace or "") in snapshot.unread]
        explained = with_competitors(reports, lambda: reports, namespace, cache)
        return Listing(explained, unlisted, summarize(reports, cache))

    return await snapshot.settle(look)


async def inspect(reader: Reader, ref: Ref, settings: Settings, now: datetime) -> Report:
    """Report on the workload that an object is, or is part of, even if it has finished. Raise NotFound otherwise."""
    snapshot = await _snapshot(reader, ref.namespace)

    def look() -> Report | NotFound:
        cache = UserCache(snapshot, snapshot.unread, everywhere=False)
        head = find_head(ref, cache)
        if head is MALFORMED:
            return report_on_malformed(ref, cache.malformed[ref.kind][ref])
        if isinstance(head, Missing):
            return NotFound(ref, head, sorted(names(cache, ref.kind, ref.namespace)))
        report = report_on(*head, cache, settings, now)
        neighbours = partial(_reports_in, ref.namespace, cache, settings, now)
        return with_competitors([report], neighbours, ref.namespace, cache)[0]

    if isinstance(result := await snapshot.settle(look), NotFound):
        raise result
    return result


def _reports_in(namespace: str | None, cache: UserCache, settings: Settings, now: datetime) -> list[Report]:
    skipped = (ref for kind in WORDS for ref in cache.malformed.get(kind, ()) if namespace in (None, ref.namespace))
    found = ((kind, head) for kind in WORDS for head in heads(kind, namespace, cache))
    reports = [
        *(report_on(kind, head, cache, settings, now) for kind, head in found),
        *(report_on_malformed(ref, cache.malformed[ref.kind][ref]) for ref in skipped),
    ]
    return sorted(reports, key=lambda each: (each.namespace, WORDS[each.kind], each.name))


async def _snapshot(reader: Reader, namespace: str | None) -> Snapshot:
    """Read the workloads and pods first. A pass made without them would find pods missing, and list Events in vain."""
    snapshot = Snapshot(reader)
    await snapshot.settle(lambda: [snapshot.list(kind, namespace) for kind in _ALWAYS_NEEDED])
    return snapshot
