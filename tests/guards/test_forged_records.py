"""Only CREATE writes a record, and a record gives no power over another workload's group."""

import pytest

from tests.cluster import eventually
from tests.guards.fence import carrying, deployments_pod, record
from tests.manifests import bare_pod, child_job, container, job, jobset, template
from tests.waiting import await_gangs, await_pods, groups_in, settle
from webhook.model import keys
from webhook.model.record import is_admitted, record_of
from webhook.model.tree import annotations_of, put


def test_two_updates_do_not_give_a_pod_a_record(admin, fence):
    pod = deployments_pod(template(container()), namespace=fence.namespace)
    # The garbage collector would delete a pod whose ReplicaSet does not exist, but it skips an unknown kind.
    pod = admin.create(put(pod, ("metadata", "ownerReferences", 0, "apiVersion"), "example.com/v1"))
    forged = carrying(record("Pod/solo", fence.other_queue))
    admin.patch(pod, {"metadata": {"ownerReferences": None, "annotations": forged["annotations"]}})
    updated = admin.patch(pod, {"metadata": {"labels": forged["labels"]}})
    assert not is_admitted(updated)
    assert keys.DECISION not in annotations_of(updated)
    settle(admin, fence.namespace)
    assert groups_in(admin, fence.namespace) == []


def test_an_update_cannot_change_a_record(admin, fence):
    pod = admin.create(bare_pod(namespace=fence.namespace))
    updated = admin.patch(pod, {"metadata": carrying(record("Pod/solo", fence.other_queue))})
    assert record_of(updated) == record_of(pod)


def test_a_record_in_a_jobs_pod_template_does_not_reach_its_pods(admin, fence):
    pod = template(**carrying(record("Pods/ring", fence.other_queue)))
    (made,) = await_pods(admin, admin.create(job(1, pod, namespace=fence.namespace)), 1)
    assert not is_admitted(made)


def test_a_record_that_is_added_to_a_suspended_child_job_does_not_reach_its_pods(admin, fence):
    """No hook sees the updates of a JobSet's Job, because it has no record of its own."""
    child = child_job(admin.create(jobset(namespace=fence.namespace)), "workers")
    child = admin.create(put(child, ("spec", "suspend"), True))
    forged = carrying(record("Pods/ring", fence.other_queue))
    admin.patch(child, {"spec": {"suspend": False, "template": {"metadata": forged}}})
    assert not any(map(is_admitted, await_pods(admin, child, 2)))


@pytest.mark.parametrize("workload", ["Pod/solo", "Job/train", "Pods/train"])
def test_a_stored_forgery_cannot_change_or_delete_another_workloads_group(admin, ns, workload):
    """While a namespace is switched off, a record can be stored without a review."""
    admin.create(job(4, namespace=ns))
    (group,) = await_gangs(admin, ns, 4)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": ns}}
    admin.patch(namespace, {"metadata": {"labels": {keys.MODE: "disabled"}}})
    forgery = bare_pod(namespace=ns, **carrying(record(workload, group=group["metadata"]["name"])))
    eventually(lambda: admin.dry_run(forgery)["spec"]["schedulerName"] == "default-scheduler")
    admin.create(forgery)
    admin.patch(namespace, {"metadata": {"labels": {keys.MODE: "enforce"}}})
    eventually(lambda: is_admitted(admin.dry_run(bare_pod(name="probe", namespace=ns))))

    settle(admin, ns)
    admin.delete(forgery)
    settle(admin, ns)
    after = admin.get(group)
    assert (after["metadata"]["uid"], after["spec"]) == (group["metadata"]["uid"], group["spec"])
