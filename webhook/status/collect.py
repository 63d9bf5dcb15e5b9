"""Reads what `status` needs. Each kind is listed at most once, and only if some workload's diagnosis needs it."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TypeVar

from msgspec import Struct

from webhook.cluster.snapshot import Reader, Snapshot
from webhook.model.cache import ABSENT, MALFORMED, Missing, names
from webhook.model.finding import nearest, quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.status.queues import QueueSummary, read_other_groups, summarize, with_competitors
from webhook.status.report import Report, report_on, report_on_malformed
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WORDS, find_head, heads

T = TypeVar("T")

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


class _Survey:
    """Asks one small question at a time, so that a read repeats only the question that needed it."""

    def __init__(self, reader: Reader, namespace: str | None, settings: Settings, now: datetime) -> None:
        self.snapshot = Snapshot(reader)
        self._namespace, self._settings, self._now = namespace, settings, now
        self._cache = self._make_cache()

    async def start(self) -> None:
        """Read the workloads and pods first. Without them, pods would seem missing, and Events be listed in vain."""
        await self.snapshot.settle(lambda: [self.snapshot.list(kind, self._namespace) for kind in _ALWAYS_NEEDED])

    async def ask(self, question: Callable[[UserCache], T]) -> T:
        has_asked = False

        def answer() -> T:
            nonlocal has_asked
            if has_asked:  # The snapshot has read more since, and a UserCache remembers what it saw before.
                self._cache = self._make_cache()
            has_asked = True
            return question(self._cache)

        return await self.snapshot.settle(answer)

    async def report_on(self, kind: Kind, head: Json) -> Report:
        return await self.ask(lambda cache: report_on(kind, head, cache, self._settings, self._now))

    async def report_on_all(self) -> list[Report]:
        namespace, malformed = self._namespace, self.snapshot.malformed
        found = await self.ask(lambda cache: [(kind, head) for kind in WORDS for head in heads(kind, namespace, cache)])
        reports = [await self.report_on(kind, head) for kind, head in found]
        skipped = (ref for kind in WORDS for ref in malformed.get(kind, ()) if namespace in (None, ref.namespace))
        reports += (report_on_malformed(ref, malformed[ref.kind][ref]) for ref in skipped)
        return sorted(reports, key=lambda report: (report.namespace, WORDS[report.kind], report.name))

    async def add_competitors(self, reports: list[Report], neighbours: list[Report]) -> list[Report]:
        if not any(report.cause == "QueueFull" for report in reports):
            return reports
        await self.ask(partial(read_other_groups, reports, self._namespace))
        return await self.ask(partial(with_competitors, reports, neighbours, self._namespace))

    def _make_cache(self) -> UserCache:
        return UserCache(self.snapshot, self.snapshot.unread, everywhere=self._namespace is None)


async def list_reports(reader: Reader, namespace: str | None, settings: Settings, now: datetime) -> Listing:
    """Report on the unfinished workloads in one namespace, or in all of them if `namespace` is None."""
    survey = _Survey(reader, namespace, settings, now)
    await survey.start()
    reports = await survey.report_on_all()
    unlisted = [kind for kind in WORDS if Ref(kind, namespace=namespace or "") in survey.snapshot.unread]
    queues = await survey.ask(partial(summarize, reports))
    return Listing(await survey.add_competitors(reports, reports), unlisted, queues)


async def inspect(reader: Reader, ref: Ref, settings: Settings, now: datetime) -> Report:
    """Report on the workload that an object is, or is part of, even if it has finished. Raise NotFound otherwise."""
    survey = _Survey(reader, ref.namespace, settings, now)
    await survey.start()
    head = await survey.ask(partial(find_head, ref))
    if head is MALFORMED:
        return report_on_malformed(ref, survey.snapshot.malformed[ref.kind][ref])
    if isinstance(head, Missing):
        raise NotFound(ref, head, await survey.ask(lambda cache: sorted(names(cache, ref.kind, ref.namespace))))
    report = await survey.report_on(*head)
    neighbours = await survey.report_on_all() if report.cause == "QueueFull" else []
    return (await survey.add_competitors([report], neighbours))[0]
