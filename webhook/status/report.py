"""The report on one workload: its state, its gangs, and why it waits."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook import kueue
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.model.watch import reason_for
from webhook.status.before_scheduling import explain_invalid
from webhook.status.causes import diagnose, diagnose_running
from webhook.status.context import Context, Reason
from webhook.status.progress import WorkloadProgress, progress_of
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import WorkloadTree, group_of, has_finished, says_it_runs, tree_of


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
    state: Literal["Pending", "Running", "Finished"] = "Pending"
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
        tree = tree_of(kind, head, cache)
        progress = progress_of(tree, cache, settings)
        report = _with_progress(report, tree, progress)
        if has_finished(kind, head) or has_finished(tree.workload.kind, tree.workload.obj):
            report = replace(report, state="Finished")
        else:
            waiting = tuple(each for each in progress.gangs if not (each.live and each.running))
            report = _with_cause(report, Context(tree, progress, waiting, cache, settings, now))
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


def _with_progress(report: Report, tree: WorkloadTree, progress: WorkloadProgress) -> Report:
    seen = tree.pods is not None
    return replace(
        report,
        queue=progress.queue or tree.workload.labels.get(kueue.QUEUE_LABEL),
        scheduler=progress.scheduler.name if progress.scheduler and progress.queue else "",
        priority_class=next((each.gang.priority_class for each in progress.gangs if each.live), ""),
        gangs=tuple(
            GangReport(each.gang.name, each.min_member, len(each.bound) if seen else None)
            for each in progress.gangs
            if each.gang.name
        ),
        scheduled=sum(len(each.bound) for each in progress.gangs) if seen else None,
        wanted=progress.wanted,
    )


def _with_cause(report: Report, context: Context) -> Report:
    """A workload whose present stage runs is Running. It still has a cause if a later stage waits."""
    tree = context.tree
    if tree.pods is None or tree.workload.elsewhere:
        running = says_it_runs(tree.head) and not tree.suspended
        explained = running and not tree.workload.elsewhere
    else:
        # With nothing left to run, its pods have succeeded and its controller is about to say so.
        started = len(context.gangs) < len(context.progress.gangs) or (not context.gangs and any(tree.pods.values()))
        running = started and not any(each.live for each in context.gangs)
        explained = running and not context.gangs
    cause, reason = (diagnose_running(context) or (None, None)) if explained else diagnose(context)
    return replace(report, state="Running" if running else "Pending", cause=cause, reason=reason)
