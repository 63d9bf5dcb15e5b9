import pytest

from tests.core import admitted, cache_of, check, codes
from tests.manifests import (
    GPU,
    cluster_queue,
    cohort,
    container,
    gpu_quota,
    group_pod,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    queue,
    role,
    template,
)
from webhook.kueue import CLASS_LABEL, MIN_PARALLELISM, QUEUE_LABEL
from webhook.kueue.mirror import mirrored_quota
from webhook.model import keys, kinds
from webhook.model.tree import put

TEAM = {QUEUE_LABEL: "team"}
KUEUE = (local_queue(), cluster_queue(), *(manifest(kinds.FLAVOR, name) for name in ("gpus", "spot")))


def member(name, nominal, of="lab", flavor="gpus", **limits):
    return cluster_queue(name, gpu_quota(nominal, flavor, **limits), cohortName=of)


def needing(gpus):
    return job(gpus, template(gpus=1), labels=TEAM)


CEILINGS = {
    "no cohort": ([cluster_queue(), member("other", 99)], 16),
    "a neighbour lends": ([member("pool", 4), member("other", 8)], 12),
    "v1beta1's spelling": ([cluster_queue(cohort="lab"), member("other", 8)], 24),
    "up to the borrowing limit": ([member("pool", 4, borrowingLimit=2), member("other", 8)], 6),
    "up to its lending limit": ([member("pool", 4), member("other", 8, lendingLimit=3)], 7),
    "what it does not lend is still its own": ([member("pool", 4, lendingLimit=1), member("other", 8)], 12),
    "only in the same flavor": ([member("pool", 4), member("other", 8, flavor="spot")], 4),
    "a cohort's own quota": ([member("pool", 4), cohort("lab", resourceGroups=gpu_quota(5))], 9),
    "across a tree": ([member("pool", 4), cohort("lab", parentName="org"), member("other", 8, "org")], 12),
    "up to the cohort's borrowing limit": (
        [
            member("pool", 4),
            cohort("lab", parentName="org", resourceGroups=gpu_quota(0, borrowingLimit=1)),
            member("other", 8, "org"),
        ],
        5,
    ),
}


@pytest.mark.parametrize(("state", "ceiling"), CEILINGS.values(), ids=CEILINGS)
def test_a_job_may_need_all_that_its_queue_could_borrow_and_no_more(state, ceiling):
    assert admitted(needing(ceiling), *KUEUE, *state).warnings == []
    (error,) = check(needing(ceiling + 1), *KUEUE, *state).errors
    assert f"can never admit more than {ceiling}," in error.message
    assert mirrored_quota(state[0], cache_of(*state))["capability"] == {GPU: ceiling * 1000}


def test_a_cycle_of_cohorts_refuses_nothing():
    cycle = (member("pool", 4), cohort("lab", parentName="org"), cohort("org", parentName="lab"))
    (warning,) = admitted(needing(99), *KUEUE, *cycle).warnings
    assert "form a cycle" in warning.message


def test_roles_may_take_different_flavors_but_each_takes_one():
    (group,), (spot,) = gpu_quota(8), gpu_quota(8, "spot")
    two = cluster_queue(quota=[group | {"flavors": group["flavors"] + spot["flavors"]}])
    assert check(jobset(role("a", 1), role("b", 1), labels=TEAM), *KUEUE, two).errors == []
    assert "must fit in one flavor" in check(job(2, labels=TEAM), *KUEUE, two).errors[0].message


@pytest.mark.parametrize(
    ("workload", "state", "errors", "warnings"),
    [
        (job(labels={QUEUE_LABEL: "tean"}), [], ["LocalQueueNotFound"], []),
        (job(labels=TEAM), [local_queue(cluster_queue="gone")], ["ClusterQueueNotFound"], []),
        (job(labels=TEAM | {CLASS_LABEL: "gone"}), [], ["WorkloadPriorityClassNotFound"], []),
        (job(labels=TEAM), [cluster_queue(namespaceSelector=None)], ["NamespaceNotSelected"], []),
        (
            job(labels=TEAM),
            [cluster_queue(namespaceSelector={"matchLabels": {"a": "b"}})],
            ["NamespaceNotSelected"],
            [],
        ),
        (job(3, labels=TEAM), [namespace({keys.SCHEDULER: "none"})], ["AboveKueueQuota"], []),
        (job(3), [local_queue("default")], ["AboveKueueQuota"], []),
        (jobset(role("a"), role("b", 1, after={"a": "Complete"}), labels=TEAM), [], ["AboveKueueQuota"], []),
        (job(3, labels=TEAM, annotations={MIN_PARALLELISM: "2"}), [], [], []),
        (job(labels=TEAM), [queue(capability={GPU: 8})], ["QueueTooSmall"], []),
        (job(labels=TEAM), [cluster_queue(stopPolicy="Hold")], [], ["KueueQueueStopped"]),
        (job(pod=template(container({"cpu": 1})), labels=TEAM), [], [], ["KueueResourceNotCovered"]),
        (jobset(*(role(f"r{each}", 0) for each in range(19)), labels=TEAM), [], [], ["KueueTooManyRoles"]),
        (put(group_pod(9), ("metadata", "labels", QUEUE_LABEL), "team"), [], [], ["KueueAdmitsPodsSingly"]),
    ],
)
def test_what_kueue_would_leave_suspended_is_said_at_once(workload, state, errors, warnings):
    result = check(workload, *KUEUE, *state)
    assert (codes(result.errors), codes(result.warnings)) == (errors, warnings)


def test_the_group_reserves_nothing_where_kueue_holds_the_quota():
    assert "minResources" not in admitted(job(labels=TEAM), *KUEUE).pod_groups[0]["spec"]
    without_kueue = admitted(job(labels=TEAM))
    assert "minResources" in without_kueue.pod_groups[0]["spec"]
    assert codes(without_kueue.warnings) == ["KueueNotInstalled"]


def test_a_job_goes_to_its_cluster_queues_mirror_and_no_other():
    state = (
        *KUEUE,
        cluster_queue(labels={keys.MIRROR: "true"}),
        put(queue("pool"), ("metadata", "labels"), {keys.MIRROR: "true"}),
    )
    assert admitted(job(labels=TEAM), *state).pod_groups[0]["spec"]["queue"] == "pool"
    assert codes(check(job(labels=TEAM | {keys.QUEUE: "default"}), *state).errors) == ["NotTheMirror"]


def test_a_mirror_that_is_behind_refuses_nothing():
    behind = put(queue("pool", capability={GPU: 8}), ("metadata", "labels"), {keys.MIRROR: "true"})
    assert check(job(labels=TEAM), *KUEUE, cluster_queue(labels={keys.MIRROR: "true"}), behind).errors == []
