"""CREATE, as kubectl and the API server see it."""

import pytest

from tests.cluster import Refused, eventually, unique
from tests.manifests import (
    GPU,
    GROUP_NAME,
    bare_pod,
    child_job,
    job,
    jobset,
    owned_by,
    pod_group,
    priority_class,
    queue,
    role,
    runtime,
    template,
    trainjob,
    volcano_job,
)
from tests.waiting import await_gangs, await_pods, groups_in, open_queue, settle
from webhook.model import keys
from webhook.model.record import record_of
from webhook.model.tree import annotations_of, put


def group_of(stored):
    return record_of(stored).roles["main"].group


def test_every_reason_for_a_refusal_reaches_kubectl(admin, ns):
    small = open_queue(admin, capability={GPU: "8"})
    workload = job(2, template(priorityClassName="missing"), namespace=ns, labels={keys.QUEUE: small})
    applied = admin.kubectl("apply", "--filename=-", stdin=workload, check=False)
    assert applied.returncode == 1
    assert 'spec.template.spec.priorityClassName: priority class "missing" does not exist' in applied.stderr
    assert f'2 pods need 16 nvidia.com/gpu together, but queue "{small}" can never hold more than 8' in applied.stderr
    assert admin.find(workload) is None


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_a_lenient_mode_tells_the_person_and_the_platform_team(gangkeeper, admin, mode):
    ns = admin.namespace({keys.MODE: mode})
    counted = {"code": "QueueNotFound", "severity": "error", "mode": mode}
    before = gangkeeper.metric("gangkeeper_findings_total", **counted)
    workload = job(namespace=ns, labels={keys.QUEUE: "missing"})
    applied = admin.kubectl("apply", "--filename=-", stdin=workload)
    assert f'({mode} mode; enforce would refuse this) queue "missing"' in applied.stderr
    assert record_of(admin.get(workload)) is None
    assert gangkeeper.metric("gangkeeper_findings_total", **counted) == before + 1
    assert any(line.get("namespace") == ns and counted.items() <= line.items() for line in gangkeeper.log())


def test_a_dry_run_leaves_nothing(admin, ns):
    assert group_of(admin.dry_run(job(namespace=ns)))
    settle(admin, ns)
    assert groups_in(admin, ns) == []


def test_a_jobs_pods_join_its_group_with_no_call_to_the_webhook(gangkeeper, admin, ns):
    before = gangkeeper.metric("gangkeeper_reviews_total", kind="Pod", operation="CREATE")
    stored = admin.create(job(20, namespace=ns))
    (group,) = await_gangs(admin, ns, 20)
    for pod in await_pods(admin, stored, 20):
        assert (pod["spec"]["schedulerName"], annotations_of(pod)[GROUP_NAME]) == ("volcano", group["metadata"]["name"])
    assert gangkeeper.metric("gangkeeper_reviews_total", kind="Pod", operation="CREATE") == before


def test_a_pod_that_only_claims_to_be_a_jobs_is_checked(admin):
    ns = admin.namespace({keys.MODE: "enforce"}, {keys.ALLOWED_QUEUES: "default"})
    owner = admin.create(job(namespace=ns, suspend=True))
    assert admin.create(owned_by(bare_pod(namespace=ns), owner))["spec"]["schedulerName"] == "volcano"
    with pytest.raises(Refused, match="OutsideTheQueues"):
        admin.create(owned_by(bare_pod(template(nodeName="gpu-1"), name="pinned", namespace=ns), owner))


def test_a_copy_gets_a_group_of_its_own(admin, ns):
    original = admin.create(jobset(namespace=ns))
    edits = {part: original["metadata"][part] for part in ("namespace", "labels", "annotations")}
    copy = admin.create(original | {"metadata": edits | {"name": "copy"}})
    groups = await_gangs(admin, ns, 2, 2)
    assert {group["metadata"]["name"] for group in groups} == {
        annotations_of(each["spec"]["replicatedJobs"][0]["template"]["spec"]["template"])[GROUP_NAME]
        for each in (original, copy)
    }


def test_a_forged_record_skips_no_check(admin, ns):
    edits = admin.dry_run(job(namespace=ns))["metadata"]
    forged = job(namespace=ns, labels=edits["labels"] | {keys.QUEUE: "missing"}, annotations=edits["annotations"])
    with pytest.raises(Refused, match="QueueNotFound"):
        admin.create(forged)


def test_a_record_that_is_not_one_is_replaced(admin, ns):
    stored = admin.create(job(namespace=ns, labels={keys.ADMITTED: "true"}, annotations={keys.DECISION: "{"}))
    assert await_gangs(admin, ns, 2)[0]["metadata"]["name"] == group_of(stored)


def test_each_generated_name_gets_its_own_group(admin, ns):
    workload = job() | {"metadata": {"generateName": "sweep-", "namespace": ns}}
    stored = [admin.create(workload) for _ in range(3)]
    assert {group["metadata"]["name"] for group in await_gangs(admin, ns, 2, 2, 2)} == set(map(group_of, stored))


def test_a_bare_pod_gets_the_namespaces_class_with_its_priority(admin):
    name = unique("polite")
    admin.create(priority_class(name, 7, preemptionPolicy="Never"))
    ns = admin.namespace({keys.MODE: "enforce", keys.PRIORITY_CLASS: name})
    spec = admin.create(bare_pod(namespace=ns))["spec"]
    assert (spec["priorityClassName"], spec["priority"], spec["preemptionPolicy"]) == (name, 7, "Never")


def test_a_decision_reaches_from_a_trainjob_to_its_jobs_whatever_changes_meanwhile(admin, ns):
    team, its_runtime = open_queue(admin), admin.create(runtime(name=unique("runtime")))
    top = admin.create(trainjob(its_runtime["metadata"]["name"], namespace=ns, labels={keys.QUEUE: team}, numNodes=3))
    admin.patch_status(queue(team), {"state": "Closed"})
    middle = admin.create(owned_by(jobset(role("node", 3), namespace=ns), top))
    child = admin.create(child_job(middle, "node"))
    (group,) = await_gangs(admin, ns, 3)
    assert group["spec"]["queue"] == team
    assert {annotations_of(pod)[GROUP_NAME] for pod in await_pods(admin, child, 3)} == {group["metadata"]["name"]}


@pytest.mark.parametrize("build", [volcano_job, pod_group])
def test_volcanos_own_kinds_are_checked_when_made_and_when_moved(admin, build):
    team = open_queue(admin)
    ns = admin.namespace({keys.MODE: "enforce", keys.QUEUE: team})
    with pytest.raises(Refused, match="QueueNotFound"):
        admin.create(build(namespace=ns, queue="missing"))
    stored = admin.create(build(namespace=ns, queue="default"))
    assert stored["spec"]["queue"] == team
    with pytest.raises(Refused, match="QueueNotFound"):
        admin.replace(put(stored, ("spec", "queue"), "missing"))


def test_the_group_of_a_volcano_job_comes_back_whatever_has_changed(admin, ns):
    owner = admin.create(volcano_job(namespace=ns))
    admin.kubectl("label", "namespace", ns, f"{keys.QUEUE}=missing")
    eventually(lambda: admin.refusal_of(pod_group(namespace=ns)))
    assert admin.create(owned_by(pod_group(namespace=ns, queue="default"), owner))["spec"]["queue"] == "default"
