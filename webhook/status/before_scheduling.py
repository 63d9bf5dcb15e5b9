"""The causes that hold a workload back before any scheduler is asked."""

import re

from msgspec.structs import replace

from webhook import kueue
from webhook.admission.stored import STOPS_A_WORKLOAD, check_stored
from webhook.model import kinds
from webhook.model.codes import Code, Topic
from webhook.model.finding import Finding, counted, limited, listed, quoted
from webhook.model.tree import Json, condition, dig, field_name, put
from webhook.state.gang import GangState
from webhook.status.containers import last_failure
from webhook.status.context import Context, Reason
from webhook.status.templates import broken_namespace_rules
from webhook.status.user_cache import name_of, owners_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import SUSPEND
from webhook.workloads.kinds.pod import KUEUE_GATE

# These are the reasons of the Events that the Job controller, JobSet and Trainer write when a creation fails.
_CREATION_FAILURES = ("FailedCreate", "JobCreationFailed", "TrainJobResourcesCreationFailed")
_BROKEN_RULE = re.compile("violates PodSecurity| per (Container|Pod) ")  # The second wording is LimitRanger's.


def elsewhere(context: Context) -> Reason | None:
    workload = context.tree.workload
    if not workload.elsewhere:
        return None
    manager = quoted(workload.managed_by)
    return Reason(
        f"it is managed by {manager}, not by this cluster", "Run this command against the cluster that it was sent to."
    )


def invalid(context: Context) -> Reason | None:
    """Run the table of checks against the queue and the gangs that the workload really has."""
    workload = context.tree.workload
    unplaced = [gang for gang in context.state.gangs if not (gang.placed and gang.live)]
    gangs = [replace(gang.gang, resources=gang.resources) for gang in unplaced]
    # A child has its owner's labels too, because those say whether Kueue manages it.
    obj = put(workload.obj, ("metadata", "labels"), dict(workload.labels) or None)
    pods = context.tree.pods or {}
    has_made_pods = bool(pods) and all(pods.get(role.name) for role in workload.roles)
    topics = Topic.EXISTS | Topic.SIZE if has_made_pods else STOPS_A_WORKLOAD
    errors = check_stored(workload.kind, obj, context.cache, context.settings, gangs, topics)
    if errors and not _awaits_kueue(context):
        errors = [each for each in errors if not (isinstance(each.code, Code) and each.code.until_admitted)]
    return explain_invalid(errors) if errors else None


def explain_invalid(errors: list[Finding]) -> Reason:
    message = "; ".join(dict.fromkeys(each.problem.removesuffix(".") for each in errors))
    fixes = [each.fix for each in errors]
    fields = ", ".join(dict.fromkeys(each.field for each in errors if each.field))
    return Reason(message, " ".join(filter(None, (*dict.fromkeys(fixes), fields and f"See {fields}."))))


def unadmitted(context: Context) -> Reason | None:
    if not (name := kueue.local_queue_of(context.tree.workload.labels, context.cache)):
        return None
    admission = _kueue_workload(context)
    if _is_true(admission, "Admitted") or not (admission or _awaits_kueue(context)):
        return None
    lead = f"Kueue has not admitted it from LocalQueue {quoted(name)}"
    if admission:
        command = f"kubectl describe workload {admission['metadata']['name']}"
        fix = f"Wait for quota, or ask for less. For details, run: {command}"
        return Reason(": ".join(filter(None, (lead, _kueues_reason(admission)))), fix)
    if kinds.KUEUE_WORKLOAD in context.cache.unread:
        return Reason(lead, "Wait for quota. Someone who may read its Kueue Workload can see why.")
    return Reason(f"{lead}, and has made no Workload for it", "Have your platform team check that Kueue is running.")


def _awaits_kueue(context: Context) -> bool:
    pods = (each for gang in context.gangs for each in gang.pods)
    return context.tree.suspended or any(dig(each, "spec", "schedulingGates", KUEUE_GATE) for each in pods)


def _kueue_workload(context: Context) -> Json:
    """Return the newest of the job's Kueue Workloads. A job that was resized has several."""
    labels, kind = context.tree.workload.labels, kinds.KUEUE_WORKLOAD
    name = labels.get(kueue.PREBUILT_LABEL) or labels.get(kueue.POD_GROUP_LABEL) or ""
    candidates = [*(context.cache.where(kind, context.namespace, name_of, name) or ())]
    for member in context.tree.members:
        candidates += context.cache.where(kind, context.namespace, owners_of, member["metadata"]["uid"]) or ()
    return max(candidates, key=lambda each: each["metadata"]["creationTimestamp"], default={})


def _kueues_reason(admission: Json) -> str:
    for name, status in (("Evicted", "True"), ("QuotaReserved", "False"), ("Admitted", "False")):
        if (each := condition(admission, name)).get("status") == status and each.get("message"):
            return str(each["message"])
    checks = [each["name"] for each in dig(admission, "status", "admissionChecks") or () if each["state"] != "Ready"]
    return f"it waits for admission check {listed(checks, 'and')}" if checks else ""


def _is_true(obj: Json, name: str) -> bool:
    return condition(obj, name).get("status") == "True"


def suspended(context: Context) -> Reason | None:
    if not context.tree.suspended:
        return None
    workload = context.tree.workload
    integration = INTEGRATIONS[workload.kind]
    fix = integration.how_to_resume.format(name=workload.name)
    return Reason("it is suspended", fix or f"Set {field_name(integration.suspend or SUSPEND)} to false.")


def not_created(context: Context) -> Reason | None:
    tree = context.tree
    missing = tree.lacks or next(filter(None, (_shortfall(context, each) for each in context.gangs if each.live)), None)
    if not missing:
        return None
    if tree.workload.group:
        return Reason(missing, "Create the rest of the group's Pods: none starts until all of them exist.")
    broken = list(limited(broken_namespace_rules(context)))
    foreseen = explain_invalid(broken) if broken else None
    if event := context.last_event(tree.members, *_CREATION_FAILURES):
        # A namespace can be exempt from Pod Security, so the checks give the fix only if the Event agrees with them.
        agrees = foreseen and _BROKEN_RULE.search(event.get("message") or "")
        fix = "Correct the problem that the message describes. The controller keeps trying."
        return Reason(f"{missing}: {event.get('message')}", foreseen.fix if foreseen and agrees else fix)
    if reason := last_failure(context) or foreseen:
        return Reason(f"{missing}: {reason.message}", reason.fix)
    return Reason(missing, "Wait a moment. If nothing is created, ask your platform team to check the controller.")


def _shortfall(context: Context, gang: GangState) -> str | None:
    tree = context.tree
    if role := next((each.name for each in gang.roles if each.name in tree.jobless), None):
        return f"JobSet's controller has made no Job for role {quoted(role)}"
    if tree.workload.explicit_group and dig(gang.group, "status", "phase") in (None, "Pending"):
        return None  # Volcano makes no pods until the queue has room.
    if tree.pods is None or len(gang.pods) >= gang.needed:
        return None
    return f"{len(gang.pods)} of {counted(gang.needed, 'pod')} exist{'s' * (len(gang.pods) == 1)}"


def gated(context: Context) -> Reason | None:
    pods = [each for gang in context.unplaced for each in gang.unbound if each["spec"].get("schedulingGates")]
    gates = sorted({gate["name"] for each in pods for gate in each["spec"]["schedulingGates"]})
    if not gates:
        return None
    message = f"scheduling gate {listed(gates, 'and')} holds {counted(len(pods), 'pod')}"
    return Reason(message, "The controller that the gate is named after must remove it. Check that it is running.")
