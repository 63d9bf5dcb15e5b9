"""Reads what `status` needs. Each kind is listed at most once, and only if some workload's diagnosis needs it."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar, cast

from msgspec import Struct

from webhook.cluster.snapshot import Reader, Snapshot
from webhook.model import kinds
from webhook.model.cache import ABSENT, MALFORMED, UNKNOWN, Missing, names
from webhook.model.finding import nearest, quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.quantity import Resources, render_all
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.status import services
from webhook.status.causes import MAY_NEED_ROOM
from webhook.status.owners import word_for
from webhook.status.queues import competes, read_other_groups, sort_reports, with_competitors
from webhook.status.report import Report, report_on, report_on_malformed
from webhook.status.room import NodeType, Room
from webhook.status.shares import QueueSummary, sum_unqueued, summarize
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS, find_head, find_heads

T = TypeVar("T")
ReadRoom = Callable[[], Awaitable[Room | None]]

_ALWAYS_NEEDED = (*WORDS, *GROUPS)


class Listing(Struct, frozen=True):
    reports: list[Report]
    unlisted: list[Kind]  # The kinds of workload that the user may not list.
    queues: list[QueueSummary]
    unqueued: Resources = {}  # The accelerators that workloads in no queue hold.
    node_types: list[NodeType] | None = None  # This is None if the nodes may not be listed.

    def __repr__(self) -> str:
        """`asyncio.run` formats its result, which for thousands of reports would take a tenth of all the time."""
        return f"Listing({len(self.reports)} reports)"

    def as_json(self) -> Json:
        return {
            "workloads": [report.as_json() for report in self.reports],
            "queues": [queue.as_json() for queue in self.queues],
            "outsideQueues": render_all(self.unqueued),
            "nodeTypes": None if self.node_types is None else [kind.as_json() for kind in self.node_types],
        }


class NotFound(Exception):
    """The workload does not exist, or the user may not read it."""

    def __init__(self, ref: Ref, missing: Missing, others: list[str]) -> None:
        self.is_forbidden = missing is not ABSENT
        subject = f"{word_for(ref.kind)} {quoted(ref.name)} in namespace {quoted(ref.namespace)}"
        hint = f" Did you mean {quoted(match)}?" if (match := nearest(ref.name, others)) else ""
        super().__init__(f"you may not read {subject}." if self.is_forbidden else f"there is no {subject}.{hint}")


class _Survey:
    """Asks one small question at a time, so that a read repeats only the question that needed it."""

    def __init__(self, reader: Reader, namespace: str | None, settings: Settings, now: datetime) -> None:
        self.snapshot = Snapshot(reader)
        self._namespace, self._settings, self._now = namespace, settings, now
        self._cache = self._make_cache()
        self.room: Room | None = None

    async def start(self) -> None:
        """Read the workloads and pods first. Without them, pods would seem missing, and Events be listed in vain."""
        await self.snapshot.settle(lambda: [self.snapshot.list(kind, self._namespace) for kind in _ALWAYS_NEEDED])

    async def ask(self, question: Callable[[UserCache], T]) -> T:
        has_asked = False

        def answer() -> T:
            nonlocal has_asked
            if has_asked:  # The snapshot has read more since, and a UserCache remembers what it saw before.
                self._cache = self._make_cache()
                if self.room:
                    self.room.answers.clear()
            has_asked = True
            return question(self._cache)

        return await self.snapshot.settle(answer)

    async def report_on(self, kind: Kind, head: Json) -> Report:
        return await self.ask(lambda cache: report_on(kind, head, cache, self._settings, self._now, self.room))

    async def report_on_all(self) -> list[Report]:
        namespace, malformed = self._namespace, self.snapshot.malformed
        applied = await self.ask(lambda cache: list(find_heads(namespace, cache)))
        reports = [await self.report_on(kind, head) for kind, head in applied]
        skipped = (ref for kind in WORDS for ref in malformed.get(kind, ()) if namespace in (None, ref.namespace))
        reports += (report_on_malformed(ref, malformed[ref.kind][ref]) for ref in skipped)
        return await self.ask(partial(sort_reports, await self._add_other_pods(reports)))

    async def report_on_one(self, ref: Ref) -> Report:
        if ref.kind not in WORDS:
            if not (pods := await self.ask(partial(services.find_service, ref))):
                raise NotFound(ref, UNKNOWN if pods is None else ABSENT, [])
            return await self._report_on_service(ref, pods)
        head = await self.ask(partial(find_head, ref))
        if head is MALFORMED:
            return report_on_malformed(ref, self.snapshot.malformed[ref.kind][ref])
        if isinstance(head, Missing):
            raise NotFound(ref, head, await self.ask(lambda cache: sorted(names(cache, ref.kind, ref.namespace))))
        report = await self.report_on(*head)
        others = await self.ask(partial(services.find_other_pods, [report], self._namespace, self._settings))
        return await self.ask(partial(services.add_pods, report, others.get(report.ref, ())))

    async def add_competitors(self, reports: list[Report], neighbours: list[Report]) -> list[Report]:
        if not any(map(competes, reports)):
            return reports
        await self.ask(partial(read_other_groups, reports, self._namespace))
        return await self.ask(partial(with_competitors, reports, neighbours, self._namespace, self._settings))

    async def _add_other_pods(self, reports: list[Report]) -> list[Report]:
        others = await self.ask(partial(services.find_other_pods, reports, self._namespace, self._settings))
        by_ref = {report.ref: report for report in reports}
        for ref, pods in others.items():
            head = await self.ask(partial(UserCache.find_in_list, ref=ref)) if ref.kind in WORDS else ABSENT
            if ref in by_ref or not isinstance(head, Missing):  # A workload that is not listed has finished.
                report = by_ref.get(ref) or await self.report_on(ref.kind, cast(Json, head))
                by_ref[ref] = await self.ask(partial(services.add_pods, report, pods))
            else:
                by_ref[ref] = await self._report_on_service(ref, pods)
        return list(by_ref.values())

    async def _report_on_service(self, ref: Ref, pods: Sequence[Json]) -> Report:
        sample = await self.report_on(kinds.POD, services.choose_sample(pods))
        return await self.ask(partial(services.report_on_service, ref, sample, pods))

    def _make_cache(self) -> UserCache:
        return UserCache(self.snapshot, self.snapshot.unread, everywhere=self._namespace is None)


async def list_reports(
    reader: Reader,
    namespace: str | None,
    settings: Settings,
    now: datetime,
    room: Room | None = None,
    queue: str | None = None,
) -> Listing:
    """Report on the unfinished workloads in one namespace, or in all of them if `namespace` is None.

    With a `queue`, the listing has only that queue and its workloads.
    """
    survey = _Survey(reader, namespace, settings, now)
    survey.room = room
    await survey.start()
    everything = await survey.report_on_all()
    reports = [report for report in everything if not queue or _is_in(report, queue)]
    unlisted = [kind for kind in WORDS if Ref(kind, namespace=namespace or "") in survey.snapshot.unread]
    queues = await survey.ask(partial(summarize, reports, namespace, queue))
    return Listing(
        await survey.add_competitors(reports, everything),
        unlisted,
        [summary for summary in queues if not queue or summary.is_called(queue) or summary.running or summary.waiting],
        sum_unqueued(reports, settings),
        room.summarize(settings) if room else None,
    )


def _is_in(report: Report, queue: str) -> bool:
    place = report.kueue
    kueue_names = (place.local_queue, f"{report.namespace}/{place.local_queue}", place.cluster_queue) if place else ()
    return queue in (report.queue, *kueue_names)


async def inspect(reader: Reader, ref: Ref, settings: Settings, now: datetime, read_room: ReadRoom) -> Report:
    """Report on the workload that an object is, or is part of, even if it has finished. Raise NotFound otherwise."""
    survey = _Survey(reader, ref.namespace, settings, now)
    await survey.start()
    report = await survey.report_on_one(ref)
    if report.cause in MAY_NEED_ROOM:
        survey.room = await read_room()
        report = await survey.report_on_one(ref)
    neighbours = await survey.report_on_all() if competes(report) else []
    return (await survey.add_competitors([report], neighbours))[0]
