"""Recognises a gang that has pods on nodes, but cannot get the rest of its minimum started.

A pod that is merely late is no evidence: its controller may be backing off, or its image may be large. So each missing
pod needs a cause that something else has stated.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from webhook.lifetime.pods import created_at, has_node, has_started, is_overdue, list_pods, parse_time, placed_at
from webhook.model.finding import counted, quoted
from webhook.model.tree import Json, condition, dig
from webhook.state.gang import GangState
from webhook.state.tree import WorkloadTree
from webhook.state.workload import WorkloadState

# This is given some objects and then some reasons, and returns the latest such Event about any of those objects.
LastEvent = Callable[..., Json | None]

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError")
_REFUSED = ("FailedCreate", "FailedCreatePod", "JobCreationFailed")
_LONGEST_QUOTATION = 300


class Break(NamedTuple):
    gang: GangState
    problem: str  # A clause for a message, such as: 3 of 4 pods have started, and pod "a" cannot be scheduled.
    not_before: int = 0  # The pods show that this break began no earlier.
    rival: str = ""  # For a break over a quota, this names the oldest workload that holds part of it.


class _Obstacle(NamedTuple):
    pods: int
    problem: str
    since: int


def count_minimum(gang: GangState) -> int:
    """Under exclusive placement the group counts only each Job's first pod, but the job needs all of them."""
    return max(gang.needed, sum(member.pods for member in gang.gang.members) if gang.ours else 0)


def find_break(state: WorkloadState, last_event: LastEvent, now: float) -> Break | None:
    """Return the first gang that is broken. The state must have been built from a list of the pods."""
    if state.phase == "Finished" or state.tree.pods is None:
        return None
    for gang in state.gangs:
        minimum, started = count_minimum(gang), gang.counts.running
        if not (gang.live and gang.counts.placed and started < minimum > 1):
            continue
        wanted = max(sum(role.pods for role in gang.roles) - gang.counts.succeeded, minimum)
        obstacles: list[_Obstacle] = []
        for obstacle in _find_obstacles(state.tree, gang, wanted, last_event, now):
            obstacles.append(obstacle)
            if wanted - sum(known.pods for known in obstacles) < minimum:
                problem = f"{started} of the {minimum} pods that it needs have started, and {obstacles[0].problem}"
                return Break(gang, problem, min(known.since for known in obstacles))
    return None


def _find_obstacles(
    tree: WorkloadTree, gang: GangState, wanted: int, last_event: LastEvent, now: float
) -> Iterator[_Obstacle]:
    """Events come last, because each costs a call."""
    pods = sorted(gang.pods, key=created_at)
    for pod in pods:
        if problem := _explain_stuck(pod) if has_node(pod) else explain_unschedulable(pod):
            yield _Obstacle(1, f"pod {quoted(pod['metadata']['name'])} {problem}", created_at(pod))
    if (missing := wanted - len(pods)) > 0:
        yield from _explain_missing(tree, gang, missing, last_event, now)
    for pod in filter(_is_being_set_up, pods):
        event = last_event([pod], "FailedMount", "Pulling", "Pulled")
        if event and event["reason"] == "FailedMount" and "not found" in (event.get("message") or ""):
            problem = f"pod {quoted(pod['metadata']['name'])} cannot start: {_cut(event['message'])}"
            yield _Obstacle(1, problem, created_at(pod))


def explain_unschedulable(pod: Json) -> str | None:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") != "False" or scheduled.get("reason") != "Unschedulable":
        return None
    return ": ".join(filter(None, ("cannot be scheduled", _cut(scheduled.get("message")))))


def _explain_stuck(pod: Json) -> str | None:
    for status in () if has_started(pod) else _list_statuses(pod):
        waiting = dig(status, "state", "waiting") or {}
        if waiting.get("reason") in _CANNOT_PULL:
            return f"cannot pull the image {quoted(_image_of(pod, status))}"
        if waiting.get("reason") in _CANNOT_CREATE:
            return f"cannot start: {_cut(waiting.get('message')) or waiting['reason']}"
    return None


def _explain_missing(
    tree: WorkloadTree, gang: GangState, missing: int, last_event: LastEvent, now: float
) -> Iterator[_Obstacle]:
    """Some controllers replace a pod only once it has gone, and a dead node's pod never goes."""
    since = max(filter(None, map(placed_at, gang.bound)), default=0)
    pods = list_pods(tree, (role.name for role in gang.roles))
    replaced = {_slot_of(pod) for pod in gang.pods}
    overdue = [pod for pod in pods if is_overdue(pod, now) and _slot_of(pod) not in replaced][:missing]
    if overdue:
        name = quoted(overdue[0]["metadata"]["name"])
        yield _Obstacle(len(overdue), f"pod {name} is not replaced, because its node does not let it end", since)
    if missing > len(overdue) and (event := last_event(_list_creators(tree), *_REFUSED)):
        refused_at = parse_time(event.get("lastTimestamp") or event.get("eventTime")) or 0
        if refused_at > max(map(created_at, gang.pods)):  # Otherwise the API server has accepted a pod since.
            problem = f"{counted(missing, 'pod')} cannot be created: {_cut(event.get('message'))}"
            yield _Obstacle(missing - len(overdue), problem, since)


def _slot_of(pod: Json) -> tuple[str, int | None]:
    """Return what a pod has in common with its replacement."""
    return name_siblings(pod), index_of(pod)


def name_siblings(pod: Json) -> str:
    """Return a name for the pods that one template of one controller makes."""
    owner, labels = dig(pod, "metadata", "ownerReferences", 0, "uid"), pod["metadata"].get("labels") or {}
    return f"{owner}/{labels.get('training.kubeflow.org/replica-type')}"


def index_of(pod: Json) -> int | None:
    index = dig(pod, "metadata", "annotations", "batch.kubernetes.io/job-completion-index")
    index = index or dig(pod, "metadata", "labels", "training.kubeflow.org/replica-index") or ""
    return int(index) if index.isascii() and index.isdecimal() and len(index) < 10 else None


def _list_creators(tree: WorkloadTree) -> Sequence[Json]:
    """Of a JobSet's Jobs, those with the fewest pods come first, because only the first few are asked about."""
    return [tree.workload.obj, *sorted(tree.jobs, key=lambda job: dig(job, "status", "active") or 0)]


def _is_being_set_up(pod: Json) -> bool:
    reasons = {dig(status, "state", "waiting", "reason") for status in _list_statuses(pod)}
    return bool(reasons) and reasons <= {"ContainerCreating", "PodInitializing"}


def _list_statuses(pod: Json) -> list[Json]:
    return [
        entry for part in ("initContainerStatuses", "containerStatuses") for entry in dig(pod, "status", part) or ()
    ]


def _image_of(pod: Json, status: Json) -> str:
    images = (dig(pod, "spec", part, status["name"], "image") for part in ("containers", "initContainers"))
    return str(next(filter(None, images), status.get("image")))


def _cut(message: str | None) -> str:
    return (message or "").strip().removesuffix(".")[:_LONGEST_QUOTATION]
