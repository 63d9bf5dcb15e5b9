"""The causes that lie between a pod's creation and its start."""

from collections.abc import Iterator

from webhook.admission.namespace import read_namespace
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN
from webhook.model.finding import quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, total
from webhook.model.tree import Json, condition, dig, labels_of
from webhook.schedulers import SCHEDULERS
from webhook.status.context import Context, Reason, duration
from webhook.status.nodes import why_no_node_fits
from webhook.status.progress import GangProgress

_PATIENCE = 60  # Seconds. A scheduler that is running has something to say well within this.
_USUAL_LEASE = Ref(kinds.LEASE, "gangkeeper", "gangkeeper-system")


def no_pod_group(context: Context) -> Reason | None:
    if not (gang := next((each for each in context.unplaced if each.group is ABSENT), None)):
        return None
    missing = f"PodGroup {quoted(gang.gang.name)} does not exist"
    if not gang.ours:
        return Reason(f"its pods name a group of their own, but {missing}", "Create it, or take its name off the pods.")
    event = context.last_event(context.tree.members, "PodGroupFailed", "PodGroupCreated")
    if event and event["reason"] == "PodGroupFailed":
        return Reason(f"{missing}: {event.get('message')}", "Mend what that names. Gangkeeper keeps trying.")
    if context.last_event(context.tree.members, "ReservationPaused"):
        fix = "Gangkeeper creates it again shortly. The Events of its pods say why they could not be placed."
        return Reason(f"{missing} for now, so that other jobs can use the room that it could not", fix)
    message = "; ".join(filter(None, (missing, _last_sign_of_the_controller(context))))
    return Reason(
        message, "Gangkeeper makes it within seconds. If it does not, have your platform team check its pods."
    )


def _last_sign_of_the_controller(context: Context) -> str | None:
    """The Lease has the name and the namespace of the Service that the release's webhooks call."""
    services = (
        dig(each, "webhooks", 0, "clientConfig", "service")
        for each in context.cache.every(kinds.MUTATING_WEBHOOKS) or ()
        if labels_of(each).get("app.kubernetes.io/name") == "gangkeeper"
    )
    ref = next((Ref(kinds.LEASE, each["name"], each["namespace"]) for each in services if each), None)
    if renewed := dig(context.cache.get(ref or _USUAL_LEASE), "spec", "renewTime"):
        return f"Gangkeeper's controller last renewed its Lease {duration(context.seconds_since(renewed))} ago"
    return "Gangkeeper's controller holds no Lease" if ref and context.cache.get(ref) is ABSENT else None


def queue_full(context: Context) -> Reason | None:
    name, scheduler = context.progress.queue, context.progress.scheduler
    if not name or not scheduler or not scheduler.queues:
        return None
    for gang in context.unplaced:
        if shortage := scheduler.queues.shortage(name, _still_needed(context, gang), context.cache, context.settings):
            allowed = read_namespace(context.namespace, context.cache, context.settings).allowed_queues
            ending = "ask for less, or use another queue" if allowed is None or allowed - {name} else "or ask for less"
            return Reason(shortage, f"Wait for other jobs in the queue to end, {ending}.")
    return None


def _still_needed(context: Context, gang: GangProgress) -> Resources:
    """A gang's own bound pods are in `allocated` already."""
    return total([(1, gang.resources), *((-1, _requests(context, each)) for each in gang.bound)])


def no_such_node(context: Context) -> Reason | None:
    if not context.unplaced or context.cache.every(kinds.NODE) is None:
        return None
    for pod in (each for gang in context.unplaced for each in _samples(context, gang)):
        requests = _requests(context, pod)
        for marker in (name for scheduler in SCHEDULERS.values() for name in scheduler.marker_resources):
            requests.pop(marker, None)
        if reason := why_no_node_fits(pod, requests, context):
            return reason
    return None


def _samples(context: Context, gang: GangProgress) -> Iterator[Json]:
    """A waiting pod of each role, since webhooks add selectors and tolerations. Failing that, its template."""
    if context.tree.workload.group:  # These Pods need not be alike.
        yield from gang.unbound
        return
    unbound = {each["metadata"]["uid"] for each in gang.unbound}
    for role in gang.roles:
        pods = (context.tree.pods or {}).get(role.name) or ()
        yield from [each for each in pods if each["metadata"]["uid"] in unbound][:1] if pods else [role.pod]


def unschedulable(context: Context) -> Reason | None:
    groups = (condition(gang.group, "Unschedulable") for gang in context.unplaced if isinstance(gang.group, dict))
    pods = (condition(each, "PodScheduled") for gang in context.unplaced for each in gang.unbound)
    verdicts = [each for each in groups if each.get("status") == "True"]
    verdicts += [each for each in pods if each.get("status") == "False" and each.get("reason") != "SchedulingGated"]
    if not verdicts:
        return None
    said = verdicts[0].get("message") or verdicts[0].get("reason") or "Unschedulable"
    return Reason(f"the scheduler says: {said}", "Wait for nodes to come free, ask for less, or use a higher priority.")


def scheduler_silent(context: Context) -> Reason | None:
    for gang in context.unplaced:
        # The scheduler could do nothing until the last of these was there.
        awaited = [*gang.unbound, *([gang.group] if isinstance(gang.group, dict) else ())]
        waited = min((context.seconds_since(each["metadata"]["creationTimestamp"]) for each in awaited), default=0)
        if gang.group is not UNKNOWN and waited >= _PATIENCE:
            name = dig(gang.unbound, 0, "spec", "schedulerName") or _scheduler_name(context)
            message = f"scheduler {quoted(name)} has said nothing for {duration(waited)}"
            return Reason(message, "Have your platform team check that it is running, and that the queue is Open.")
    return None


def _scheduler_name(context: Context) -> str:
    scheduler = context.progress.scheduler
    return (
        scheduler.scheduler_name(context.settings, context.progress.queue or "") if scheduler else "default-scheduler"
    )


def starting(context: Context) -> Reason | None:
    pods = [each for gang in context.gangs if gang.placed for each in gang.bound]
    if not (pods := [each for each in pods if dig(each, "status", "phase") != "Running"]):
        return None
    told = ((each, wait) for each in pods if (wait := _waits_on(context, each)))
    pod, wait = next(told, (pods[0], f"has not been started by node {quoted(pods[0]['spec']['nodeName'])}"))
    name = pod["metadata"]["name"]
    return Reason(
        f"pod {quoted(name)} {wait}", f"Wait. If it lasts: kubectl describe pod {name} -n {context.namespace}"
    )


def _waits_on(context: Context, pod: Json) -> str | None:
    inits, containers = (dig(pod, "status", each) or () for each in ("initContainerStatuses", "containerStatuses"))
    for status in (*inits, *containers):
        waiting = dig(status, "state", "waiting") or {}
        if waiting.get("reason") not in (None, "PodInitializing", "ContainerCreating"):
            said = ": ".join(filter(None, (waiting["reason"], waiting.get("message"))))
            return f"cannot start container {quoted(status['name'])}: {said}"
    for status in inits:
        is_sidecar = dig(pod, "spec", "initContainers", status["name"], "restartPolicy") == "Always"
        if dig(status, "state", "running") is not None and not (is_sidecar and status.get("started")):
            return f"is running init container {quoted(status['name'])}"
    if event := context.last_event([pod], "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "Pulling"):
        return f"is being set up: {event.get('message')}"
    return "is being set up: ContainerCreating" if containers else None


def _requests(context: Context, pod: Json) -> Resources:
    return pod_requests(pod, defaults_in(context.cache, context.namespace), context.cache)
