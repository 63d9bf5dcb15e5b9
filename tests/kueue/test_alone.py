"""Kueue with no gang scheduler."""

import pytest

from tests.checks.test_table import update
from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import (
    bare_pod,
    child_job,
    cluster_queue,
    container,
    job,
    jobset,
    kueue_config,
    local_queue,
    manifest,
    namespace,
    owned_by,
    role,
    runtime,
    template,
    tpu7x,
    trainer_role,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import pytorch_job, ray_cluster
from webhook.admission.decide import decide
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


def test_under_kueue_alone_a_small_owner_is_no_way_round_the_queues():
    owner = stored(jobset(role("a", 1), labels={QUEUE_LABEL: "team"}), *KUEUE, STRICT)
    child = child_job(owner, "a")
    assert check(child, owner, *KUEUE, STRICT).errors == []
    (refusal,) = check(put(child, ("spec",), job(100)["spec"]), owner, *KUEUE, STRICT).errors
    assert (refusal.code, "ownerReferences" in refusal.fix) == ("OutsideTheQueues", True)


@pytest.mark.parametrize(
    ("pod", "errors"),
    [
        (template(), []),
        (template(container(), resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": "gpus"}]), []),
        (template(container({"cpu": 1})), ["OutsideTheQueues"]),
    ],
)
def test_under_kueue_alone_a_pod_gets_accelerators_only_through_an_owner_that_has_some(pod, errors):
    owner = stored(pytorch_job(1, pod, labels={QUEUE_LABEL: "team"}), *KUEUE, STRICT)
    decision = decide(kinds.POD, owned_by(bare_pod(), owner), cache_of(owner, *KUEUE, STRICT), SETTINGS)
    assert codes(decision.errors) == errors


def test_under_kueue_alone_a_trainjobs_jobset_follows_its_owner():
    labels = {QUEUE_LABEL: "team", keys.PARALLEL_CONTAINERS: "never"}
    state = runtime(trainer_role(tpu7x())), *KUEUE, STRICT
    owner = stored(trainjob(labels=labels, numNodes=2), *state)
    record = record_of(admitted(owned_by(jobset(role("node", 2, tpu7x())), owner), owner, *state).obj)
    assert (record.workload, record.roles["node"].split) == ("TrainJob/train", None)


def test_a_job_that_kueue_ignores_is_not_told_to_set_the_label_that_it_has():
    obj = pytorch_job(1, labels={QUEUE_LABEL: "team"})
    (refusal,) = check(obj, kueue_config("batch/job"), *KUEUE, STRICT).errors
    assert refusal.fix.startswith("Kueue ignores this job")
