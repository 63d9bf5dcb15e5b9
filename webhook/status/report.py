"""The report on one workload: its state, its gangs, and why it waits."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook import kueue
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.model.watch import reason_for
from webhook.state.tree import group_of
from webhook.state.workload import Phase, WorkloadState, state_of
from webhook.status.before_scheduling import explain_invalid
from webhook.status.causes import diagnose, diagnose_running
from webhook.status.context import Context, Reason
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import tree_of


class GangReport(NamedTuple):
    name: str
    min_member: int
    scheduled: int | None  # This is None if the user may not see the pods.


class Competitors(NamedTuple):
    """The other workloads in a queue that is full."""

    holders: tuple[tuple[str, str], ...]  # Each is a namespace, and a name of the form `job/train`.
    ahead: int
    complete: bool  # Whether the workloads of every namespace were counted.

    def as_json(self) -> Json:
        holders = [{"namespace": namespace, "workload": name} for namespace, name in self.holders]
        return {"holders": holders, "ahead": self.ahead, "allNamespaces": self.complete}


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

    def as_json(self) -> Json:
        return {
            "kind": self.kind.name,
            "namespace": self.namespace,
            "name": self.name,
            "queue": self.queue,
            "state": self.state,
            "cause": self.cause,
            "message": self.reason and self.reason.message,
            "fix": self.reason and self.reason.fix,
            "gangs": [{"name": name, "minMember": least, "scheduled": bound} for name, least, bound in self.gangs],
            "unread": list(self.unread),
        } | ({"competitors": self.competitors.as_json()} if self.competitors else {})


def report_on(kind: Kind, head: Json, cache: UserCache, settings: Settings, now: datetime) -> Report:
    cache.unread.clear()
    metadata = head["metadata"]
    report = Report(
        kind, metadata["namespace"], group_of(head) or metadata["name"], created=metadata["creationTimestamp"]
    )
    try:
        state = state_of(tree_of(kind, head, cache), cache, settings, cache.find_in_list)
        report = _with_state(report, state)
        if verdict := _find_cause(Context(state, state.waiting, cache, settings, now)):
            report = replace(report, cause=verdict[0], reason=verdict[1])
    except Invalid as invalid:
        report = replace(report, cause="Invalid", reason=explain_invalid(list(invalid.findings)))
    except Exception as failure:  # One workload must not hide all the others, whatever is wrong with it.
        report = report_on_malformed(Ref(kind, report.name, report.namespace), reason_for(failure))
    return replace(report, unread=tuple(sorted({each.name for each in cache.unread})))


def report_on_malformed(ref: Ref, why: str) -> Report:
    reason = Reason(
        f"it is skipped, because it or an object that it needs is malformed: {why}", "Correct it, or delete it."
    )
    return Report(ref.kind, ref.namespace, ref.name, cause="Invalid", reason=reason, scheduled=None)


def _with_state(report: Report, state: WorkloadState) -> Report:
    seen = state.tree.pods is not None
    return replace(
        report,
        state=state.phase,
        queue=state.queue or state.tree.workload.labels.get(kueue.QUEUE_LABEL),
        scheduler=state.scheduler.name if state.scheduler and state.queue else "",
        priority_class=next((gang.gang.priority_class for gang in state.gangs if gang.live), ""),
        gangs=tuple(
            GangReport(gang.gang.name, gang.min_member, gang.counts.placed if seen else None)
            for gang in state.gangs
            if gang.gang.name
        ),
        scheduled=sum(gang.counts.placed for gang in state.gangs) if seen else None,
        wanted=state.wanted,
    )


def _find_cause(context: Context) -> tuple[str, Reason] | None:
    """A workload that is Running still has a cause if a later stage waits, or if a container crashes."""
    state, tree = context.state, context.tree
    if state.phase == "Finished":
        return None
    nothing_waits = tree.pods is None or not context.gangs
    if state.phase == "Running" and nothing_waits and not tree.workload.elsewhere:
        return diagnose_running(context)
    return diagnose(context)
