from tests.core import admitted, codes
from tests.manifests import GPU, job, jobset, manifest, namespace, role, template
from webhook.model import keys, kinds
from webhook.schedulers.coscheduling import GROUP_NAME

HERE = namespace({keys.SCHEDULER: "coscheduling"})


def test_pods_join_its_group_by_label():
    result = admitted(jobset(role("a", 1), role("b", 2), labels={keys.QUEUE: "it-has-no-queues"}), HERE)
    (group,) = result.pod_groups
    assert group["apiVersion"] == "scheduling.x-k8s.io/v1alpha1"
    assert group["spec"] == {"minMember": 3, "minResources": {GPU: "24"}, "scheduleTimeoutSeconds": 60}
    for pod in result.pods.values():
        assert pod["metadata"] == {"labels": {GROUP_NAME: group["metadata"]["name"]}}
        assert pod["spec"]["schedulerName"] == "scheduler-plugins-scheduler"


def test_a_group_of_its_own_is_kept():
    result = admitted(job(pod=template(labels={GROUP_NAME: "own"})), HERE)
    assert (result.pod_groups, result.pods["main"]["metadata"]["labels"]) == ([], {GROUP_NAME: "own"})


def test_a_gang_above_an_elastic_quota_is_only_warned():
    quota = manifest(kinds.ELASTIC_QUOTA, "quota", spec={"max": {GPU: 16}})
    assert codes(admitted(job(2), HERE, quota).warnings) == []
    assert codes(admitted(job(3), HERE, quota).warnings) == ["AboveElasticQuota"]


def test_so_is_one_above_the_sum_of_every_minimum():
    ours, theirs = (manifest(kinds.ELASTIC_QUOTA, "quota", name, spec={"min": {GPU: 8}}) for name in ("ml", "other"))
    assert codes(admitted(job(2), HERE, ours, theirs).warnings) == []
    assert codes(admitted(job(2), HERE, ours).warnings) == ["AboveElasticQuota"]
