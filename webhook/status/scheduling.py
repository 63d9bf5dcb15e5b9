"""The causes that keep a pod from being given a node."""

from collections.abc import Iterator, Sequence
from itertools import chain

from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN
from webhook.model.finding import quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import total
from webhook.model.settings import AUTOSCALED
from webhook.model.tree import Json, condition, dig, labels_of
from webhook.policy.namespace import read_namespace
from webhook.schedulers import SCHEDULERS
from webhook.state.gang import GangState
from webhook.status.alike import once_for_like_jobs
from webhook.status.context import Context, Reason, render_age
from webhook.status.nodes import why_no_node_fits

_PATIENCE = 60  # Seconds. A scheduler that is running reports on a pod in far less time than this.
_BUILT_IN_CLASSES = 2  # Every cluster has these, and they are not for jobs.
_USUAL_LEASE = Ref(kinds.LEASE, "gangkeeper", "gangkeeper-system")


def explain_missing_group(context: Context) -> Reason | None:
    if not (gang := next((gang for gang in context.unplaced if gang.group is ABSENT), None)):
        return None
    missing = f"PodGroup {quoted(gang.gang.name)} does not exist"
    if not gang.ours:
        fix = "Create the PodGroup, or remove its name from the pods."
        return Reason(f"its pods name a group of their own, but {missing}", fix)
    event = context.last_event(context.tree.members, "PodGroupFailed", "PodGroupCreated")
    if event and event["reason"] == "PodGroupFailed":
        fix = "Correct the problem that the message describes. Gangkeeper keeps trying to create the PodGroup."
        return Reason(f"{missing}: {event.get('message')}", fix)
    if context.last_event(context.tree.members, "ReservationPaused"):
        fix = "Gangkeeper creates it again shortly. The Events of its pods say why they could not be placed."
        return Reason(f"{missing} for now, because its pods could not be placed and other jobs need the room", fix)
    fix = "Gangkeeper normally creates it within seconds. Ask your platform team to check Gangkeeper's pods."
    return Reason("; ".join(filter(None, (missing, _describe_lease(context)))), fix)


def _describe_lease(context: Context) -> str | None:
    """The Lease has the name and the namespace of the Service that the release's webhooks call."""
    services = (
        dig(configuration, "webhooks", 0, "clientConfig", "service")
        for configuration in context.cache.every(kinds.MUTATING_WEBHOOKS) or ()
        if labels_of(configuration).get("app.kubernetes.io/name") == "gangkeeper"
    )
    ref = next((Ref(kinds.LEASE, service["name"], service["namespace"]) for service in services if service), None)
    if renewed := dig(context.cache.get(ref or _USUAL_LEASE), "spec", "renewTime"):
        return f"Gangkeeper's controller last renewed its Lease {render_age(context.seconds_since(renewed))} ago"
    return "Gangkeeper's controller holds no Lease" if ref and context.cache.get(ref) is ABSENT else None


def explain_full_queue(context: Context) -> Reason | None:
    name, scheduler = context.state.queue, context.state.scheduler
    if not name or not scheduler or not scheduler.queues:
        return None
    for gang in context.unplaced:
        needed = total([(1, gang.resources), (-1, gang.holds)])  # The queue already counts the pods that have a node.
        if shortage := scheduler.queues.shortage(name, needed, context.cache, context.settings):
            allowed = read_namespace(context.namespace, context.cache, context.settings).allowed_queues
            ending = "ask for less, or use another queue" if allowed is None or allowed - {name} else "or ask for less"
            fix = f"Wait for other jobs in the queue to end, {ending}."
            if context.cache.can_list(kinds.NODE) and not context.cache.nodes().index.everyone:
                fix += " The cluster also has no nodes, so some must be added."
            return Reason(shortage, fix)
    return None


@once_for_like_jobs
def explain_missing_node(context: Context) -> Reason | None:
    if not context.unplaced or not context.cache.can_list(kinds.NODE):
        return None
    if not context.cache.nodes().index.everyone and explain_full_queue(context):
        return None  # A cluster with no nodes at all is likely to scale up from zero, once the queue has room.
    for pod in (sample for gang in context.unplaced for sample in _list_samples(context, gang)):
        requests = pod_requests(pod, defaults_in(context.cache, context.namespace), context.cache)
        for marker in (name for scheduler in SCHEDULERS.values() for name in scheduler.marker_resources):
            requests.pop(marker, None)
        if reason := why_no_node_fits(pod, requests, context):
            return reason
    return None


def _list_samples(context: Context, gang: GangState) -> Iterator[Json]:
    """Yield one waiting pod of each role, or its template if it has no pods. Webhooks can add selectors to a pod."""
    if context.tree.workload.group:  # These Pods need not be alike.
        yield from gang.unbound
        return
    unbound = {pod["metadata"]["uid"] for pod in gang.unbound}
    for role in gang.roles:
        pods = (context.tree.pods or {}).get(role.name) or ()
        yield from [pod for pod in pods if pod["metadata"]["uid"] in unbound][:1] if pods else [role.pod]


def explain_verdict(context: Context) -> Reason | None:
    if not (verdict := find_verdict(context.unplaced)):
        return None
    said = verdict.get("message") or verdict.get("reason") or "Unschedulable"
    return Reason(f"the scheduler says: {said}", advise_waiting_for_nodes(context))


def find_verdict(gangs: Sequence[GangState]) -> Json | None:
    """Return the condition in which the scheduler has turned down one of the gangs, or else one of their pods."""
    groups = (condition(gang.group, "Unschedulable") for gang in gangs if isinstance(gang.group, dict))
    pods = (condition(pod, "PodScheduled") for gang in gangs for pod in gang.unbound)
    verdicts = chain(
        (group for group in groups if group.get("status") == "True"),
        (pod for pod in pods if pod.get("status") == "False" and pod.get("reason") != "SchedulingGated"),
    )
    return next(verdicts, None)


def advise_waiting_for_nodes(context: Context) -> str:
    """A priority gets a job no room unless the scheduler preempts. Under Kueue, it has had its effect by now."""
    cache, settings, scheduler = context.cache, context.settings, context.state.scheduler
    grows = read_namespace(context.namespace, cache, settings).nodes == AUTOSCALED
    or_nodes = "the autoscaler to add nodes or for " if grows else ""
    fix = f"Wait for {or_nodes}other jobs to end, or ask for fewer or smaller pods."
    preempts = not scheduler or (scheduler.groups and scheduler.groups.preempts(cache, settings))
    if preempts and not context.local_queue and len(cache.every(kinds.PRIORITY_CLASS) or ()) > _BUILT_IN_CLASSES:
        fix += " With a higher priority class, it could preempt jobs that have a lower one."
    return fix


def explain_silence(context: Context) -> Reason | None:
    for gang in context.unplaced:
        # The scheduler could not act until the newest of these objects had been created.
        awaited = [*gang.unbound, *([gang.group] if isinstance(gang.group, dict) else ())]
        waited = min((context.seconds_since(obj["metadata"]["creationTimestamp"]) for obj in awaited), default=0)
        if gang.group is not UNKNOWN and waited >= _PATIENCE:
            name = dig(gang.unbound, 0, "spec", "schedulerName") or _name_scheduler(context)
            message = f"scheduler {quoted(name)} has said nothing for {render_age(waited)}"
            return Reason(message, "Have your platform team check that it is running, and that the queue is Open.")
    return None


def _name_scheduler(context: Context) -> str:
    scheduler = context.state.scheduler
    return scheduler.scheduler_name(context.settings, context.state.queue or "") if scheduler else "default-scheduler"
