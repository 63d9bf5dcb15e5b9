"""The causes that hold a workload back before any scheduler is asked."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.admission.checks.priority import check_priority
from webhook.admission.checks.resources import check_resources
from webhook.admission.namespace import read_namespace
from webhook.gangs.load import declared_load, loads_of
from webhook.gangs.submission import Queue, Submission
from webhook.model import kinds
from webhook.model.finding import Finding, counted, listed, quoted
from webhook.model.record import record_of
from webhook.model.tree import Json, condition, dig
from webhook.quotas import kueue, resource_quota
from webhook.status.case import Case, Why
from webhook.status.progress import Progress
from webhook.status.sight import name_of, owners_of
from webhook.workloads.pod import KUEUE_GATE

# From the Job controller, JobSet's and Trainer's.
_CREATION_FAILURES = ("FailedCreate", "JobCreationFailed", "TrainJobResourcesCreationFailed")


def elsewhere(case: Case) -> Why | None:
    workload = case.family.workload
    if not workload.elsewhere:
        return None
    manager = quoted(workload.obj["spec"]["managedBy"])
    return Why(f"it is managed by {manager}, not by this cluster", "Ask the cluster that it was sent to.")


def invalid(case: Case) -> Why | None:
    errors = [each for each in dict.fromkeys(_findings(case)) if each.severity == "error"]
    return why_invalid(errors) if errors else None


def why_invalid(errors: list[Finding]) -> Why:
    """A finding's first sentence says what is wrong, and the rest what to do."""
    problems, _, fixes = zip(*(each.message.partition(". ") for each in errors), strict=True)
    message = "; ".join(dict.fromkeys(problem.removesuffix(".") for problem in problems))
    fields = ", ".join(dict.fromkeys(each.field for each in errors if each.field))
    return Why(message, " ".join(filter(None, (*dict.fromkeys(fixes), fields and f"See {fields}."))))


def _findings(case: Case) -> Iterator[Finding]:
    """The checks whose failure holds a stored workload back, made against the queue and gangs that it really has.

    Deciding afresh would not do. It would follow labels and allow-lists that have changed since, which stop nothing.
    """
    workload, standing, sight = case.family.workload, case.standing, case.sight
    anything_goes = replace(read_namespace(case.namespace, sight, case.settings), allowed_classes=None)
    yield from workload.problems
    yield from check_priority(workload, "", anything_goes, sight)
    yield from check_resources(workload, sight)
    if _awaits_kueue(case):
        yield from kueue.check(workload, sight, case.settings)
        if kueue.at_its_smallest(workload, sight) is not workload:
            return  # Its size is not settled until it is admitted.

    gangs = tuple(
        replace(each.gang, resources=each.resources) for each in standing.gangs if not each.placed or not each.live
    )
    loads = (
        [declared_load(workload, workload.declared, sight)] if workload.declared else loads_of(gangs, workload.roles)
    )
    record = record_of(workload.obj)
    ganged = bool(record and record.choices.gang)
    queue = Queue(standing.queue or "", "")
    submission = Submission(workload, ganged, gangs, tuple(loads), queue, sight, case.settings)
    if gangs and standing.scheduler and standing.queue:
        yield from standing.scheduler.check(submission)
    if gangs:
        yield from resource_quota.check(submission)


def unadmitted(case: Case) -> Why | None:
    if not (name := kueue.local_queue_of(case.family.workload.labels, case.sight)):
        return None
    admission = _kueue_workload(case)
    if _is_true(admission, "Admitted") or not (admission or _awaits_kueue(case)):
        return None
    lead = f"Kueue has not admitted it from LocalQueue {quoted(name)}"
    if admission:
        fix = f"Wait for quota, or ask for less. For more: kubectl describe workload {admission['metadata']['name']}"
        return Why(": ".join(filter(None, (lead, _kueues_reason(admission)))), fix)
    if kinds.KUEUE_WORKLOAD in case.sight.unread:
        return Why(lead, "Wait for quota. Someone who may read its Kueue Workload can see why.")
    return Why(f"{lead}, and has made no Workload for it", "Have your platform team check that Kueue is running.")


def _awaits_kueue(case: Case) -> bool:
    pods = (each for gang in case.gangs for each in gang.pods)
    return case.family.suspended or any(dig(each, "spec", "schedulingGates", KUEUE_GATE) for each in pods)


def _kueue_workload(case: Case) -> Json:
    """The newest, as a job that was resized has several."""
    labels, kind = case.family.workload.labels, kinds.KUEUE_WORKLOAD
    name = labels.get(kueue.PREBUILT_LABEL) or labels.get(kueue.POD_GROUP_LABEL) or ""
    candidates = [*(case.sight.where(kind, case.namespace, name_of, name) or ())]
    for member in case.family.members:
        candidates += case.sight.where(kind, case.namespace, owners_of, member["metadata"]["uid"]) or ()
    return max(candidates, key=lambda each: each["metadata"]["creationTimestamp"], default={})


def _kueues_reason(admission: Json) -> str:
    for name, status in (("Evicted", "True"), ("QuotaReserved", "False"), ("Admitted", "False")):
        if (each := condition(admission, name)).get("status") == status and each.get("message"):
            return str(each["message"])
    checks = [each["name"] for each in dig(admission, "status", "admissionChecks") or () if each["state"] != "Ready"]
    return f"it waits for admission check {listed(checks, 'and')}" if checks else ""


def _is_true(obj: Json, name: str) -> bool:
    return condition(obj, name).get("status") == "True"


def suspended(case: Case) -> Why | None:
    if not case.family.suspended:
        return None
    if case.family.workload.declared:
        return Why("it is suspended", f"Resume it: vcctl job resume --name {case.family.workload.name}")
    return Why("it is suspended", "Set spec.suspend to false.")


def not_created(case: Case) -> Why | None:
    family = case.family
    missing = family.lacks or next(filter(None, (_shortfall(case, each) for each in case.gangs if each.live)), None)
    if not missing:
        return None
    if family.workload.group:
        return Why(missing, "Create the rest of the group's Pods: none starts until all of them exist.")
    if event := case.last_event(family.members, *_CREATION_FAILURES):
        return Why(f"{missing}: {event.get('message')}", "Mend what that names. The controller keeps trying.")
    return Why(missing, "Wait a moment: a failed pod is replaced after a delay. If it lasts, the controller is down.")


def _shortfall(case: Case, gang: Progress) -> str | None:
    family = case.family
    if role := next((each.name for each in gang.roles if each.name in family.jobless), None):
        return f"JobSet's controller has made no Job for role {quoted(role)}"
    if family.workload.declared and dig(gang.group, "status", "phase") in (None, "Pending"):
        return None  # Volcano makes no pods until the queue has room.
    if family.pods is None or len(gang.pods) >= gang.needed:
        return None
    return f"{len(gang.pods)} of {counted(gang.needed, 'pod')} exist{'s' * (len(gang.pods) == 1)}"


def gated(case: Case) -> Why | None:
    pods = [each for gang in case.unplaced for each in gang.unbound if each["spec"].get("schedulingGates")]
    gates = sorted({gate["name"] for each in pods for gate in each["spec"]["schedulingGates"]})
    if not gates:
        return None
    message = f"scheduling gate {listed(gates, 'and')} holds {counted(len(pods), 'pod')}"
    return Why(message, "The controller that the gate is named after must remove it. Check that it is running.")
