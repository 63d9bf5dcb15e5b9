"""The report on one workload: its state, its gangs, and why it waits."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook.lifetime.outlook import measure_run_time
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.quantity import Resources, render_all
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.model.watch import reason_for
from webhook.policy.independence import explain_no_gang
from webhook.state.tree import group_of
from webhook.state.workload import Phase, WorkloadState, state_of
from webhook.status.before_scheduling import explain_invalid
from webhook.status.causes import diagnose, diagnose_finished, diagnose_running
from webhook.status.context import Context, Reason
from webhook.status.kueue import KueuePlace, find_local_queue, find_place
from webhook.status.owners import word_for
from webhook.status.room import Room
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import tree_of

_IN_LINE = ("QueueFull", "ClusterFull", "Unschedulable", "SchedulerSilent", "Unknown")


class GangReport(NamedTuple):
    name: str
    min_member: int
    scheduled: int | None  # This is None if the user may not see the pods.


class Competitors(NamedTuple):
    """The other workloads in a queue that is full."""

    holders: tuple[tuple[str, str], ...]  # Each is a namespace, and a name of the form `job/train`.
    ahead: int
    complete: bool  # Whether the workloads of every namespace were counted.
    overtaken_by: int

    def as_json(self) -> Json:
        holders = [{"namespace": namespace, "workload": name} for namespace, name in self.holders]
        return {
            "holders": holders,
            "ahead": self.ahead,
            "overtakenBy": self.overtaken_by,
            "allNamespaces": self.complete,
        }


class Report(Struct, frozen=True):
    kind: Kind
    namespace: str
    name: str
    state: Phase = "Pending"
    queue: str | None = None
    cause: str | None = None
    reason: Reason | None = None
    gangs: tuple[GangReport, ...] = ()
    scheduled: int | None = 0
    wanted: int = 0
    unread: tuple[str, ...] = ()
    created: str = ""
    scheduler: str = ""  # This names the scheduler that the queue belongs to. It is empty for a Kueue LocalQueue.
    priority_class: str = ""
    competitors: Competitors | None = None
    user: str = ""
    holds: Resources | None = None  # This is None if the user may not see the pods.
    asks: Resources = {}
    run_seconds: int | None = None
    time_limit: int | None = None
    no_gang: Mapping[str, str] = {}  # The roles whose pods start one by one, each with the reason.
    kueue: KueuePlace | None = None
    pods: tuple[Json, ...] = ()  # The pods that have been counted.

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.name, self.namespace)

    @property
    def title(self) -> str:
        return f"{word_for(self.kind)}/{self.name}"

    @property
    def is_in_line(self) -> bool:
        """Whether it would start if there were room."""
        if self.cause == "Kueue":
            return bool(self.kueue and self.kueue.is_in_line)
        return self.state == "Pending" and self.cause in _IN_LINE

    def as_json(self) -> Json:
        return {
            "kind": self.kind.name,
            "namespace": self.namespace,
            "name": self.name,
            "user": self.user or None,
            "queue": self.queue,
            "state": self.state,
            "cause": self.cause,
            "message": self.reason and self.reason.message,
            "fix": self.reason and self.reason.fix,
            "holds": None if self.holds is None else render_all(self.holds),
            "asks": render_all(self.asks),
            "runSeconds": self.run_seconds,
            "timeLimitSeconds": self.time_limit,
            "gangs": [{"name": name, "minMember": least, "scheduled": bound} for name, least, bound in self.gangs],
            "noGang": dict(self.no_gang),
            "unread": list(self.unread),
        } | ({"competitors": self.competitors.as_json()} if self.competitors else {})


def report_on(
    kind: Kind, head: Json, cache: UserCache, settings: Settings, now: datetime, room: Room | None = None
) -> Report:
    cache.unread.clear()
    metadata = head["metadata"]
    name = group_of(head) or metadata["name"]
    report = Report(kind, metadata["namespace"], name, created=metadata["creationTimestamp"])
    try:
        state = state_of(tree_of(kind, head, cache), cache, settings, cache.find_in_list)
        local_queue = find_local_queue(state.tree, cache, settings)
        context = Context(state, state.waiting, cache, settings, now, local_queue, room)
        report = _add_state(report, context)
        if verdict := _find_cause(context):
            report = replace(report, cause=verdict[0], reason=verdict[1])
    except Invalid as invalid:
        report = replace(report, cause="Invalid", reason=explain_invalid(list(invalid.findings)))
    except Exception as failure:  # One workload must not hide all the others, whatever is wrong with it.
        report = report_on_malformed(report.ref, reason_for(failure))
    return replace(report, unread=tuple(sorted({ref.name for ref in cache.unread})))


def report_on_malformed(ref: Ref, why: str) -> Report:
    message = f"it is skipped, because it or an object that it needs is malformed: {why}"
    reason = Reason(message, "Correct it, or delete it.")
    return Report(ref.kind, ref.namespace, ref.name, cause="Invalid", reason=reason, scheduled=None)


def _add_state(report: Report, context: Context) -> Report:
    state, tree = context.state, context.tree
    seen, gangs = tree.pods is not None, (*state.gangs, *state.spare)
    record = None if tree.workload.controlled else record_of(tree.head)
    roles_record = record if tree.workload.obj is tree.head else record_of(tree.workload.obj)
    clock = measure_run_time(state, context.cache, context.settings, context.now.timestamp())
    return replace(
        report,
        state=state.phase,
        queue=state.queue or context.local_queue or None,
        scheduler=state.scheduler.name if state.scheduler and state.queue else "",
        priority_class=next((gang.gang.priority_class for gang in state.gangs if gang.live), ""),
        gangs=tuple(
            GangReport(gang.gang.name, gang.min_member, gang.counts.placed if seen else None)
            for gang in state.gangs
            if gang.gang.name
        ),
        scheduled=sum(gang.counts.placed for gang in gangs) if seen else None,
        wanted=state.wanted,
        user=record.user if record else "",
        holds=state.holds if seen else None,
        asks=_find_asks(state),
        run_seconds=clock.run_seconds if clock.run_seconds or state.phase != "Finished" else None,
        time_limit=clock.limit_seconds,
        no_gang=explain_no_gang(roles_record.policy, tree.workload) if roles_record else {},
        kueue=find_place(context),
        pods=tuple(pod for gang in gangs for pod in gang.pods),
    )


def _find_asks(state: WorkloadState) -> Resources:
    """A first stage is often small, so a later gang counts where it needs more."""
    asks = state.asks
    for gang in (gang for gang in state.gangs if not gang.live):
        asks = asks | {name: amount for name, amount in gang.resources.items() if amount > asks.get(name, 0)}
    return asks


def _find_cause(context: Context) -> tuple[str, Reason] | None:
    """A workload that is Running still has a cause if a later stage waits, or if a container crashes."""
    state, tree = context.state, context.tree
    if state.phase == "Finished":
        return diagnose_finished(context)
    nothing_waits = tree.pods is None or not context.gangs
    if state.phase == "Running" and nothing_waits and not tree.workload.elsewhere:
        return diagnose_running(context)
    return diagnose(context)
