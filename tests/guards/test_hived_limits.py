"""Under HiveD a pod no longer asks Kubernetes for GPUs, so Gangkeeper keeps the limits that this would lift."""

import pytest

from tests.cluster import Refused, eventually
from tests.commands import run
from tests.manifests import GPU, container, hived_config, job, jobset, resource_quota, role, template
from webhook.model import keys
from webhook.model.tree import put


@pytest.fixture
def ns(admin):
    config = admin.create(hived_config(nodes=8))
    name = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "hived"})
    eventually(lambda: not admin.refusal_of(job(namespace=name)))
    yield name
    admin.delete(config)


def test_a_gang_above_a_gpu_quota_is_refused_and_doctor_says_that_the_sum_is_not_enforced(gangkeeper, admin, ns):
    admin.create(resource_quota({f"requests.{GPU}": "8"}, ns))

    eventually(lambda: "AboveResourceQuota" in admin.refusal_of(job(4, namespace=ns)))
    assert "AboveResourceQuota" in admin.refusal_of(jobset(role("workers", 4), namespace=ns))
    assert admin.refusal_of(job(1, namespace=ns)) == ""
    assert "QuotaNotEnforced" in run("doctor", gangkeeper.plane.kubeconfig, "--output=json").out


def test_a_job_can_be_scaled_down_and_back_but_not_up(admin, ns):
    stored = admin.create(job(3, namespace=ns, suspend=True))

    def scale(pods):
        admin.patch(stored, {"spec": {"parallelism": pods, "completions": pods}})

    scale(2)
    scale(3)
    with pytest.raises(Refused, match="HivedCannotGrow"):
        scale(4)


def test_a_jobset_cannot_be_scaled_up(admin, ns):
    stored = admin.create(jobset(role("workers", 2), namespace=ns))
    for field in ("parallelism", "completions"):
        stored = put(stored, ("spec", "replicatedJobs", 0, "template", "spec", field), 3)

    with pytest.raises(Refused, match="HivedCannotGrow"):
        admin.replace(stored)


def test_two_containers_that_run_together_cannot_both_ask_for_gpus(admin, ns):
    first, second = (container({GPU: "4"}, name=name) for name in ("first", "second"))

    def refusal(pod):
        return admin.refusal_of(job(pod=pod, namespace=ns))

    assert "HivedSharedGpus" in refusal(template(first, second))
    assert "HivedSharedGpus" in refusal(template(first, initContainers=[second | {"restartPolicy": "Always"}]))
    assert refusal(template(first, initContainers=[second])) == ""
