"""Recognises a split pod in which one TPU container has failed for good while the other has not ended.

Without the split, that failure would have ended the pod, and its Job would have retried. With it, the pod stays
Running for as long as the other container waits for its twin, which can be for ever.
"""

from msgspec import Struct

from webhook.gangs.requests import asked_by
from webhook.model.settings import Setting
from webhook.model.shape import CONDITIONS, QUANTITIES, fields, flag, integer, list_of, text
from webhook.model.tree import Json, condition, dig
from webhook.tpu.hardware import CHIPS

FAIL_CRASHED_TWINS = Setting(
    ("tpu", "failCrashedTwins"),
    True,
    flag,
    "Fail a split TPU7x pod when one of its two containers has crashed and the other runs on. Set to false to also "
    "withhold the right to patch pods. See docs/tpu.md.",
)

_RESTART_RULES = list_of(fields(exitCodes=fields(operator=text, values=list_of(integer))))
_CONTAINER = fields(
    "name",
    name=text,
    resources=fields(requests=QUANTITIES, limits=QUANTITIES),
    restartPolicy=text,
    restartPolicyRules=_RESTART_RULES,
)
_CONTAINER_STATUS = fields("name", name=text, state=fields(terminated=fields(exitCode=integer, finishedAt=text)))

# The fields of a pod that `crash_in` reads.
SHAPE = fields(
    "metadata",
    "spec",
    metadata=fields("name", "namespace", "uid", "resourceVersion", deletionTimestamp=text),
    spec=fields("containers", containers=list_of(_CONTAINER), restartPolicy=text, activeDeadlineSeconds=integer),
    status=fields(phase=text, conditions=CONDITIONS, containerStatuses=list_of(_CONTAINER_STATUS)),
)


class Crash(Struct, frozen=True):
    container: str
    exit_code: int
    finished_at: str  # By the node's clock. It is empty if the kubelet lost track of the container.
    survivor: str


def crash_in(pod: Json) -> Crash | None:
    """Return the crash that the pod would not recover from by itself, if there is one.

    The twins are found by their TPUs, because a pod that a Job made does not record their names.
    """
    twins = [container for container in pod["spec"]["containers"] if asked_by(container).get(CHIPS)]
    if len(twins) != 2 or _is_being_stopped(pod):
        return None
    for container, other in (twins, twins[::-1]):
        ended = _find_termination(pod, container)
        exit_code = ended.get("exitCode", 0)
        if exit_code and not _will_restart(pod, container, exit_code) and not _find_termination(pod, other):
            return Crash(container["name"], exit_code, ended.get("finishedAt", ""), other["name"])
    return None


def _find_termination(pod: Json, container: Json) -> Json:
    return dig(pod, "status", "containerStatuses", container["name"], "state", "terminated") or {}


def _is_being_stopped(pod: Json) -> bool:
    """When the kubelet stops all of a pod's containers, one of them always ends first. That is not a crash."""
    return (
        "deletionTimestamp" in pod["metadata"]
        or dig(pod, "status", "phase") in ("Succeeded", "Failed")
        or condition(pod, "AllContainersRestarting").get("status") == "True"
    )


def _will_restart(pod: Json, container: Json, exit_code: int) -> bool:
    """Follow the kubelet: the container's own rules come first, then its own policy, and then the pod's."""
    for rule in container.get("restartPolicyRules", ()):
        is_listed = exit_code in (dig(rule, "exitCodes", "values") or ())
        if is_listed == (dig(rule, "exitCodes", "operator") == "In"):
            return True  # Every action that a rule can have restarts this container.
    policy: str | None = container.get("restartPolicy") or pod["spec"].get("restartPolicy")
    return policy != "Never"
