"""A namespace's LimitRanges, ResourceQuotas and Pod Security level, which judge a workload's pods only later."""

import pytest

from tests.core import admitted, check, codes
from tests.manifests import (
    container,
    job,
    jobset,
    limit_range,
    namespace,
    resource_quota,
    role,
    runtime,
    template,
    tpu7x,
    trainjob,
    volcano_job,
)
from webhook.model import keys
from webhook.model.tree import put
from webhook.validation.pod_security import LEVEL_LABEL

CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "ssd", "resources": {"requests": {"storage": "1Ti"}}}
SCRATCH = template(volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}])
SHARED = jobset(volumeClaimPolicies=[{"templates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}])
BURSTING = job(pod=template(container({"cpu": 8}, {"cpu": 2})))
ELASTIC = job(8, annotations={keys.MIN_MEMBER: "2"})
CLAIMS = "PersistentVolumeClaim"


def stages(**spec):
    return jobset(role("a", replicas=3, **spec), role("b", replicas=3, after={"a": "Complete"}, **spec))


def enforcing(level):
    return namespace({LEVEL_LABEL: level})


@pytest.mark.parametrize(
    ("code", "obj", "state", "words"),
    [
        ("OutsideLimitRange", BURSTING, limit_range(maxLimitRequestRatio={"cpu": 2}), "maxLimitRequestRatio, 2,"),
        ("OutsideLimitRange", BURSTING, limit_range(type="Pod", max={"cpu": 4}), "8 cpu is above the maximum, 4,"),
        ("OutsideLimitRange", BURSTING, limit_range(type="Pod", max={"memory": "1Ti"}), "Set limits.memory"),
        ("OutsideLimitRange", job(pod=SCRATCH), limit_range(type=CLAIMS, max={"storage": "1Gi"}), "1Ti is above"),
        ("OutsideLimitRange", SHARED, limit_range(type=CLAIMS, min={"storage": "2Ti"}), "volumeClaimPolicies[0]"),
        ("OutsideLimitRange", volcano_job(), limit_range(type="Pod", min={"cpu": 1}), "spec.tasks[0]"),
        ("OutgrowsQuota", ELASTIC, resource_quota({"requests.nvidia.com/gpu": 16}), "8 pods need 64"),
        ("OutgrowsQuota", volcano_job(9, minAvailable=2), resource_quota({"pods": 4}), "it has 9 pods"),
        ("OutgrowsQuota", job(completions=9), resource_quota({"count/pods": 8}), "finished ones included"),
        ("QuotaAllowsNoPodGroup", job(), resource_quota({"count/podgroups.scheduling.volcano.sh": 0}), "allows 0"),
        ("PodSecurityViolation", job(pod=template(hostIPC=True)), enforcing("baseline"), "forbids hostIPC"),
    ],
)
def test_what_may_be_rejected_later_is_a_warning(code, obj, state, words):
    (finding,) = admitted(obj, state).warnings
    assert finding.code == code
    assert words in str(finding)


@pytest.mark.parametrize(
    ("obj", "hard", "words"),
    [
        (stages(), {"count/jobs.batch": 5}, "needs 6 count/jobs.batch"),
        (stages(ttlSecondsAfterFinished=0), {"count/jobs.batch": 2}, "needs 3 count/jobs.batch"),
        (jobset(), {"services": 0}, "needs 1 services"),
        (trainjob(), {"count/jobsets.jobset.x-k8s.io": 0}, "Have the quota raised"),
        (job(pod=SCRATCH), {"persistentvolumeclaims": 1}, "needs 2 persistentvolumeclaims"),
        (job(pod=SCRATCH), {"ssd.storageclass.storage.k8s.io/requests.storage": "1Ti"}, "needs 2Ti"),
        (SHARED, {"requests.storage": "500Gi"}, "allows 500Gi"),
    ],
)
def test_more_objects_than_a_quota_counts_are_refused(obj, hard, words):
    (finding,) = check(obj, runtime(), resource_quota(hard)).errors
    assert finding.code == "AboveResourceQuota"
    assert words in str(finding)


QUIET = {
    "exactly the ratio": (BURSTING, limit_range(maxLimitRequestRatio={"cpu": 4})),
    "exactly the Jobs": (stages(), resource_quota({"count/jobs.batch": 6})),
    "Jobs that are deleted as they finish": (
        stages(ttlSecondsAfterFinished=0),
        resource_quota({"count/jobs.batch": 3}),
    ),
    "a scope never covers Jobs": (stages(), resource_quota({"count/jobs.batch": 1}, scopes=["Terminating"])),
    "a JobSet with no Service": (jobset(network={"enableDNSHostnames": False}), resource_quota({"services": 0})),
    "finished pods do not count as pods": (job(completions=9), resource_quota({"pods": 2})),
    "a work queue takes turns": (job(8, completionMode=None), resource_quota({"pods": 2})),
    "an elastic job that fits whole": (ELASTIC, resource_quota({"pods": 8})),
    "the privileged level": (job(pod=template(hostNetwork=True)), enforcing("privileged")),
    "a level that only audits": (job(), namespace({"pod-security.kubernetes.io/audit": "restricted"})),
}


@pytest.mark.parametrize(("obj", "state"), QUIET.values(), ids=QUIET)
def test_what_the_namespace_accepts_passes_in_silence(obj, state):
    assert admitted(obj, state).warnings == []


def test_a_container_that_will_be_split_is_judged_by_its_halves():
    assert codes(admitted(job(pod=tpu7x({"cpu": 8})), limit_range(max={"cpu": 4})).warnings) == ["TpuSplit"]


def test_each_pod_security_rule_is_reported_once_for_all_containers():
    pod = put(template(), ("spec", "initContainers"), [container(name="init")])
    fields = [finding.field.rpartition(".")[2] for finding in admitted(job(pod=pod), enforcing("restricted")).warnings]
    assert fields == ["runAsNonRoot", "allowPrivilegeEscalation", "seccompProfile", "drop"]
