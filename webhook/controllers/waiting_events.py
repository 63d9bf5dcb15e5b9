"""Tells a workload that has been waiting why it waits, in an Event. The diagnosis is that of `gangkeeper status`.

Watching every pod would cost too much, so this reads one workload at a time. A workload that waits is read again at
growing intervals. One that runs is read again only when the cache shows a change in it.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.events import write_once
from webhook.cluster.watch_cache import WatchCache
from webhook.config.events import WAITING_SECONDS
from webhook.controllers.paced_reader import PacedReader, TooMany
from webhook.controllers.submitted import Change, created_at
from webhook.controllers.work import listening
from webhook.model import kinds
from webhook.model.cache import Missing
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.status.one_workload import OneWorkloadCache, Selection
from webhook.status.report import Report, report_on
from webhook.status.workload_tree import WORDS, find_head, group_of, has_finished
from webhook.workloads import INTEGRATIONS

log = logging.getLogger(__name__)

_LONGEST_INTERVAL = 300.0
_IDLE_SECONDS = 1.0
_ON_PURPOSE = ("Suspended", "Elsewhere")  # Only a change to the workload itself ends these causes.
_NOT_A_FAULT = (*_ON_PURPOSE, "Dependency", "Kueue", "QueueFull")


@dataclass(slots=True)
class _Followed:
    uid: str  # This is empty for a group of Pods.
    since: float | None  # When it began to wait. This is None while it runs.
    is_new: bool  # Whether it awaits its first diagnosis, which goes ahead of repeated ones.
    cause: str | None = None  # The cause in its latest Event, once that is known.
    events: int = 0


class WaitingEvents:
    def __init__(self, client: Client, cache: WatchCache, settings: Settings, on_error: Callable[[], None]) -> None:
        self._client, self._cache, self._settings, self._on_error = client, cache, settings, on_error
        self._patience = settings[WAITING_SECONDS]
        self._reader = PacedReader(client)
        self._followed: dict[Ref, _Followed] = {}
        self._due: dict[Ref, float] = {}  # When to diagnose each workload next. Those that run are left out.

    def notice(self, change: Change) -> None:
        ref, obj = change
        if not obj or has_finished(ref.kind, obj):
            self._forget(ref)
            return
        group = group_of(obj) if INTEGRATIONS[ref.kind].forms_groups else None
        ref, uid = (ref._replace(name=group), "") if group else (ref, obj["metadata"]["uid"])
        if ref in self._followed and self._followed[ref].uid == uid:
            self._look_again(ref)
            return
        created, now = created_at(obj), time.time()
        self._followed[ref] = _Followed(uid, created, is_new=created + self._patience > now)
        self._due[ref] = max(min(created, now) + self._patience, now)

    async def run(self) -> None:
        stores = (*(self._cache.stores[kind] for kind in GROUPS), *self._cache.parts.values())
        with listening([(store, self._part_changed) for store in stores]):
            while True:
                now = time.time()
                ready = (ref for ref, due in self._due.items() if due <= now)
                if ref := min(ready, key=lambda ref: (not self._followed[ref].is_new, self._due[ref]), default=None):
                    await self._handle(ref)
                else:
                    await asyncio.sleep(_IDLE_SECONDS)

    def _part_changed(self, scope: str) -> None:
        """The scope of a workload's PodGroups, Jobs or pods starts with its namespace and ends with its name."""
        namespace, name = scope.partition("/")[0], scope.rpartition("/")[2]
        for kind in WORDS:
            if (ref := Ref(kind, name, namespace)) in self._followed:
                self._look_again(ref)

    def _look_again(self, ref: Ref) -> None:
        followed = self._followed[ref]
        if not followed.is_new:
            due = time.time() + (self._patience if followed.since is None else self._patience / 4)
            self._due[ref] = min(self._due.get(ref, due), due)

    def _forget(self, ref: Ref) -> None:
        self._followed.pop(ref, None)
        self._due.pop(ref, None)

    async def _handle(self, ref: Ref) -> None:
        followed = self._followed[ref]
        followed.is_new = False
        del self._due[ref]
        try:
            seconds = await self._diagnose(ref, followed)
        except TooMany:
            seconds = None
        except Exception as failure:  # One workload must not stop the controller, whatever is wrong with it.
            self._on_error()
            log.error("cannot say why %s waits: %s", ref, failure, exc_info=not isinstance(failure, ApiError))
            seconds = self._patience
        if seconds is not None and self._followed.get(ref) is followed:
            due = time.time() + seconds
            self._due[ref] = min(self._due.get(ref, due), due)

    async def _diagnose(self, ref: Ref, followed: _Followed) -> float | None:
        """Write an Event if one is due. Return the seconds until the next diagnosis, or None to wait for a change."""
        cache = OneWorkloadCache(self._cache)

        def look() -> tuple[Json, Report] | None:
            head = find_head(ref, cache)
            if isinstance(head, Missing) or has_finished(*head):
                return None
            return head[1], report_on(*head, cache, self._settings, datetime.now(UTC))

        if not (found := await cache.settle(look, self._reader.read)):
            if self._followed.get(ref) is followed:
                self._forget(ref)
            return None
        (head, report), now = found, time.time()
        if not report.cause or (report.state == "Running" and report.cause == "Dependency"):
            followed.since = None
            return None if followed.uid else _LONGEST_INTERVAL  # No watch reports that a group of Pods has ended.
        if not report.created:  # It is malformed, which the cache has logged already.
            return None
        followed.since = followed.since or now
        waited = now - followed.since
        if waited < self._patience:
            return min(self._patience - waited, self._patience)
        if report.cause != "Unknown":
            await self._tell(head, report, followed)
        return None if report.cause in _ON_PURPOSE else min(waited / 4, _LONGEST_INTERVAL)

    async def _tell(self, head: Json, report: Report, followed: _Followed) -> None:
        """The Events of a workload are numbered, so a new leader can see which cause was given last."""
        assert report.cause
        assert report.reason
        if report.cause == followed.cause:
            return
        uid = head["metadata"]["uid"]
        prefix = f"gangkeeper-waiting-{uid}-"
        if followed.cause is None:
            fields = f"involvedObject.uid={uid},source=gangkeeper"
            for event in await self._reader.read(Selection(kinds.EVENT, report.namespace, fields=fields)) or ():
                number = event["metadata"]["name"].removeprefix(prefix)
                if number.isdecimal() and int(number) > followed.events:
                    followed.events, followed.cause = int(number), event.get("reason")
        if report.cause != followed.cause:
            severity = "Normal" if report.cause in _NOT_A_FAULT else "Warning"
            name = f"{prefix}{followed.events + 1}"
            await self._reader.pause()
            await write_once(self._client, name, report.kind, head, severity, report.cause, _message(report))
            followed.events, followed.cause = followed.events + 1, report.cause


def _message(report: Report) -> str:
    """An Event's message is cut at 1,024 characters, and a long quotation must not push the fix out."""
    assert report.reason
    message, fix = report.reason
    return f"This {report.kind.name} is waiting: {message[:600].removesuffix('.')}. {fix}"
