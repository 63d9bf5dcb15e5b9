"""Kueue, coscheduling and HiveD. Their CRDs are here, and the tests play their controllers."""

import pytest

from tests.cluster import Refused, eventually, unique
from tests.manifests import GPU, cluster_queue, gpu_quota, hived_config, job, local_queue, manifest, template
from tests.waiting import await_gangs, await_pods, groups_in, settle
from webhook.kueue import CLASS_LABEL, QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of
from webhook.schedulers import coscheduling, hived

TEAM = {QUEUE_LABEL: "team"}


@pytest.fixture
def pool(admin, ns):
    """The ClusterQueue behind LocalQueue `team`: 16 GPUs, in a cohort of its own."""
    admin.apply(manifest(kinds.FLAVOR, "gpus"))
    created = admin.create(cluster_queue(unique("pool"), cohortName=unique("cohort")))
    admin.create(local_queue("team", created["metadata"]["name"], ns))
    return created


@pytest.mark.parametrize(
    ("pods", "labels", "code"),
    [
        (2, {QUEUE_LABEL: "tean"}, "LocalQueueNotFound"),
        (2, {QUEUE_LABEL: "orphan"}, "ClusterQueueNotFound"),
        (2, TEAM | {CLASS_LABEL: "missing"}, "WorkloadPriorityClassNotFound"),
        (3, TEAM, "AboveKueueQuota"),
    ],
)
def test_what_kueue_would_never_admit_is_refused(admin, ns, pool, pods, labels, code):
    admin.create(local_queue("orphan", "missing", ns))
    assert code in admin.refusal_of(job(pods, namespace=ns, labels=labels))


def test_a_namespace_that_is_not_selected_is_refused(admin, ns, pool):
    admin.patch(pool, {"spec": {"namespaceSelector": {"matchLabels": {"team": "other"}}}})
    eventually(lambda: "NamespaceNotSelected" in admin.refusal_of(job(namespace=ns, labels=TEAM)))


def test_a_neighbours_quota_raises_the_ceiling_at_once(admin, ns, pool):
    admin.create(cluster_queue(unique("lender"), gpu_quota(32, lendingLimit=8), cohortName=pool["spec"]["cohortName"]))
    admin.dry_run(job(3, namespace=ns, labels=TEAM))
    assert "more than 24," in admin.refusal_of(job(4, namespace=ns, labels=TEAM))


def test_the_group_appears_once_kueue_unsuspends_the_job_and_reserves_nothing(admin, ns, pool):
    stored = admin.create(job(namespace=ns, labels=TEAM, suspend=True))
    settle(admin, ns)
    assert groups_in(admin, ns) == []
    with pytest.raises(Refused, match="LocalQueueNotFound"):
        admin.patch(stored, {"metadata": {"labels": {QUEUE_LABEL: "missing"}}})
    admin.patch(stored, {"spec": {"suspend": False}})
    assert "minResources" not in await_gangs(admin, ns, 2)[0]["spec"]


def test_a_coscheduling_group_shrinks_as_its_pods_succeed(admin):
    ns = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "coscheduling"})
    pods = await_pods(admin, admin.create(job(3, namespace=ns)), 3)
    (group,) = await_gangs(admin, ns, 3, kind=kinds.COSCHEDULING_GROUP)
    assert {pod["metadata"]["labels"][coscheduling.GROUP_NAME] for pod in pods} == {group["metadata"]["name"]}
    admin.patch_status(pods[0], {"phase": "Succeeded"})
    assert await_gangs(admin, ns, 2, kind=kinds.COSCHEDULING_GROUP)[0]["spec"]["minResources"] == {GPU: "16"}
    for pod in pods[1:]:
        admin.patch_status(pod, {"phase": "Succeeded"})
    await_gangs(admin, ns, kind=kinds.COSCHEDULING_GROUP)


def test_hived_is_followed_from_its_config_map(admin):
    ns = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "hived"})
    assert "SchedulerNotInstalled" in admin.refusal_of(job(namespace=ns))
    admin.create(hived_config(nodes=2))
    assert "QueueNotFound" in admin.refusal_of(job(namespace=ns, labels={keys.QUEUE: "missing"}))
    assert "largest node" in admin.refusal_of(job(1, template(gpus=9), namespace=ns))
    assert "more than 16" in admin.refusal_of(job(3, namespace=ns))

    for _ in range(2):
        admin.kubectl("apply", "--filename=-", stdin=job(namespace=ns))
    for pod in await_pods(admin, admin.get(job(namespace=ns)), 2):
        assert hived.SPEC in annotations_of(pod)
        assert pod["spec"]["containers"][0]["resources"]["limits"] == {hived.ENABLE: "1"}
    admin.delete(hived_config())
