"""What Kueue has done with a workload. Its label alone does not say, because Kueue ignores some kinds."""

from typing import NamedTuple

from msgspec.structs import replace

from webhook import kueue
from webhook.kueue.managed import is_managed
from webhook.model import kinds
from webhook.model.duration import parse_duration, render_duration
from webhook.model.finding import listed, quoted
from webhook.model.settings import Settings
from webhook.model.tree import Json, condition, dig, is_true
from webhook.policy.time_limit import KUEUE_TIME_LIMIT
from webhook.state.tree import WorkloadTree
from webhook.status.context import Context, Reason
from webhook.status.user_cache import UserCache, name_of, owners_of
from webhook.workloads.kinds.pod import KUEUE_GATE

_OUT_OF_TIME = "MaximumExecutionTimeExceeded"
_ACTIVATE = """kubectl patch workload {name} -n {namespace} --type merge -p '{{"spec":{{"active":true}}}}'"""


class KueuePlace(NamedTuple):
    local_queue: str
    cluster_queue: str  # This is empty if the LocalQueue cannot be read.
    priority: int | None  # This is None if its Kueue Workload cannot be read.
    is_in_line: bool  # Whether quota is all that it would wait for.


def find_local_queue(tree: WorkloadTree, cache: UserCache, settings: Settings) -> str:
    """Kueue decides by the kind of the object that the user applied, and not by that of its child."""
    name = tree.workload.labels.get(kueue.QUEUE_LABEL)
    return name if name and is_managed(replace(tree.workload, kind=tree.kind, obj=tree.head), cache, settings) else ""


def find_place(context: Context) -> KueuePlace | None:
    if not context.local_queue:
        return None
    ref = kueue.cluster_queue_of(context.namespace, context.local_queue, context.cache)
    admission = _find_workload(context)
    priority = given if type(given := dig(admission, "spec", "priority")) is int else None
    is_in_line = dig(admission, "spec", "active") is not False and not is_true(admission, "QuotaReserved")
    return KueuePlace(context.local_queue, ref.name if ref else "", priority, is_in_line)


def explain_time_limit(context: Context) -> Reason | None:
    admission = _find_workload(context) if context.local_queue else {}
    reasons = (str(condition(admission, name).get("reason")) for name in ("Evicted", "DeactivationTarget"))
    if dig(admission, "spec", "active") is not False or not any(_OUT_OF_TIME in reason for reason in reasons):
        return None
    seconds = parse_duration(f"{dig(admission, 'spec', 'maximumExecutionTimeSeconds')}s")
    limit = f" of {render_duration(seconds)}" if seconds else ""
    return Reason(
        f"Kueue stopped it at its time limit{limit}, and it will not start again by itself",
        # Reactivating the Workload is not enough: Kueue can deactivate it again at once, even under a higher limit.
        "To start it again with a new clock, delete its Kueue Workload. For a longer limit, first raise the seconds "
        f"in the job's label {KUEUE_TIME_LIMIT}. Then run: kubectl delete workload {admission['metadata']['name']} "
        f"-n {context.namespace}",
    )


def explain_wait(context: Context) -> Reason | None:
    if not context.local_queue:
        return None
    admission = _find_workload(context)
    if is_true(admission, "Admitted") or not (admission or awaits_kueue(context)):
        return None
    if dig(admission, "spec", "active") is False:
        lead = "its Kueue Workload is deactivated, so it will not start"
        fix = f"To put it back in its queue, run: {_ACTIVATE.format_map(admission['metadata'])}"
        return Reason(": ".join(filter(None, (lead, _find_reason(admission)))), fix)
    lead = f"Kueue has not admitted it from LocalQueue {quoted(context.local_queue)}"
    if admission:
        command = f"kubectl describe workload {admission['metadata']['name']}"
        advice = "Wait for the check." if is_true(admission, "QuotaReserved") else "Wait for quota, or ask for less."
        return Reason(": ".join(filter(None, (lead, _find_reason(admission)))), f"{advice} For details, run: {command}")
    if kinds.KUEUE_WORKLOAD in context.cache.unread:
        return Reason(lead, "Someone who may read its Kueue Workload can see why, and so can its Events.")
    return Reason(f"{lead}, and has made no Workload for it", "Have your platform team check that Kueue is running.")


def awaits_kueue(context: Context) -> bool:
    pods = (pod for gang in context.gangs for pod in gang.pods)
    return context.tree.suspended or any(dig(pod, "spec", "schedulingGates", KUEUE_GATE) for pod in pods)


def _find_workload(context: Context) -> Json:
    """Return the newest of the job's Kueue Workloads. A job that was resized has several."""
    labels, kind = context.tree.workload.labels, kinds.KUEUE_WORKLOAD
    name = labels.get(kueue.PREBUILT_LABEL) or labels.get(kueue.POD_GROUP_LABEL) or ""
    candidates = [*(context.cache.where(kind, context.namespace, name_of, name) or ())]
    for member in context.tree.members:
        candidates += context.cache.where(kind, context.namespace, owners_of, member["metadata"]["uid"]) or ()
    return max(candidates, key=lambda candidate: candidate["metadata"]["creationTimestamp"], default={})


def _find_reason(admission: Json) -> str:
    for name, status in (("Evicted", "True"), ("QuotaReserved", "False"), ("Admitted", "False")):
        if (entry := condition(admission, name)).get("status") == status and entry.get("message"):
            return str(entry["message"])
    checks = [check["name"] for check in dig(admission, "status", "admissionChecks") or () if check["state"] != "Ready"]
    return f"it waits for admission check {listed(checks, 'and')}" if checks else ""
