"""The file that made an object applies to it again, though the object no longer looks like the file."""

import pytest

from tests.cluster import Refused
from tests.manifests import bare_pod, job, jobset, role, template, tpu7x
from webhook.model import keys
from webhook.model.record import record_of
from webhook.model.tree import put

ON_EXIT = {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "In", "values": [42]}}
WORKLOADS = {
    "Job": job(),
    "JobSet": jobset(role("gpus"), role("tpus", pod=tpu7x())),
    "Pod": bare_pod(template(schedulerName="default-scheduler")),
    "split Job": job(pod=tpu7x({"cpu": "8"}, {"memory": "1Gi"}), podFailurePolicy={"rules": [ON_EXIT]}),
    "split Pod": bare_pod(tpu7x({"cpu": "8"})),
}


@pytest.mark.parametrize("how", ["--server-side=false", "--server-side=true"])
@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_the_original_file_changes_nothing(admin, ns, workload, how):
    workload = put(workload, ("metadata", "namespace"), ns)
    admin.kubectl("apply", how, "--filename=-", stdin=workload)
    first = admin.get(workload)
    admin.kubectl("label", "namespace", ns, f"{keys.MODE}-")
    admin.kubectl("apply", how, "--filename=-", stdin=put(workload, ("metadata", "labels", "owner"), "me"))
    again = admin.get(workload)
    assert again["metadata"]["labels"]["owner"] == "me"
    assert again["spec"] == first["spec"]
    assert record_of(again) == record_of(first) is not None


def test_replacing_a_jobset_keeps_its_stamps_and_takes_the_edit(admin, ns):
    first = admin.create(jobset(namespace=ns))
    admin.kubectl("replace", "--filename=-", stdin=jobset(role("workers", replicas=3), namespace=ns))
    again = admin.get(first)
    assert again["spec"] == put(first["spec"], ("replicatedJobs", 0, "replicas"), 3)
    assert record_of(again) == record_of(first)


def test_a_real_edit_to_a_split_job_is_still_the_api_servers_to_refuse(admin, ns):
    admin.apply(job(pod=tpu7x({"cpu": "8"}), namespace=ns))
    with pytest.raises(Refused, match="immutable"):
        admin.apply(job(pod=tpu7x({"cpu": "6"}), namespace=ns), force=True)


def test_a_later_label_warns_and_the_record_cannot_be_edited(admin, ns):
    stored = admin.create(job(namespace=ns))
    edit = {"labels": {keys.QUEUE: "other", keys.ADMITTED: None}, "annotations": {keys.DECISION: "{}"}}
    assert record_of(admin.patch(stored, {"metadata": edit})) == record_of(stored)
    assert ["DecidedAtCreation" in warning for warning in admin.warnings] == [True]
