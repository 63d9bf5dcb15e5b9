"""Size limits at CREATE, for children and on updates."""

import pytest

from tests.checks.limits import with_limits
from tests.checks.test_table import update
from tests.core import admitted, check, codes, stored
from tests.manifests import (
    GPU,
    child_job,
    container,
    group_pod,
    job,
    jobset,
    namespace,
    owned_by,
    queue,
    role,
    runtime,
    template,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import lws, pod_of, pytorch_job, ray_cluster, worker_group
from webhook.model import keys
from webhook.model.tree import put


@pytest.mark.parametrize(
    "value", ["gpu=8", f"requests.{GPU}=8", "count/pods=1", "nvidia.com/gpu", "cpu=-1", "cpu=lots", "=4"]
)
def test_an_amount_that_cannot_be_read_stops_nobody_and_leaves_the_others(value):
    limited = with_limits(queue(), resources=f"{value}, pods = 2")
    assert codes(admitted(job(2), limited).warnings) == ["InvalidLimit"]
    assert codes(check(job(3), limited).errors) == ["AboveSizeLimit"]


@pytest.mark.parametrize(
    "obj",
    [
        job(3),
        job(3, labels={keys.GANG: "never"}),
        job(3, template(schedulerName="other")),
        job(3, managedBy="example.com/other"),
        group_pod(3),
        volcano_job(3),
        jobset(role("a", 1, replicas=3)),
        jobset(role("a", 2), role("b", 1, after={"a": "Ready"})),
        ray_cluster(worker_group(replicas=1), enableInTreeAutoscaling=True),
        lws(1, replicas=3),
    ],
)
def test_nothing_is_a_way_round_the_size_limit(obj):
    assert "AboveSizeLimit" in codes(check(obj, with_limits(namespace(), resources=f"{GPU}=16")).errors)


@pytest.mark.parametrize("other", ["nvidia.com/gpumem", "nvidia.com/mlnxnics", "nvidia.com/rdma_shared_device_a"])
def test_a_share_of_a_gpu_or_a_network_card_is_not_more_accelerators(other):
    pod = template(container({GPU: 1, other: 8, "cpu": 13}))
    (refusal,) = check(job(1, pod), with_limits(namespace(), ratios="cpu=12")).errors
    assert refusal.message.endswith("allows 12 for each accelerator. Request at most 12 cpu.")


def test_a_child_keeps_its_owners_size_but_gets_no_more():
    owner, lowered = stored(jobset(role("a", 4))), with_limits(namespace(), resources=f"{GPU}=8", most="1h")
    child = child_job(owner, "a")
    assert admitted(child, owner, lowered).time_limit == 0
    forged = put(put(child, ("spec", "parallelism"), 5), ("spec", "completions"), 5)
    assert codes(check(forged, owner, lowered).errors) == ["AboveSizeLimit"]


@pytest.mark.parametrize(("pods", "errors"), [(2, []), (3, ["AboveSizeLimit"])])
def test_a_trainjobs_jobset_is_held_to_the_size_that_passed(pods, errors):
    owner = stored(trainjob(numNodes=2), runtime(), with_limits(namespace(), resources="pods=2"))
    child = owned_by(jobset(role("node", pods)), owner)
    assert codes(check(child, owner, with_limits(namespace(), resources="pods=1")).errors) == errors


@pytest.mark.parametrize(("pods", "errors"), [(4, []), (3, []), (5, ["AboveSizeLimit"])])
def test_after_a_limit_is_lowered_a_job_may_stay_or_shrink(pods, errors):
    old = stored(job(4, completions=9))
    _, decision = update(old, put(old, ("spec", "parallelism"), pods), with_limits(queue(), resources=f"{GPU}=8"))
    assert codes(decision.errors) == errors


@pytest.mark.parametrize("value", ["pods=2,pods=9", "cpu=999\npods=2\n", "," * 40 + "pods=2"])
def test_every_amount_in_a_list_applies(value):
    assert codes(check(job(3), with_limits(queue(), resources=value)).errors) == ["AboveSizeLimit"]


def test_the_end_of_a_list_that_is_too_long_is_not_dropped_in_silence():
    value = ",".join(f"example.com/r{index}=1" for index in range(33))
    assert codes(admitted(job(), with_limits(queue(), resources=value)).warnings) == ["InvalidLimit"]


@pytest.mark.parametrize(("gpus", "errors"), [(8, []), (32, ["AboveSizeLimit"])])
def test_an_admitted_job_still_gets_its_pods_after_a_limit_is_lowered(gpus, errors):
    owner, lowered = stored(pytorch_job(1)), with_limits(namespace(), resources=f"{GPU}=4")
    pod = put(pod_of(owner, "worker"), ("spec", "containers", 0, "resources", "limits", GPU), gpus)
    assert codes(check(pod, owner, lowered).errors) == errors
