"""The edge of `status`: each kind is listed at most once, and only if some workload's diagnosis needs it."""

from datetime import datetime

from msgspec import Struct

from webhook.cluster.client import Client
from webhook.cluster.snapshot import Snapshot
from webhook.model.cache import MALFORMED, Missing, names
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.schedulers import GROUPS
from webhook.status.report import Report, report_on, report_on_malformed
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS, first_in_group, head_of, heads

_ALWAYS_NEEDED = (*WORDS, *GROUPS)


class Listing(Struct, frozen=True):
    reports: list[Report]
    unlisted: list[Kind]  # The kinds of workload that the person may not list.


class NotFound(Exception):
    def __init__(self, missing: Missing, others: list[str]) -> None:
        self.missing = missing
        self.others = others  # The names of the kind that do exist.


async def list_reports(client: Client, namespace: str | None, settings: Settings, now: datetime) -> Listing:
    """The unfinished workloads in one namespace, or in all."""
    snapshot = await _snapshot(client, namespace)

    def look() -> list[Report]:
        cache = UserCache(snapshot, snapshot.unread, everywhere=namespace is None)
        skipped = (ref for kind in WORDS for ref in cache.malformed.get(kind, ()) if namespace in (None, ref.namespace))
        found = ((kind, head) for kind in WORDS for head in heads(kind, namespace, cache))
        return [
            *(report_on(kind, head, cache, settings, now) for kind, head in found),
            *(report_on_malformed(ref, cache.malformed[ref.kind][ref]) for ref in skipped),
        ]

    reports = sorted(await snapshot.settle(look), key=lambda each: (each.namespace, WORDS[each.kind], each.name))
    return Listing(reports, [kind for kind in WORDS if Ref(kind, namespace=namespace or "") in snapshot.unread])


async def inspect(client: Client, ref: Ref, settings: Settings, now: datetime) -> Report:
    """The workload that an object is, or is part of, finished or not. Raises NotFound."""
    snapshot = await _snapshot(client, ref.namespace)

    def look() -> Report | NotFound:
        cache = UserCache(snapshot, snapshot.unread, everywhere=False)
        obj = cache.get(ref)
        if obj is MALFORMED:
            return report_on_malformed(ref, cache.malformed[ref.kind][ref])
        if isinstance(obj, Missing):
            obj = first_in_group(ref.kind, ref.namespace, ref.name, cache) or obj
        if isinstance(obj, Missing):
            return NotFound(obj, sorted(names(cache, ref.kind, ref.namespace)))
        return report_on(*head_of(ref.kind, obj, cache), cache, settings, now)

    if isinstance(result := await snapshot.settle(look), NotFound):
        raise result
    return result


async def _snapshot(client: Client, namespace: str | None) -> Snapshot:
    """A pass made before these had arrived would find pods missing, and fetch Events to explain it."""
    snapshot = Snapshot(client)
    await snapshot.settle(lambda: [snapshot.list(kind, namespace) for kind in _ALWAYS_NEEDED])
    return snapshot
