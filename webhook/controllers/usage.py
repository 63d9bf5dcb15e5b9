"""Exports the accelerators that workloads hold and wait for, and how long they wait. It makes no call."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webhook import workloads
from webhook.admission.hold import REQUEUE
from webhook.controllers.events import created_at
from webhook.controllers.leader import Leader
from webhook.controllers.watched import WatchedWorkloads
from webhook.kueue.managed import find_admission, is_managed
from webhook.lifetime.stored import read_hold
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE
from webhook.policy.accelerators import is_accelerator
from webhook.state.workload import WorkloadState

_SECONDS = (5, 15, 60, 300, 900, 3600, 3 * 3600, 8 * 3600, 86400, 3 * 86400)
_LABELS = ("namespace", "queue", "resource")
_CHANGES_GATHER = 0.5  # Seconds. A large gang changes in bursts, and a metric can wait.
_MOST_IN_A_NAMESPACE = 50  # A user can make up names of resources. The series beyond these are added together.
_OTHER = "other"


class _Use(NamedTuple):
    queue: str
    resource: str
    held: int
    waiting: int


class UsageMetrics(Collector):
    """No label names a job or a user. The gauges are empty on a replica that does not lead, so a sum counts once."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.uses: dict[Ref, Sequence[_Use]] = {}
        self.time_to_start = Histogram(
            "gangkeeper_time_to_start_seconds",
            "The time from a workload's submission to its first start.",
            ("namespace", "queue"),
            buckets=_SECONDS,
            registry=registry,
        )
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        held = GaugeMetricFamily("gangkeeper_accelerators_held", "Accelerators that workloads hold.", labels=_LABELS)
        waiting = GaugeMetricFamily("gangkeeper_accelerators_waiting", "Accelerators waited for.", labels=_LABELS)
        sums = defaultdict[str, dict[tuple[str, str], Counter[str]]](dict)
        for key, uses in list(self.uses.items()):
            series = sums[key.namespace]
            for use in uses:
                labels = (use.queue, use.resource)
                labels = labels if labels in series or len(series) < _MOST_IN_A_NAMESPACE else (_OTHER, _OTHER)
                amounts = series.get(labels) or series.setdefault(labels, Counter())
                amounts["held"] += use.held
                amounts["waiting"] += use.waiting
        for namespace, series in sums.items():
            for labels, amounts in series.items():
                held.add_metric((namespace, *labels), amounts["held"] / ONE)
                waiting.add_metric((namespace, *labels), amounts["waiting"] / ONE)
        yield from (held, waiting)


class UsageController:
    def __init__(self, leader: Leader, watched: WatchedWorkloads, metrics: UsageMetrics) -> None:
        self._cache, self._settings, self._watched, self._metrics = leader.cache, leader.settings, watched, metrics
        self._work = leader.make_queue("usage", self._reconcile)
        self._since = time.time()
        self._has_started: dict[Ref, tuple[str, bool]] = {}  # With the UID of the workload under each key.
        watched.listeners.append(lambda key, urgent: self._work.add(key, urgent=urgent, after=_CHANGES_GATHER * urgent))

    async def run(self) -> None:
        try:
            await self._work.run(1)
        finally:
            self._metrics.uses.clear()

    async def _reconcile(self, key: Ref) -> None:
        states = [state for state in self._watched.states_of(key) if not state.tree.is_one_role]
        states = [state for state in states if not state.tree.workload.elsewhere]
        if uses := [use for state in states for use in self._measure(state)]:
            self._metrics.uses[key] = uses
        else:
            self._metrics.uses.pop(key, None)
        self._note_start(key, states)

    def _measure(self, state: WorkloadState) -> Iterator[_Use]:
        holds, asks = state.holds, state.asks if self._wants_to_run(state) else {}
        for resource in {**holds, **asks}:
            if is_accelerator(resource, self._settings):
                held = holds.get(resource, 0)
                yield _Use(self._find_queue(state), resource, held, max(asks.get(resource, 0) - held, 0))

    def _wants_to_run(self, state: WorkloadState) -> bool:
        tree = state.tree
        if state.phase == "Finished" or not tree.suspended:
            return state.phase != "Finished"
        return read_hold(tree.head) == REQUEUE or is_managed(tree.workload, self._cache, self._settings)

    def _find_queue(self, state: WorkloadState) -> str:
        return state.queue or find_admission(state.tree.workload, self._cache, self._settings).local_queue

    def _note_start(self, key: Ref, states: Sequence[WorkloadState]) -> None:
        """A workload that a new leader finds running has been counted by an earlier one."""
        if not (applied := self._watched.applied_under(key)):
            self._has_started.pop(key, None)
            return
        oldest = min(applied, key=created_at)
        # The Pods of a group come and go, and it stays one workload.
        uid = "" if workloads.INTEGRATIONS[key.kind].is_pod else oldest["metadata"]["uid"]
        running = next((state for state in states if state.phase == "Running"), None)
        known_uid, has_started = self._has_started.get(key, (None, False))
        if known_uid != uid:
            has_started = bool(running) and created_at(oldest) < int(self._since)
        if running and not has_started:
            waited = max(time.time() - created_at(oldest), 0)
            self._metrics.time_to_start.labels(key.namespace, self._find_queue(running)).observe(waited)
        self._has_started[key] = uid, has_started or bool(running)
