"""No field that a user writes gets a forbidden queue or class, or accelerators outside every queue."""

import json

import pytest

from tests.cluster import Refused, eventually, unique
from tests.guards.fence import deployments_pod
from tests.manifests import (
    GPU,
    GROUP_NAME,
    bare_pod,
    child_job,
    cluster_queue,
    container,
    job,
    jobset,
    local_queue,
    namespace,
    owned_by,
    pod_group,
    role,
    runtime,
    template,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import mpi_job, ray_cluster
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import annotations_of, put

POD_SPEC = ("spec", "template", "spec")


def is_in_queue(pod, queue):
    return (pod["spec"]["schedulerName"], annotations_of(pod).get(keys.QUEUE_NAME)) == ("volcano", queue)


def test_a_jobsets_job_skips_only_the_checks_that_the_jobset_passed(admin, fence):
    pod = template(priorityClassName=fence.low)
    child = child_job(admin.create(jobset(role("workers", pod=pod), namespace=fence.namespace)), "workers")
    for field, value, code in (
        ("priorityClassName", fence.high, "PriorityClassNotAllowed"),
        ("nodeName", "node-1", "NodeNameSet"),
    ):
        assert code in admin.refusal_of(put(child, (*POD_SPEC, field), value))
    for scheduler in ("default-scheduler", "other"):
        created = admin.dry_run(put(child, (*POD_SPEC, "schedulerName"), scheduler))
        assert created["spec"]["template"]["spec"]["schedulerName"] == "volcano"

    admin.patch(namespace(name=fence.namespace), {"metadata": {"annotations": {keys.ALLOWED_PRIORITY_CLASSES: "none"}}})
    assert admin.refusal_of(child) == ""


def test_a_trainjobs_jobset_skips_only_the_checks_that_the_trainjob_passed(admin, fence):
    name = admin.create(runtime(name=unique("runtime")))["metadata"]["name"]
    owner = admin.create(trainjob(name, namespace=fence.namespace))

    def child(**spec):
        return owned_by(jobset(role("node", pod=template(**spec)), namespace=fence.namespace), owner)

    assert admin.refusal_of(child()) == ""
    assert "PriorityClassNotAllowed" in admin.refusal_of(child(priorityClassName=fence.high))
    assert "OwnSchedulingNotAllowed" in admin.refusal_of(child(schedulerName="other"))
    assert "NodeNameSet" in admin.refusal_of(child(nodeName="node-1"))


@pytest.mark.parametrize("name", ["..", "a/b", "%zz", "é?#", "x" * 100_000], ids=lambda name: name[:4])
def test_an_owner_that_cannot_exist_does_not_make_the_hook_fail_open(admin, fence, name):
    owner = jobset(name=name) | {"metadata": {"name": name, "uid": "1"}}
    created = admin.dry_run(owned_by(job(namespace=fence.namespace), owner))
    assert created["spec"]["template"]["spec"]["schedulerName"] == "volcano"


def test_a_made_up_group_does_not_keep_the_default_scheduler(admin, fence):
    pod = deployments_pod(namespace=fence.namespace, annotations={GROUP_NAME: "made-up"})
    assert is_in_queue(admin.dry_run(pod), fence.queue)


@pytest.mark.parametrize(
    "pod",
    [
        *(
            template(container({name: 1}))
            for name in (GPU, "nvidia.com/mig-1g.5gb", "volcano.sh/vgpu-number", "aws.amazon.com/neuroncore")
        ),
        template(container(), initContainers=[container({GPU: 1}, name="setup")]),
        template(container(), resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
    ],
    ids=["GPU", "MIG", "vGPU", "Neuron", "init container", "claim"],
)
def test_a_controllers_pod_that_asks_for_any_accelerator_is_put_in_the_queue(admin, fence, pod):
    assert is_in_queue(admin.dry_run(deployments_pod(pod, namespace=fence.namespace)), fence.queue)


def test_a_controllers_pod_is_left_alone_without_accelerators_or_without_the_list(admin, fence, ns):
    for pod in (deployments_pod(template(container()), namespace=fence.namespace), deployments_pod(namespace=ns)):
        assert admin.dry_run(pod)["spec"]["schedulerName"] == "default-scheduler"


def test_a_controllers_pod_is_refused_only_where_it_cannot_be_put_in_an_allowed_queue(admin, fence):
    for pod in (template(schedulerName="other"), template(nodeName="node-1")):
        assert "OutsideTheQueues" in admin.refusal_of(deployments_pod(pod, namespace=fence.namespace))
    pod = deployments_pod(namespace=fence.namespace, annotations={keys.QUEUE_NAME: fence.other_queue})
    assert "QueueNotAllowed" in admin.refusal_of(pod)


def test_a_group_label_on_a_controllers_pod_gives_a_warning(admin, ns):
    admin.dry_run(deployments_pod(namespace=ns, labels={keys.GROUP: "ring"}))
    assert any(keys.GROUP in each and "MisplacedKey" in each for each in admin.warnings)


@pytest.mark.parametrize("make", [bare_pod, lambda pod, **fields: job(2, pod, **fields)], ids=["Pod", "Job"])
def test_a_node_name_is_a_warning_and_under_allowed_queues_a_refusal(admin, fence, ns, make):
    pod = template(nodeName="node-1")
    admin.dry_run(make(pod, namespace=ns))
    assert any("NodeNameSet" in each for each in admin.warnings)
    assert "NodeNameSet" in admin.refusal_of(make(pod, namespace=fence.namespace))


def test_a_volcano_job_is_checked_like_any_other_workload(admin, fence):
    allowed = admin.create(volcano_job(namespace=fence.namespace))
    task = ("spec", "tasks", 0, "template", "spec")
    for path, value, code in (
        (("spec", "schedulerName"), "default-scheduler", "OwnSchedulingNotAllowed"),
        ((*task, "schedulerName"), "default-scheduler", "OwnSchedulingNotAllowed"),
        ((*task, "priorityClassName"), fence.high, "PriorityClassNotAllowed"),
        ((*task, "nodeName"), "node-1", "NodeNameSet"),
    ):
        assert code in admin.refusal_of(put(volcano_job(name="new", namespace=fence.namespace), path, value))
        with pytest.raises(Refused, match=code):
            admin.replace(put(allowed, path, value))


def test_padding_does_not_get_an_update_through_the_hook_that_fails_open(admin, fence):
    group = admin.create(pod_group(namespace=fence.namespace))
    for padding in ([0] * 110_000, "," * 1_100_000):
        with pytest.raises(Refused, match="TooLarge"):
            admin.patch(group, {"spec": {"queue": fence.other_queue, "padding": padding}})


@pytest.mark.parametrize("key", [rb"\ud800", b"\xff"], ids=["half a surrogate pair", "not UTF-8"])
def test_managed_fields_that_are_not_valid_unicode_do_not_make_the_hook_fail_open(admin, fence, key):
    entry = {"manager": "odd", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    pod = deployments_pod(template(priorityClassName=fence.high), namespace=fence.namespace)
    pod = put(pod, ("metadata", "managedFields"), [entry | {"fieldsV1": {"f:KEY": {}}}])
    body, headers = json.dumps(pod).encode().replace(b"KEY", key), {"Content-Type": "application/json"}
    assert (
        admin.http.post(f"/api/v1/namespaces/{fence.namespace}/pods", content=body, headers=headers).status_code == 403
    )


def test_an_invalid_field_does_not_hide_a_podgroups_new_queue(admin, fence):
    group = admin.create(pod_group(namespace=fence.namespace))
    with pytest.raises(Refused, match="QueueNotAllowed"):
        admin.patch(group, {"spec": {"queue": fence.other_queue, "minMember": -1}})


@pytest.mark.parametrize("queue", ["default", "", None])
@pytest.mark.parametrize("owner", [None, volcano_job, job])
def test_an_update_cannot_move_a_podgroup_to_the_default_queue(admin, fence, owner, queue):
    group = pod_group(namespace=fence.namespace, queue=fence.queue)
    group = admin.create(owned_by(group, admin.create(owner(namespace=fence.namespace))) if owner else group)
    with pytest.raises(Refused, match="QueueNotAllowed"):
        admin.patch(group, {"spec": {"queue": queue}})


def test_a_job_with_a_group_of_its_own_does_not_open_the_default_queue_to_its_children(admin, fence):
    admin.patch(namespace(name=fence.namespace), {"metadata": {"labels": {keys.QUEUE: None}}})
    admin.create(pod_group(namespace=fence.namespace, queue=fence.queue))
    owner = admin.create(job(2, template(annotations={GROUP_NAME: "own"}), namespace=fence.namespace))
    assert admin.dry_run(owned_by(pod_group("second", fence.namespace), owner))["spec"]["queue"] == fence.queue


@pytest.mark.parametrize("given", [{}, {"schedulerName": "volcano"}], ids=["ours", "the user's"])
@pytest.mark.parametrize("scheduler", ["default-scheduler", None])
def test_an_update_cannot_hand_a_workload_back_to_the_default_scheduler(admin, fence, given, scheduler):
    created = admin.create(jobset(role("workers", pod=template(**given)), namespace=fence.namespace))
    path = ("spec", "replicatedJobs", 0, "template", *POD_SPEC, "schedulerName")
    assert admin.replace(put(created, path, scheduler))["spec"] == created["spec"]


def test_a_childs_kueue_label_does_not_lead_to_a_forbidden_mirror(admin, fence):
    admin.patch(Ref(kinds.QUEUE, fence.other_queue), {"metadata": {"labels": {keys.MIRROR: "true"}}})
    mirrored = admin.create(cluster_queue(fence.other_queue, labels={keys.MIRROR: "true"}))
    admin.create(local_queue("other", fence.other_queue, fence.namespace))
    name = admin.create(runtime(name=unique("runtime")))["metadata"]["name"]
    owner = admin.create(trainjob(name, namespace=fence.namespace))
    child = owned_by(jobset(role("node"), namespace=fence.namespace, labels={QUEUE_LABEL: "other"}), owner)
    eventually(lambda: "QueueNotAllowed" in admin.refusal_of(child))
    admin.delete(mirrored)


@pytest.mark.parametrize(
    ("make", "path"), [(ray_cluster, ("spec", "managedBy")), (mpi_job, ("spec", "runPolicy", "managedBy"))]
)
def test_a_workload_for_another_cluster_cannot_be_made_to_run_outside_the_queues(admin, fence, ns, make, path):
    def take_back(namespace):
        stored = admin.create(put(make(namespace=namespace), path, "kueue.x-k8s.io/multikueue"))
        admin.replace(put(stored, path, None))

    take_back(ns)
    with pytest.raises(Refused, match="managedBy cannot be changed"):
        take_back(fence.namespace)
