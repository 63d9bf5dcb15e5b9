"""Kueue with no gang scheduler."""

import pytest

from tests.checks.test_table import update
from tests.core import admitted, check, codes, stored
from tests.manifests import (
    bare_pod,
    cluster_queue,
    container,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    owned_by,
    role,
    runtime,
    template,
    trainer_role,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import ray_cluster
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.quantity import render_all
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.tpu.hardware import ACCELERATOR, CHIPS

KUEUE = (manifest(kinds.FLAVOR, "gpus", namespace=None, spec={}), local_queue(), local_queue("other"), cluster_queue())
OPEN = namespace({keys.SCHEDULER: "none"})
STRICT = namespace({keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team"})
REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "uid": "1"}}
RAY_CLUSTER = put(ray_cluster(labels={QUEUE_LABEL: "team"}), ("metadata", "uid"), "1")
TPU7X = {ACCELERATOR: "tpu7x"}


@pytest.mark.parametrize(
    ("obj", "errors", "warnings"),
    [
        (job(), ["OutsideTheQueues"], ["OutsideKueue"]),
        (job(labels={QUEUE_LABEL: "team"}), [], []),
        (job(labels={QUEUE_LABEL: "other"}), ["QueueNotAllowed"], []),
        (job(pod=template(container({"cpu": 1}))), [], []),
        (volcano_job(), ["OutsideTheQueues"], ["OutsideKueue"]),
        (owned_by(bare_pod(), REPLICA_SET), ["OutsideTheQueues"], []),
        (owned_by(bare_pod(labels={QUEUE_LABEL: "team"}), REPLICA_SET), [], []),
        (owned_by(bare_pod(), RAY_CLUSTER), [], []),
        (owned_by(bare_pod(), put(RAY_CLUSTER, ("metadata", "uid"), "2")), ["OutsideTheQueues"], []),
    ],
)
def test_accelerators_go_through_a_local_queue(obj, errors, warnings):
    assert codes(check(obj, STRICT, RAY_CLUSTER, *KUEUE).errors) == errors
    assert codes(admitted(obj, OPEN, *KUEUE).warnings) == warnings


@pytest.mark.parametrize(("label", "code"), [(None, "OutsideTheQueues"), ("other", "QueueNotAllowed")])
def test_an_update_cannot_leave_the_allowed_queues(label, code):
    old = stored(job(labels={QUEUE_LABEL: "team"}, suspend=True), STRICT, *KUEUE)
    _, decision = update(old, put(old, ("metadata", "labels", QUEUE_LABEL), label), STRICT, *KUEUE)
    assert codes(decision.errors) == [code]


def test_check_shows_the_local_queue_and_the_totals():
    result = admitted(job(labels={QUEUE_LABEL: "team"}), OPEN, *KUEUE)
    assert (result.queue, result.pod_counts, render_all(result.requests)) == (
        "team",
        {"main": 2},
        {"nvidia.com/gpu": "16"},
    )


@pytest.mark.parametrize("has_kueue_admitted_it", [False, True])
@pytest.mark.parametrize(
    ("flavors", "is_split"),
    [
        ([TPU7X, {"node.kubernetes.io/instance-type": "tpu7x-standard-4t"}], True),
        ([TPU7X, {ACCELERATOR: "tpu-v6e-slice"}], False),
        ([TPU7X, {}], False),
    ],
)
def test_a_trainjobs_jobset_follows_the_split_that_was_decided(flavors, is_split, has_kueue_admitted_it):
    quotas = [{"name": f"f{index}", "resources": [{"name": CHIPS, "nominalQuota": 64}]} for index in range(2)]
    pool = put(cluster_queue(), ("spec", "resourceGroups"), [{"coveredResources": [CHIPS], "flavors": quotas}])
    kueue = [manifest(kinds.FLAVOR, f"f{i}", namespace=None, spec={"nodeLabels": one}) for i, one in enumerate(flavors)]
    pod = template(container({CHIPS: 4}, name="node"))
    state = OPEN, pool, local_queue(), *kueue, runtime(trainer_role(pod))
    submitted = trainjob(labels={QUEUE_LABEL: "team"}, numNodes=2)
    assert ("TpuSplit" in codes(admitted(submitted, *state).warnings)) is is_split
    owner = stored(submitted, *state)
    pod = put(pod, ("spec", "nodeSelector"), TPU7X if has_kueue_admitted_it else None)
    child = admitted(owned_by(jobset(role("node", 2, pod)), owner), owner, *state).obj
    assert bool(record_of(child).roles["node"].split) is is_split
