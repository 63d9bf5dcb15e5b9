"""A PodGroup exists while its gang is live, at the size of what is left. The tests play the kubelet."""

import pytest

from tests.cluster import eventually
from tests.manifests import (
    GPU,
    child_job,
    group_pod,
    job,
    jobset,
    limit_range,
    pod_group,
    resource_quota,
    role,
    template,
)
from tests.waiting import await_event, await_gangs, await_pods, groups_in, settle
from webhook.model import keys, kinds
from webhook.model.tree import dig


def uid(obj):
    return obj["metadata"]["uid"]


def owners(group):
    return [each["uid"] for each in group["metadata"].get("ownerReferences", ())]


def test_a_job_gets_a_group_that_it_owns(admin, ns):
    stored = admin.create(job(3, namespace=ns))
    (group,) = await_gangs(admin, ns, 3)
    assert group["spec"] == {
        "minMember": 3,
        "minResources": {GPU: "24"},
        "queue": "default",
    }
    assert owners(group) == [uid(stored)]
    assert group["metadata"]["name"] in await_event(admin, stored, "PodGroupCreated")


def test_it_follows_suspend_resume_and_scaling(admin, ns):
    stored = admin.create(job(namespace=ns, suspend=True))
    settle(admin, ns)
    assert groups_in(admin, ns) == []
    admin.patch(stored, {"spec": {"suspend": False}})
    (first,) = await_gangs(admin, ns, 2)
    admin.patch(stored, {"spec": {"parallelism": 5, "completions": 5}})
    (scaled,) = await_gangs(admin, ns, 5)
    assert (uid(scaled), scaled["spec"]["minResources"]) == (uid(first), {GPU: "40"})
    admin.patch(stored, {"spec": {"suspend": True}})
    await_gangs(admin, ns)


def test_it_shrinks_to_the_last_pod_lasts_through_its_retry_and_goes_on_completion(admin, ns):
    stored = admin.create(job(3, namespace=ns))
    *others, last = await_pods(admin, stored, 3)
    for pod in others:
        admin.patch_status(pod, {"phase": "Succeeded"})
    (group,) = await_gangs(admin, ns, 1)
    assert group["spec"]["minResources"] == {GPU: "8"}
    admin.patch_status(last, {"phase": "Failed"})
    (retry,) = await_pods(admin, stored, 1)
    assert list(map(uid, groups_in(admin, ns))) == [uid(group)]
    admin.patch_status(retry, {"phase": "Succeeded"})
    await_gangs(admin, ns)


def test_it_goes_when_the_job_fails(admin, ns):
    stored = admin.create(job(namespace=ns, backoffLimit=0))
    await_gangs(admin, ns, 2)
    admin.patch_status(await_pods(admin, stored, 2)[0], {"phase": "Failed"})
    await_gangs(admin, ns)


def test_it_comes_back_if_deleted_by_hand(admin, ns):
    admin.create(job(namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    admin.delete(group)
    assert uid(await_gangs(admin, ns, 2)[0]) != uid(group)


def test_drift_is_mended_and_other_writers_fields_are_kept(admin, ns):
    admin.create(job(namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    admin.patch(group, {"spec": {"minMember": 9, "minResources": {"cpu": "1"}}, "status": {"phase": "Running"}})
    (mended,) = await_gangs(admin, ns, 2)
    assert (mended["spec"], mended["status"]) == (group["spec"], {"phase": "Running"})


def test_it_follows_a_limit_range(admin, ns):
    admin.create(job(namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    admin.create(limit_range(ns, defaultRequest={"cpu": "250m"}))
    eventually(lambda: admin.get(group)["spec"]["minResources"] == {GPU: "16", "cpu": "500m"})


@pytest.mark.parametrize("cascade", ["Background", "Foreground", "Orphan", None])
@pytest.mark.parametrize("build", [job, jobset])
def test_it_goes_with_its_workload_under_every_cascade(admin, ns, build, cascade):
    stored = admin.create(build(namespace=ns))
    await_gangs(admin, ns, 2)
    admin.delete(stored, cascade)
    eventually(lambda: admin.find(stored) is None)
    await_gangs(admin, ns)


def test_a_workload_made_again_under_its_name_gets_a_new_group(admin, ns):
    old = admin.create(jobset(namespace=ns))
    await_gangs(admin, ns, 2)
    admin.delete(old)
    new = admin.create(jobset(role("workers", 3), namespace=ns))
    eventually(lambda: owners(await_gangs(admin, ns, 3)[0]) == [uid(new)])


def test_a_stage_gets_its_group_in_its_turn(admin, ns):
    stored = admin.create(
        jobset(role("data", 1), role("workers", 2, replicas=2, after={"data": "Complete"}), namespace=ns)
    )
    await_gangs(admin, ns, 1)
    admin.patch_status(stored, {"replicatedJobsStatus": [{"name": "data", "succeeded": 1}]})
    await_gangs(admin, ns, 4)
    child = admin.create(child_job(stored, "workers"))
    for pod, left in zip(await_pods(admin, child, 2), (3, 2), strict=True):
        admin.patch_status(pod, {"phase": "Succeeded"})
        await_gangs(admin, ns, left)
    admin.patch_status(stored, {"conditions": [{"type": "Failed", "status": "True"}]})
    await_gangs(admin, ns)


def test_the_pods_of_a_group_share_one_until_the_last_is_gone(admin, ns):
    first = admin.create(group_pod(2, template(gpus=1), name="first", namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    admin.patch(first, {"metadata": {"labels": {keys.GROUP: None}}})
    second = admin.create(group_pod(1, template(gpus=4), name="a-second-of-another-size", namespace=ns))
    eventually(lambda: set(owners(admin.get(group))) == {uid(first), uid(second)})
    assert await_gangs(admin, ns, 2)[0]["spec"]["minResources"] == {GPU: "5"}
    admin.delete(first)
    assert uid(await_gangs(admin, ns, 1)[0]) == uid(group)
    admin.patch_status(second, {"phase": "Succeeded"})
    await_gangs(admin, ns)


def test_a_namespace_that_is_being_deleted_is_no_error(gangkeeper, admin, ns):
    stored = admin.create(job(namespace=ns))
    admin.patch(stored, {"metadata": {"finalizers": ["example.com/slow"]}})
    (group,) = await_gangs(admin, ns, 2)
    admin.kubectl("delete", "namespace", ns, "--wait=false")
    admin.delete(group)
    eventually(lambda: "deletionTimestamp" in admin.get(stored)["metadata"])
    assert [line for line in gangkeeper.log() if line["level"] == "error" and ns in line["message"]] == []


def test_a_copy_of_one_of_our_groups_is_not_ours_to_delete(admin, ns):
    stored = admin.create(job(namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    edits = {part: group["metadata"][part] for part in ("labels", "annotations")}
    copy = pod_group("copy", ns)
    copy = admin.create(copy | {"metadata": copy["metadata"] | edits})
    admin.delete(stored)
    eventually(lambda: admin.find(group) is None)
    settle(admin, ns)
    assert admin.find(copy)


def test_a_failure_becomes_an_event_and_is_retried(gangkeeper, admin, ns):
    quota = admin.create(resource_quota({f"count/podgroups.{kinds.VOLCANO_GROUP.group}": "0"}, ns))
    eventually(lambda: dig(admin.get(quota), "status", "used"))
    stored = admin.create(job(namespace=ns))
    assert "exceeded quota" in await_event(admin, stored, "PodGroupFailed")
    assert gangkeeper.metric("gangkeeper_controller_errors_total", controller="podgroups") > 0
    admin.delete(quota)
    await_gangs(admin, ns, 2)
