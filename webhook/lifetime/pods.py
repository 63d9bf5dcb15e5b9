"""What the pods of a workload show about their own past."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from webhook.model.tree import Json, condition, dig
from webhook.state.tree import WorkloadTree
from webhook.workloads.kinds.pod import has_ended

_TIME_TO_GO = 60  # A pod that is still there this long after its deletionTimestamp is taken to be on a dead node.


def parse_time(timestamp: object) -> int | None:
    try:
        return int(datetime.fromisoformat(str(timestamp)).timestamp())
    except ValueError:
        return None


def created_at(obj: Json) -> int:
    return parse_time(dig(obj, "metadata", "creationTimestamp")) or 0


def placed_at(pod: Json) -> int | None:
    """Return when a pod got its node. The API server writes the first of these times, so no node's clock affects it."""
    scheduled = condition(pod, "PodScheduled")
    bound = parse_time(scheduled.get("lastTransitionTime")) if scheduled.get("status") == "True" else None
    return bound or parse_time(dig(pod, "status", "startTime"))


def list_pods(tree: WorkloadTree, roles: Iterable[str] | None = None) -> Iterator[Json]:
    """Yield the pods of some roles or of all, including those that have ended or are being deleted."""
    pods = tree.pods or {}
    return (pod for role in (pods if roles is None else roles) for pod in pods.get(role, ()))


def has_node(pod: Json) -> bool:
    return bool(dig(pod, "spec", "nodeName"))


def has_started(pod: Json) -> bool:
    return bool(dig(pod, "status", "phase") == "Running")


def is_unfinished(pod: Json) -> bool:
    return not (has_ended(pod) or pod["metadata"].get("deletionTimestamp"))


def is_overdue(pod: Json, now: float) -> bool:
    """Return whether a deleted pod should have gone long ago. The pod of a dead node never goes."""
    deadline = parse_time(pod["metadata"].get("deletionTimestamp"))
    return deadline is not None and not has_ended(pod) and now >= deadline + _TIME_TO_GO
