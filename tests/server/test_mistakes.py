"""The checks that need watches or webhook entries of their own."""

import pytest

from tests.admission.test_references import mounting
from tests.cluster import eventually
from tests.manifests import GPU, GROUP_NAME, job, manifest, pod_group, resource_quota, template
from tests.quotas.test_claimed_devices import IN_A_QUOTA, claim_template, claiming, devices
from tests.waiting import open_queue
from tests.workloads.test_cronjob import TYPO, cron_job
from webhook.model import keys, kinds

STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

REFERENCES = {
    "claim": (manifest(kinds.VOLUME_CLAIM, "datasets", spec=STORAGE), mounting),
    "account": (manifest(kinds.SERVICE_ACCOUNT, "datasets"), lambda name: template(serviceAccountName=name)),
    "group": (pod_group("datasets"), lambda name: template(annotations={GROUP_NAME: name})),
}


def warnings_for(admin, obj):
    admin.dry_run(obj)
    return " ".join(admin.warnings)


@pytest.mark.parametrize(("obj", "naming"), REFERENCES.values(), ids=REFERENCES)
def test_a_missing_object_is_reported_until_it_is_created(admin, ns, obj, naming):
    assert "ObjectNotFound" in warnings_for(admin, job(pod=naming("datasets"), namespace=ns))
    admin.create(obj | {"metadata": obj["metadata"] | {"namespace": ns}})
    eventually(lambda: warnings_for(admin, job(pod=naming("datasets"), namespace=ns)) == "")
    assert f'Create it in namespace "{ns}".' in warnings_for(admin, job(pod=naming("datasts"), namespace=ns))


def test_claimed_devices_count_against_a_quota(admin, ns):
    admin.create(claim_template({"exactly": devices(count=8)}, namespace=ns))
    admin.create(resource_quota({IN_A_QUOTA: "16"}, ns))
    eventually(lambda: "need 24 gpu.nvidia.com devices" in admin.refusal_of(claiming(3, namespace=ns)))
    assert admin.refusal_of(claiming(2, namespace=ns)) == ""


def test_a_cronjob_is_warned_when_it_is_created_and_changed(admin, ns):
    stored = admin.create(cron_job(TYPO, ns))
    assert ["QueueNotFound" in each for each in admin.warnings] == [True]
    assert keys.DECISION not in str(stored)
    admin.patch(stored, {"spec": {"schedule": "0 3 * * *"}})
    assert ["QueueNotFound" in each for each in admin.warnings] == [True]


def test_a_cronjob_that_is_too_large_to_check_is_not_refused(admin, ns):
    pod = template()
    pod["spec"]["containers"][0]["args"] = ["x"] * 250_000
    assert "TooLarge" in admin.refusal_of(job(pod=pod, namespace=ns))
    assert admin.refusal_of(cron_job(job(pod=pod), ns)) == ""


def test_a_job_that_is_scaled_past_its_queue_is_warned(admin, ns):
    labels = {keys.QUEUE: open_queue(admin, capability={GPU: "16"}), keys.GANG: "always"}
    stored = admin.create(job(namespace=ns, labels=labels, completions=9, suspend=True))
    admin.patch(stored, {"spec": {"parallelism": 3}})
    assert ["ScaledTooFar" in each for each in admin.warnings] == [True]
