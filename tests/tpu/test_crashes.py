import pytest

from tests.manifests import TPU, bare_pod, container, template
from webhook.model.tree import put
from webhook.model.watch import trim
from webhook.tpu.crashes import SHAPE, Crash, crash_in

RUNNING, WAITING = {"running": {}}, {"waiting": {"reason": "ContainerCreating"}}
FINISHED_AT = "2026-01-01T00:00:00Z"


def exited(code):
    return {"terminated": {"exitCode": code, "finishedAt": FINISHED_AT}}


def split_pod(first, second, policy="Never", **fields):
    """A pod whose twins are in these states, beside a running logger. The keywords are fields of both twins."""
    twins = [container({TPU: "2"}, name=name, **fields) for name in ("jax", "jax-2")]
    pod = bare_pod(template(twins[0], container(name="logger"), twins[1], restartPolicy=policy))
    pod["metadata"] |= {"uid": "1", "resourceVersion": "1"}
    states = {"jax": first, "jax-2": second, "logger": RUNNING}
    statuses = [{"name": name, "state": state} for name, state in states.items()]
    return pod | {"status": {"phase": "Running", "containerStatuses": statuses}}


def restart_on(operator, *codes):
    rule = {"action": "Restart", "exitCodes": {"operator": operator, "values": list(codes)}}
    return {"restartPolicy": "Never", "restartPolicyRules": [rule]}


def crash(pod):
    return crash_in(trim(pod, SHAPE))


CRASHED = split_pod(exited(1), RUNNING)


@pytest.mark.parametrize(
    "pod",
    [
        CRASHED,
        split_pod(exited(1), WAITING),
        split_pod(exited(1), RUNNING, "Always", restartPolicy="Never"),
        split_pod(exited(1), RUNNING, **restart_on("In", 42)),
        split_pod(exited(1), RUNNING, **restart_on("NotIn", 1)),
    ],
)
def test_a_twin_that_failed_and_will_not_restart_has_crashed(pod):
    assert crash(pod) == Crash("jax", 1, FINISHED_AT, survivor="jax-2")


def test_either_twin_can_be_the_one_that_crashed():
    assert crash(split_pod(RUNNING, exited(137))) == Crash("jax-2", 137, FINISHED_AT, survivor="jax")


LEFT_ALONE = {
    "both run": split_pod(RUNNING, RUNNING),
    "one has succeeded": split_pod(exited(0), RUNNING),
    "both have failed": split_pod(exited(1), exited(1)),
    "one has failed and one has succeeded": split_pod(exited(0), exited(1)),
    "the pod restarts on failure": split_pod(exited(1), RUNNING, "OnFailure"),
    "the pod always restarts": split_pod(exited(1), RUNNING, "Always"),
    "the container restarts on failure": split_pod(exited(1), RUNNING, restartPolicy="OnFailure"),
    "a rule lists the code": split_pod(exited(42), RUNNING, **restart_on("In", 42)),
    "a rule does not exclude the code": split_pod(exited(42), RUNNING, **restart_on("NotIn", 1)),
    "all are restarting": put(
        CRASHED, ("status", "conditions"), [{"type": "AllContainersRestarting", "status": "True"}]
    ),
    "the pod is being deleted": put(CRASHED, ("metadata", "deletionTimestamp"), FINISHED_AT),
    "the pod has failed": put(CRASHED, ("status", "phase"), "Failed"),
    "there is no status": put(CRASHED, ("status",), None),
    "only the logger has failed": put(
        split_pod(RUNNING, RUNNING), ("status", "containerStatuses", "logger", "state"), exited(1)
    ),
    "one container has TPUs": put(CRASHED, ("spec", "containers", "jax-2", "resources"), None),
    "three containers have TPUs": put(CRASHED, ("spec", "containers", "logger", "resources"), {"limits": {TPU: "1"}}),
}


@pytest.mark.parametrize("pod", LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_any_other_pod_is_left_alone(pod):
    assert crash(pod) is None
