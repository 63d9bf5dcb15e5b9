"""Tells researchers, in Events, what admission warned about and why their workload waits.

It has the workload controller's keys in a queue of its own, so a slow diagnosis never delays a PodGroup. A workload
that had no warning, and that the watches show to run whole, costs no call.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from webhook import workloads
from webhook.admission.stored import warnings_for
from webhook.cluster.store import Key, Source, Store
from webhook.config.events import WAITING_SECONDS, WARNING_EVENTS
from webhook.controllers.diagnosis import Diagnoser, Diagnosis
from webhook.controllers.events import LIFETIME, RENEW_AFTER, EventRecorder, History, Subject, Wait, created_at
from webhook.controllers.leader import Leader, listening
from webhook.controllers.watched import WatchedWorkloads
from webhook.controllers.work import Again
from webhook.model import keys, kinds
from webhook.model.cache import names
from webhook.model.kinds import Ref
from webhook.model.record import is_admitted, record_of
from webhook.model.shape import OWNERS, fields, text
from webhook.model.tree import Json
from webhook.policy.namespace import AUDIT, DISABLED, WARN, read_namespace
from webhook.state.tree import group_of, has_finished
from webhook.status.workload_tree import WORDS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import controller_of

_CALLS_PER_SECOND = 20
_WORKERS = 2
_CATCH_UP = 1.0  # Seconds for the watches to bring the objects that were applied together with the workload.
_MOST_WARNINGS = 20
_LONGEST_INTERVAL = 300.0
_ON_PURPOSE = ("Suspended", "Elsewhere")  # Only a change to the workload itself ends these causes.
_NOT_A_FAULT = (*_ON_PURPOSE, "Dependency", "Kueue", "QueueFull", "ClusterFull")
_HISTORY = Ref(kinds.EVENT)  # This key reads the Events of earlier leaders, which every other key waits for.
_METADATA = fields(
    "metadata", metadata=fields(name=text, namespace=text, uid=text, creationTimestamp=text, ownerReferences=OWNERS)
)


@dataclass(slots=True)
class _Waiter:
    """What the leader remembers of an unfinished workload. Losing this only makes an Event come later."""

    uid: str
    since: float | None  # When it began to wait. This is None while it runs.
    due: float  # When to diagnose it next.
    told: Wait
    has_changed: bool = False


class Explainer:
    def __init__(
        self, leader: Leader, watched: WatchedWorkloads, events: EventRecorder, on_broken: Callable[[Ref], None]
    ) -> None:
        self._on_broken = on_broken
        self._leader, self._cache, self._settings = leader, leader.cache, leader.settings
        self._watched, self._events = watched, events
        self._patience = leader.settings[WAITING_SECONDS]
        self._work = leader.make_queue("events", self._reconcile, _CALLS_PER_SECOND)
        self._diagnoser = Diagnoser(leader, fresh_for=self._patience)
        self._history: History | None = None
        self._early: dict[Ref, bool] = {}  # The keys that came before the history, each with whether it is urgent.
        self._unrecorded: dict[kinds.Kind, Store] = {}
        self._warned: dict[Ref, set[str]] = {}  # The UIDs under each key whose warnings have been dealt with.
        self._waiters: dict[Ref, _Waiter] = {}
        watched.listeners.append(self.notice)

    async def run(self) -> None:
        self._work.add(_HISTORY)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._work.run(_WORKERS))
            tasks.create_task(self._watch_unrecorded())

    def notice(self, key: Ref, urgent: bool) -> None:
        if key.kind not in WORDS:
            return
        if waiter := self._waiters.get(key):
            waiter.has_changed = True
        if self._history:
            self._work.add(key, urgent=urgent, after=_CATCH_UP if urgent else 0)
        else:
            self._early[key] = urgent or self._early.get(key, False)

    async def _reconcile(self, key: Ref) -> Again | None:
        if not self._history:
            self._history = await self._events.read_history()
            while self._early:
                self.notice(*self._early.popitem())
            return None
        self._leader.require_watches(key.kind)
        applied = self._find_applied(key)
        if self._settings[WARNING_EVENTS]:
            await self._repeat_warnings(key, applied, self._history)
        unfinished = next((obj for obj in applied if not has_finished(key.kind, obj)), None)
        if self._patience and unfinished:
            return await self._explain_wait(key, unfinished, self._history)
        if waiter := self._waiters.get(key):
            await self._explain_failure(key, applied, waiter)
        self._waiters.pop(key, None)
        self._diagnoser.forget(key)
        return None

    async def _explain_failure(self, key: Ref, applied: list[Json], waiter: _Waiter) -> None:
        """Only a leader that saw the workload unfinished does this, so the next one does not repeat it."""
        for obj in applied:
            if obj["metadata"]["uid"] == waiter.uid and INTEGRATIONS[key.kind].failure(obj):
                diagnosis = await self._diagnoser.diagnose(key, (), None)
                if diagnosis and diagnosis.cause == "Failed":
                    self._tell(Subject.of(key.kind, obj), waiter, diagnosis)

    def _find_applied(self, key: Ref) -> list[Json]:
        """Return the objects under a key that users applied in a governed namespace."""
        objects = self._watched.applied_under(key)
        if not objects and key.kind in self._unrecorded:
            obj = self._unrecorded[key.kind].get(key.namespace, key.name)
            objects = [obj] if isinstance(obj, dict) else []
        return [
            obj
            for obj in objects
            if not (workloads.claim_of(key.kind, obj) or (INTEGRATIONS[key.kind].is_pod and controller_of(obj)))
            and (is_admitted(obj) or self._mode_of(key.namespace) != DISABLED)
        ]

    async def _repeat_warnings(self, key: Ref, applied: list[Json], history: History) -> None:
        """Admission must have no side effects, so the leader reads the stored workload and decides on it again."""
        done = self._warned.pop(key, set()) & {obj["metadata"]["uid"] for obj in applied}
        try:
            for cached in filter(_may_have_new_warnings, applied):
                subject = Subject.of(key.kind, cached)
                if subject.uid in done or subject.uid in history.warned:
                    continue
                obj = await self._leader.client.find(subject.ref)
                done.add(subject.uid)
                if obj and obj["metadata"]["uid"] == subject.uid:
                    warnings = warnings_for(key.kind, obj, self._cache, self._settings)
                    self._events.repeat_warnings(subject, warnings[:_MOST_WARNINGS])
        finally:
            if done:
                self._warned[key] = done

    async def _explain_wait(self, key: Ref, head: Json, history: History) -> Again | None:
        now, uid, waiter = time.time(), head["metadata"]["uid"], self._waiters.get(key)
        if waiter and waiter.uid != uid and group_of(head):  # The Events of a group go on its first unfinished Pod.
            waiter.uid, waiter.told = uid, history.waits.pop(uid, Wait())
        elif not waiter or waiter.uid != uid:
            created = min(created_at(head), now)
            waiter = _Waiter(uid, created, created + self._patience, history.waits.pop(uid, Wait()))
            self._waiters[key] = waiter
            self._diagnoser.forget(key)
        watched = self._watched.states_of(key)
        states = [state for state in watched if state.phase != "Finished" and not state.tree.is_one_role]
        if watched and all(state.runs_whole for state in states):
            _note_running(waiter)
            return None
        has_changed, waiter.has_changed = waiter.has_changed, False
        if has_changed and waiter.since is None:
            waiter.since, waiter.due = now, now + self._patience
        elif has_changed and waiter.since is not None:
            waiter.due = min(waiter.due, max(now + self._patience / 4, waiter.since + self._patience))
        if waiter.due <= now:
            is_renewal = waiter.told.cause is not None and now >= waiter.told.at + RENEW_AFTER
            diagnosis = await self._diagnoser.diagnose(key, states, None if is_renewal else waiter.told.cause)
            self._tell(Subject.of(key.kind, head), waiter, diagnosis)
            if diagnosis and diagnosis.cause == "BrokenGang":
                self._on_broken(key)
        if waiter.due == math.inf:
            return None
        is_routine = waiter.told.cause is not None and waiter.due < waiter.told.at + RENEW_AFTER
        return Again(waiter.due - time.time(), urgent=not is_routine)

    def _tell(self, subject: Subject, waiter: _Waiter, diagnosis: Diagnosis | None) -> None:
        """Write an Event if the cause is new or its Event is about to expire, and set the next diagnosis."""
        if not diagnosis:
            _note_running(waiter)
            return
        now, (cause, message) = time.time(), diagnosis
        if message and (cause != waiter.told.cause or now >= waiter.told.at + RENEW_AFTER):
            severity = "Normal" if cause in _NOT_A_FAULT else "Warning"
            waiter.told = self._events.explain_wait(subject, waiter.told, severity, cause, message)
        interval = min(max(now - (waiter.since or now), self._patience) / 4, _LONGEST_INTERVAL)
        is_on_purpose = cause in _ON_PURPOSE or (cause == "TimeLimit" and not message)
        waiter.due = math.inf if is_on_purpose else now + interval
        if cause == waiter.told.cause:
            waiter.due = min(waiter.due, max(waiter.told.at + RENEW_AFTER, now + _CATCH_UP))

    async def _watch_unrecorded(self) -> None:
        """Under `warn` and `audit` a workload can be stored with no record, and the cache leaves most of those out.

        So the leader watches their metadata, once some namespace has one of those modes. It never does so for Pods.
        """
        is_needed = asyncio.Event()

        def notice_namespace(stored: Key) -> None:
            if self._mode_of(stored[1]) in (WARN, AUDIT):
                is_needed.set()

        def notice_workload(kind: kinds.Kind, stored: Key) -> None:
            self.notice(Ref(kind, stored[1], stored[0]), self._unrecorded[kind].settled.is_set())

        with listening((self._cache.stores[kinds.NAMESPACE].key_listeners, notice_namespace)):
            for name in names(self._cache, kinds.NAMESPACE):
                notice_namespace(("", name))
            await is_needed.wait()
        async with AsyncExitStack() as watches:
            for kind in self._watched.kinds:
                if kind in WORDS and self._cache.stores[kind].source.query and not INTEGRATIONS[kind].is_pod:
                    query = {"labelSelector": f"!{keys.ADMITTED}"}
                    source = Source(kind, _METADATA, query=query, packed=True, metadata_only=True)
                    self._unrecorded[kind] = await watches.enter_async_context(self._cache.watching(source))
                    self._unrecorded[kind].key_listeners.append(partial(notice_workload, kind))
            await asyncio.Future()

    def _mode_of(self, namespace: str) -> str:
        if namespace in self._settings.exempt_namespaces:
            return DISABLED
        return read_namespace(namespace, self._cache, self._settings).mode


def _may_have_new_warnings(obj: Json) -> bool:
    """Once a workload is as old as an Event can get, nothing shows whether its warnings were ever written."""
    record = record_of(obj)
    return (not record or record.warned) and time.time() - created_at(obj) < LIFETIME


def _note_running(waiter: _Waiter) -> None:
    """Its next wait is a new one, which gets an Event even if the cause is the same."""
    waiter.since, waiter.due, waiter.told = None, math.inf, waiter.told._replace(cause=None)
