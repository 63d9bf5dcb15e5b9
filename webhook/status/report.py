"""What there is to say about one workload."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from webhook.model import kinds
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.quotas import kueue
from webhook.status.case import Case, Why
from webhook.status.causes import diagnose
from webhook.status.family import Family, family_of, group_of, has_finished, says_it_runs
from webhook.status.held import why_invalid
from webhook.status.progress import Standing, standing_of
from webhook.status.sight import Sight


class GangReport(NamedTuple):
    name: str
    min_member: int
    scheduled: int | None  # None if the person may not see the pods.


class Report(Struct, frozen=True):
    kind: Kind
    namespace: str
    name: str
    state: Literal["Pending", "Running", "Finished"] = "Pending"
    queue: str | None = None
    cause: str | None = None
    why: Why | None = None
    gangs: tuple[GangReport, ...] = ()
    scheduled: int | None = 0
    wanted: int = 0
    unread: tuple[str, ...] = ()

    def as_json(self) -> Json:
        return {
            "kind": self.kind.name,
            "namespace": self.namespace,
            "name": self.name,
            "queue": self.queue,
            "state": self.state,
            "cause": self.cause,
            "message": self.why and self.why.message,
            "fix": self.why and self.why.fix,
            "gangs": [{"name": name, "minMember": least, "scheduled": bound} for name, least, bound in self.gangs],
            "unread": list(self.unread),
        }


def report_on(kind: Kind, head: Json, sight: Sight, settings: Settings, now: datetime) -> Report:
    sight.unread.clear()
    metadata = head["metadata"]
    report = Report(kind, metadata["namespace"], (group_of(head) if kind is kinds.POD else None) or metadata["name"])
    try:
        family = family_of(kind, head, sight)
        standing = standing_of(family, sight, settings)
        report = _with_progress(report, family, standing)
        if has_finished(kind, head) or has_finished(family.workload.kind, family.workload.obj):
            report = replace(report, state="Finished")
        else:
            waiting = tuple(each for each in standing.gangs if not (each.live and each.running))
            report = _with_cause(report, Case(family, standing, waiting, sight, settings, now))
    except Invalid as invalid:
        report = replace(report, cause="Invalid", why=why_invalid(list(invalid.findings)))
    return replace(report, unread=tuple(sorted({each.name for each in sight.unread})))


def _with_progress(report: Report, family: Family, standing: Standing) -> Report:
    seen = family.pods is not None
    return replace(
        report,
        queue=standing.queue or family.workload.labels.get(kueue.QUEUE_LABEL),
        gangs=tuple(
            GangReport(each.gang.name, each.min_member, len(each.bound) if seen else None)
            for each in standing.gangs
            if each.gang.name
        ),
        scheduled=sum(len(each.bound) for each in standing.gangs) if seen else None,
        wanted=standing.wanted,
    )


def _with_cause(report: Report, case: Case) -> Report:
    """A workload whose present stage runs is Running. If a later one has to wait, it has a cause all the same."""
    family = case.family
    if family.pods is None or family.workload.elsewhere:
        running = says_it_runs(family.head) and not family.suspended
        explained = running and not family.workload.elsewhere
    else:
        # With nothing left to run, its pods have succeeded and its controller is about to say so.
        started = len(case.gangs) < len(case.standing.gangs) or (not case.gangs and any(family.pods.values()))
        running = started and not any(each.live for each in case.gangs)
        explained = running and not case.gangs
    cause, why = (None, None) if explained else diagnose(case)
    return replace(report, state="Running" if running else "Pending", cause=cause, why=why)
