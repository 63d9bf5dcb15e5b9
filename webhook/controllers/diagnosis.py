"""Finds out why one workload waits, with the causes of `gangkeeper status` and as few calls as possible.

Watching every pod would cost too much, so a diagnosis lists the objects of one workload. The jobs of a sweep wait for
the same reason, so one diagnosis serves all the jobs that are alike.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from webhook import kueue
from webhook.controllers.compact_lists import CompactReader, TooMany
from webhook.controllers.leader import Leader
from webhook.lifetime.stored import read_hold
from webhook.model.cache import Missing
from webhook.model.kinds import Ref
from webhook.model.tree import dig, labels_of
from webhook.nodes.assumptions import WATCH as WATCH_NODES
from webhook.schedulers import GROUPS
from webhook.schedulers.scheduler import Progress
from webhook.state.gang import GangState
from webhook.state.workload import WorkloadState
from webhook.status.causes import MAY_NEED_ROOM
from webhook.status.one_workload import OneWorkloadCache, Read
from webhook.status.report import Report, report_on
from webhook.status.room import Room, read_room
from webhook.status.workload_tree import find_head

# A message of any other cause is about one workload's own pods, Events or fields.
_SAME_FOR_LIKE_JOBS = ("Suspended", "QueueFull", "NoSuchNode", "ClusterFull", "Unschedulable", "SchedulerSilent")
# The jobs of a sweep differ in these fields, and no cause above depends on them.
_OWN_TO_EACH_JOB = frozenset({"metadata", "selector", "hostname", "subdomain", "image", "command", "args", "env"})
_REST_PER_READING = 20  # In any cluster, listing the pods takes at most one part in this many of the time.
_KEPT_OF_A_NAME = 20  # The names of a workload's pods and groups start with at least this much of its own.


class Diagnosis(NamedTuple):
    cause: str
    message: str | None  # This is None if there is nothing to write.


class _Shared(NamedTuple):
    diagnosis: Diagnosis
    at: float


class Diagnoser:
    def __init__(self, leader: Leader, fresh_for: float) -> None:
        self._leader, self._fresh_for = leader, fresh_for / 4
        self._reader = CompactReader(leader.client)
        self._room: Room | None = None
        self._room_expires = 0.0
        self._reading_room = asyncio.Lock()
        self._specs: dict[Ref, tuple[int, int]] = {}  # For each workload, the hashes of its state and of its spec.
        self._shared: OrderedDict[tuple[int, int], _Shared] = OrderedDict()  # By those hashes, with the oldest first.

    def forget(self, key: Ref) -> None:
        self._specs.pop(key, None)

    async def diagnose(self, key: Ref, states: Sequence[WorkloadState], told: str | None) -> Diagnosis | None:
        """Return None if the workload does not wait. `told` is the cause for which no message is needed."""
        cache, read = OneWorkloadCache(self._leader.cache), self._reader.start()
        try:
            likeness = await self._find_likeness(key, states, told, cache, read)
            shared = self._find_shared(likeness)
            if shared and (shared.message or shared.cause == told):
                return shared
            report = await cache.settle(lambda: self._report_on(key, cache, None), read)
            needs_room = report and report.cause in MAY_NEED_ROOM and report.state == "Pending"
            if needs_room and (room := await self._read_room()):
                room.answers.clear()  # The watch may have changed the index of nodes since.
                report = await cache.settle(lambda: self._report_on(key, cache, room), read)
        except TooMany:
            message = f"This {key.kind.name} may be waiting, but it has too many pods or Jobs to find out here."
            return Diagnosis("Unknown", f"{message} To see its state, run: gangkeeper status -n {key.namespace}")
        finally:
            cache.clear()
        if not report or not report.created:  # It is gone, or it is malformed, which the cache has logged already.
            return None
        if not report.cause or (report.state == "Running" and report.cause == "Dependency"):
            return None
        diagnosis = Diagnosis(report.cause, None if _needs_no_event(report) else _write_message(report))
        if likeness and not shared:
            is_general = report.cause in _SAME_FOR_LIKE_JOBS and not _names_itself(report)
            for_others = diagnosis if is_general else diagnosis._replace(message=None)
            self._shared[likeness] = _Shared(for_others, time.monotonic())
        return diagnosis

    async def _find_likeness(
        self, key: Ref, states: Sequence[WorkloadState], told: str | None, cache: OneWorkloadCache, read: Read
    ) -> tuple[int, int] | None:
        """Return what like workloads have in common. The cache lacks fields like `nodeSelector`, so this reads."""
        if not states or not all(map(_has_no_pod_on_a_node, states)):
            return None
        state = hash((key.kind, key.namespace, *map(_summarize, states)))
        if not told or key not in self._specs or self._specs[key][0] != state:
            head = await cache.settle(lambda: find_head(key, cache), read)
            if isinstance(head, Missing):
                return None
            essence = (labels_of(head[1]).get(kueue.QUEUE_LABEL), _drop_own_fields(head[1].get("spec")))
            self._specs[key] = state, hash(orjson.dumps(essence))
        return self._specs[key]

    def _find_shared(self, likeness: tuple[int, int] | None) -> Diagnosis | None:
        while self._shared and next(iter(self._shared.values())).at < time.monotonic() - self._fresh_for:
            self._shared.popitem(last=False)
        return self._shared[likeness].diagnosis if likeness and likeness in self._shared else None

    async def _read_room(self) -> Room | None:
        """One reading serves every diagnosis for a while. It has no holders, since an Event names no other workload."""
        async with self._reading_room:
            if self._leader.settings[WATCH_NODES] and (began := time.monotonic()) >= self._room_expires:
                self._room = await read_room(self._leader.client.stream, with_holders=False)
                self._room_expires = began + max(self._fresh_for, (time.monotonic() - began) * _REST_PER_READING)
        return self._room

    def _report_on(self, key: Ref, cache: OneWorkloadCache, room: Room | None) -> Report | None:
        head = find_head(key, cache)
        if isinstance(head, Missing):
            return None
        return report_on(*head, cache, self._leader.settings, datetime.now(UTC), room)


def _has_no_pod_on_a_node(state: WorkloadState) -> bool:
    """A pod on a node has causes of its own, such as its image. So have a group's Pods, which may differ."""
    if state.tree.workload.group:
        return False
    if state.tree.pods is not None:
        return not any(gang.counts.placed for gang in state.gangs)
    return all(not gang.counts.existing or _is_known_to_be_unplaced(state, gang) for gang in state.gangs)


def _is_known_to_be_unplaced(state: WorkloadState, gang: GangState) -> bool:
    """A Job's status does not show this. A PodGroup's phase does, if the scheduler tells enqueued from started."""
    phases = GROUPS[state.scheduler.groups.kind].phases if state.scheduler and state.scheduler.groups else {}
    if gang.counts.placed or not isinstance(gang.group, dict) or Progress.ENQUEUED not in phases.values():
        return False
    phase = dig(gang.group, "status", "phase")
    return phase is None or phases.get(phase) in (Progress.WAITING, Progress.ENQUEUED)


def _summarize(state: WorkloadState) -> tuple[object, ...]:
    gangs = (
        (
            gang.live,
            gang.min_member,
            gang.counts,
            gang.gang.priority_class,
            tuple(gang.resources.items()),
            dig(gang.group, "status", "phase") if isinstance(gang.group, dict) else gang.group,
            tuple(bool(dig(pod, "spec", "schedulingGates")) for pod in gang.pods),
        )
        for gang in state.gangs
    )
    return state.tree.kind, state.queue, state.tree.suspended, read_hold(state.tree.head), *gangs


def _drop_own_fields(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: _drop_own_fields(value) for name, value in node.items() if name not in _OWN_TO_EACH_JOB}
    return list(map(_drop_own_fields, node)) if isinstance(node, list) else node


def _needs_no_event(report: Report) -> bool:
    """The controller that requeues gangs and stops jobs writes its own Events. It leaves Kueue's jobs alone."""
    return report.cause in ("Unknown", "BrokenGang") or (report.cause == "TimeLimit" and not report.kueue)


def _names_itself(report: Report) -> bool:
    return report.name[:_KEPT_OF_A_NAME] in " ".join(report.reason or ())


def _write_message(report: Report) -> str:
    """An Event's message is cut at 1,024 characters, and a long quotation must not push the fix out."""
    assert report.reason
    message, fix = report.reason
    lead = f"This {report.kind.name} {'has stopped' if report.cause in ('Failed', 'TimeLimit') else 'is waiting'}"
    return f"{lead}: {message[:600].removesuffix('.')}. {fix}"
