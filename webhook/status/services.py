"""Accounts for the pods with accelerators that no report has counted.

They are those of services and notebooks, and those that a finished workload has left running.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from webhook.gangs.requests import asked_by, defaults_in, over_containers, pod_requests
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.quantity import total
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.policy.accelerators import is_accelerator
from webhook.state.tree import group_of, has_finished
from webhook.status.owners import find_owner
from webhook.status.report import Report
from webhook.status.user_cache import UserCache
from webhook.status.workload_tree import head_of


def find_other_pods(
    reports: Sequence[Report], namespace: str | None, settings: Settings, cache: UserCache
) -> dict[Ref, list[Json]]:
    """Return the pods by their workload or service."""
    counted = {pod["metadata"]["uid"] for report in reports for pod in report.pods}
    others = defaultdict[Ref, list[Json]](list)
    for pod in cache.every(kinds.POD, namespace) or ():
        if pod["metadata"]["uid"] in counted or has_finished(kinds.POD, pod):
            continue
        if any(is_accelerator(name, settings) for name in over_containers(pod["spec"], asked_by)):
            kind, head = head_of(kinds.POD, pod, cache)
            owner = Ref(kind, group_of(head) or head["metadata"]["name"], pod["metadata"]["namespace"])
            others[find_owner(pod) if head is pod else owner].append(pod)
    return others


def find_service(ref: Ref, cache: UserCache) -> list[Json] | None:
    """Return the pods of a service, with or without accelerators, or None if the user may not list pods."""
    if (pods := cache.every(kinds.POD, ref.namespace)) is None:
        return None
    return [pod for pod in pods if not has_finished(kinds.POD, pod) and find_owner(pod) == ref]


def choose_sample(pods: Sequence[Json]) -> Json:
    """Return the pod that speaks for a service: one that does not run if there is one, and of those the oldest."""
    return min(pods, key=lambda pod: (_runs(pod), pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]))


def report_on_service(ref: Ref, sample: Report, pods: Sequence[Json], cache: UserCache) -> Report:
    """A service runs if any of its pods does. It still has the cause of a pod that waits."""
    state = "Running" if any(map(_runs, pods)) else sample.state
    report = replace(sample, kind=ref.kind, name=ref.name, gangs=(), holds={}, scheduled=0, pods=())
    asks = total((1, pod_requests(pod, defaults_in(cache, ref.namespace), cache)) for pod in pods)
    return add_pods(replace(report, state=state, wanted=len(pods), asks=asks), pods, cache)


def add_pods(report: Report, pods: Sequence[Json], cache: UserCache) -> Report:
    """Add to a report the pods that it has not counted."""
    counted, defaults = {pod["metadata"]["uid"] for pod in report.pods}, defaults_in(cache, report.namespace)
    if not (placed := [pod for pod in pods if pod["spec"].get("nodeName") and pod["metadata"]["uid"] not in counted]):
        return report
    holds = total([(1, report.holds or {}), *((1, pod_requests(pod, defaults, cache)) for pod in placed)])
    scheduled = (report.scheduled or 0) + len(placed)
    return replace(report, holds=holds, scheduled=scheduled, wanted=max(report.wanted, scheduled))


def _runs(pod: Json) -> bool:
    return bool(dig(pod, "status", "phase") == "Running")
