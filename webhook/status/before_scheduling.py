"""The causes that hold a workload back before any scheduler is asked."""

import re

from msgspec.structs import replace

from webhook.admission.stored import STOPS_A_WORKLOAD, check_namespace_rules, check_stored
from webhook.model.codes import Code, Topic
from webhook.model.finding import Finding, counted, listed, quoted
from webhook.model.tree import dig, field_name, put
from webhook.state.gang import GangState
from webhook.status.alike import once_for_like_jobs
from webhook.status.containers import find_last_failure
from webhook.status.context import Context, Reason
from webhook.status.kueue import awaits_kueue
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import SUSPEND

# These are the reasons of the Events that the Job controller, JobSet and Trainer write when a creation fails.
_CREATION_FAILURES = ("FailedCreate", "JobCreationFailed", "TrainJobResourcesCreationFailed")
_BROKEN_RULE = re.compile("violates PodSecurity| per (Container|Pod) ")  # The second wording is LimitRanger's.


def explain_elsewhere(context: Context) -> Reason | None:
    workload = context.tree.workload
    if not workload.elsewhere:
        return None
    message = f"it is managed by {quoted(workload.managed_by)}, not by this cluster"
    return Reason(message, "Run this command against the cluster that it was sent to.")


@once_for_like_jobs
def explain_errors(context: Context) -> Reason | None:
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
    if errors and not awaits_kueue(context):
        errors = [finding for finding in errors if not (isinstance(finding.code, Code) and finding.code.until_admitted)]
    return explain_invalid(errors) if errors else None


def explain_invalid(errors: list[Finding]) -> Reason:
    message = "; ".join(dict.fromkeys(finding.problem.removesuffix(".") for finding in errors))
    fixes = [finding.fix for finding in errors]
    fields = ", ".join(dict.fromkeys(finding.field for finding in errors if finding.field))
    return Reason(message, " ".join(filter(None, (*dict.fromkeys(fixes), fields and f"See {fields}."))))


def explain_suspension(context: Context) -> Reason | None:
    if not context.tree.suspended:
        return None
    workload = context.tree.workload
    integration = INTEGRATIONS[workload.kind]
    fix = integration.how_to_resume.format(name=workload.name)
    return Reason("it is suspended", fix or f"Set {field_name(integration.suspend or SUSPEND)} to false.")


def explain_missing_pods(context: Context) -> Reason | None:
    tree = context.tree
    shortfalls = (_find_shortfall(context, gang) for gang in context.gangs if gang.live)
    missing = tree.lacks or next(filter(None, shortfalls), None)
    if not missing:
        return None
    if tree.workload.group:
        return Reason(missing, "Create the rest of the group's Pods: none starts until all of them exist.")
    broken = check_namespace_rules(tree.workload, context.cache, context.settings)
    foreseen = explain_invalid(broken) if broken else None
    if event := context.last_event(tree.members, *_CREATION_FAILURES):
        # A namespace can be exempt from Pod Security, so the checks give the fix only if the Event agrees with them.
        agrees = foreseen and _BROKEN_RULE.search(event.get("message") or "")
        fix = "Correct the problem that the message describes. The controller keeps trying."
        return Reason(f"{missing}: {event.get('message')}", foreseen.fix if foreseen and agrees else fix)
    if reason := find_last_failure(context) or foreseen:
        return Reason(f"{missing}: {reason.message}", reason.fix)
    return Reason(missing, "Wait a moment. If nothing is created, ask your platform team to check the controller.")


def _find_shortfall(context: Context, gang: GangState) -> str | None:
    tree = context.tree
    if role := next((role.name for role in gang.roles if role.name in tree.jobless), None):
        return f"JobSet's controller has made no Job for role {quoted(role)}"
    if tree.workload.explicit_group and dig(gang.group, "status", "phase") in (None, "Pending"):
        return None  # Volcano makes no pods until the queue has room.
    if tree.pods is None or len(gang.pods) >= gang.needed:
        return None
    return f"{len(gang.pods)} of {counted(gang.needed, 'pod')} exist{'s' * (len(gang.pods) == 1)}"


def explain_gates(context: Context) -> Reason | None:
    pods = [pod for gang in context.unplaced for pod in gang.unbound if pod["spec"].get("schedulingGates")]
    gates = sorted({gate["name"] for pod in pods for gate in pod["spec"]["schedulingGates"]})
    if not gates:
        return None
    message = f"scheduling gate {listed(gates, 'and')} holds {counted(len(pods), 'pod')}"
    return Reason(message, "The controller that the gate is named after must remove it. Check that it is running.")
