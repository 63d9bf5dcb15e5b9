"""The causes that hold a pod back after it has been given a node."""

from collections.abc import Iterable, Iterator

from webhook.model.finding import quoted
from webhook.model.tree import Json, dig
from webhook.status.context import Context, Reason

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_BAD_CONFIGURATION = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_LONGEST_MESSAGE = 200  # A termination message can be the last 4 KiB of a log.


def explain_crash_loop(context: Context) -> Reason | None:
    """This looks at the running gangs too, because a pod's phase stays Running while its container crashes."""
    for pod, status in _list_statuses(pod for gang in context.state.gangs for pod in gang.bound):
        restarts = status.get("restartCount") or 0
        backing_off = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
        if backing_off or (restarts > 1 and dig(status, "state", "terminated", "exitCode")):
            ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
            last = f"; its last run {_describe_end(ended)}" if ended else ""
            message = f"{_name_container(pod, status)} keeps crashing (restart count {restarts}){last}"
            return Reason(message, _read_the_log(pod, status, " --previous" * backing_off))
    return None


def find_last_failure(context: Context) -> Reason | None:
    """Describe the newest pod that failed. Under `restartPolicy: Never`, a crash loop is a series of such pods."""
    pods = (pod for role in (context.tree.pods or {}).values() for pod in role)
    failed = [pod for pod in pods if dig(pod, "status", "phase") == "Failed"]
    failed.sort(key=lambda obj: obj["metadata"]["creationTimestamp"], reverse=True)
    failed.sort(key=lambda item: "deletionTimestamp" in item["metadata"])  # Those were stopped because another failed.
    for pod, status in _list_statuses(failed):
        if (ended := dig(status, "state", "terminated")) and ended.get("exitCode"):
            return Reason(f"{_name_container(pod, status)} {_describe_end(ended)}", _read_the_log(pod, status))
    return None


def explain_failed_start(context: Context) -> Reason | None:
    """Find a container that will not start until someone corrects its image or its configuration."""
    for pod, status in _list_statuses(pod for gang in context.state.gangs for pod in gang.bound):
        if dig(pod, "status", "phase") == "Running" and not status.get("restartCount"):
            continue  # In a running pod, only a container that is being restarted can be waiting.
        reason = dig(status, "state", "waiting", "reason")
        if reason in _CANNOT_PULL:
            fix = "Check the name and tag of the image, and that the pod's imagePullSecrets allow pulling it."
        elif reason in _BAD_CONFIGURATION:
            fix = "Correct the container's command, or create the Secret or ConfigMap that the message names."
        else:
            continue
        return Reason(f"pod {quoted(pod['metadata']['name'])} {_describe_wait(status)}", fix)
    return None


def explain_start(context: Context) -> Reason | None:
    if reason := explain_failed_start(context):
        return reason
    pods = [pod for gang in context.gangs if gang.placed for pod in gang.bound]
    if not (pods := [pod for pod in pods if dig(pod, "status", "phase") != "Running"]):
        return None
    explained = ((pod, wait) for pod in pods if (wait := _find_wait(context, pod)))
    pod, wait = next(explained, (pods[0], f"has not been started by node {quoted(pods[0]['spec']['nodeName'])}"))
    name = pod["metadata"]["name"]
    fix = f"Wait for it. If it does not start, run: kubectl describe pod {name} -n {context.namespace}"
    return Reason(f"pod {quoted(name)} {wait}", fix)


def _find_wait(context: Context, pod: Json) -> str | None:
    for _, status in _list_statuses([pod]):
        if dig(status, "state", "waiting", "reason") not in (None, "PodInitializing", "ContainerCreating"):
            return _describe_wait(status)
    for status in dig(pod, "status", "initContainerStatuses") or ():
        is_sidecar = dig(pod, "spec", "initContainers", status["name"], "restartPolicy") == "Always"
        if dig(status, "state", "running") is not None and not (is_sidecar and status.get("started")):
            return f"is running init container {quoted(status['name'])}"
    if event := context.last_event([pod], "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "Pulling"):
        return f"is being set up: {event.get('message')}"
    return "is being set up: ContainerCreating" if dig(pod, "status", "containerStatuses") else None


def _list_statuses(pods: Iterable[Json]) -> Iterator[tuple[Json, Json]]:
    for pod in pods:
        for field in ("initContainerStatuses", "containerStatuses"):
            yield from ((pod, status) for status in dig(pod, "status", field) or ())


def _describe_wait(status: Json) -> str:
    waiting = status["state"]["waiting"]
    said = ": ".join(filter(None, (waiting["reason"], waiting.get("message"))))
    return f"cannot start container {quoted(status['name'])}: {said}"


def _name_container(pod: Json, status: Json) -> str:
    return f"container {quoted(status['name'])} of pod {quoted(pod['metadata']['name'])}"


def _describe_end(ended: Json) -> str:
    reason = f" ({ended['reason']})" if ended.get("reason") not in (None, "Error") else ""
    message = (ended.get("message") or "").strip()[-_LONGEST_MESSAGE:]
    return f"ended with exit code {ended.get('exitCode')}{reason}" + (f": {message}" if message else "")


def _read_the_log(pod: Json, status: Json, flags: str = "") -> str:
    killed = any(dig(status, field, "terminated", "reason") == "OOMKilled" for field in ("state", "lastState"))
    lead = "Raise the container's memory limit, or use less memory." if killed else "Correct the error in its log."
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    return f"{lead} To read the log, run: kubectl logs {name} -c {status['name']} -n {namespace}{flags}"
