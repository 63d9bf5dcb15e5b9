"""A gang that does not start gives up its room. The tests play the scheduler, by writing each group's phase."""

import pytest

from tests.cluster import eventually, unique
from tests.gangkeeper import installed
from tests.manifests import GPU, job, jobset, manifest, priority_class, role, template
from tests.waiting import await_event, await_gangs
from webhook.model import keys, kinds
from webhook.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="module")
def gangkeeper(tmp_path_factory):
    values = {"podGroups": {"holdSeconds": 1}}
    with ControlPlane(tmp_path_factory.mktemp("stuck")) as plane, installed(plane, values) as running:
        yield running


def group_in_phase(admin, namespace, phase, kind=kinds.VOLCANO_GROUP):
    (group,) = await_gangs(admin, namespace, 2, kind=kind)
    return admin.patch_status(group, {"phase": phase})


def await_reservation(admin, group, gpus):
    eventually(lambda: admin.get(group)["spec"].get("minResources") == (gpus and {GPU: gpus}))


def staged(namespace, **pod_fields):
    pod = template(**pod_fields)
    return jobset(role("workers", 2, pod), role("launcher", 1, pod, after={"workers": "Ready"}), namespace=namespace)


@pytest.mark.parametrize(
    ("scheduler", "kind", "phase"),
    [("volcano", kinds.VOLCANO_GROUP, "Inqueue"), ("coscheduling", kinds.COSCHEDULING_GROUP, "Scheduling")],
)
def test_a_gang_has_no_reservation_while_it_is_stuck_at_first_or_after_a_restart(admin, scheduler, kind, phase):
    namespace = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: scheduler})
    workload = admin.create(job(2, namespace=namespace))
    group = group_in_phase(admin, namespace, phase, kind)

    await_reservation(admin, group, None)

    assert admin.get(group)["spec"]["minMember"] == 2
    assert group["metadata"]["name"] in await_event(admin, workload, "ReservationReleased")
    admin.patch_status(group, {"phase": "Running"})
    await_reservation(admin, group, "16")
    admin.patch_status(group, {"phase": "Pending"})
    await_reservation(admin, group, None)


def test_a_staged_gang_that_is_stuck_gets_a_new_group_with_its_whole_reservation(admin, ns):
    workload = admin.create(staged(ns))
    old = group_in_phase(admin, ns, "Inqueue")

    assert "tries again" in await_event(admin, workload, "ReservationPaused")

    eventually(lambda: admin.get(old)["metadata"]["uid"] != old["metadata"]["uid"])
    assert admin.get(old)["spec"]["minResources"] == {GPU: "24"}


def test_a_staged_gang_goes_ahead_of_a_running_one_only_if_volcano_preempts(admin, ns):
    def configure(actions):
        data = {"volcano-scheduler.conf": f"actions: {actions}\ntiers: []"}
        admin.apply(manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data))

    admin.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "volcano-system"}})
    configure("enqueue, allocate")
    running, unseen, clock = (admin.namespace({keys.MODE: "enforce"}) for _ in range(3))
    admin.create(job(2, namespace=unseen))
    admin.create(job(2, namespace=running))
    urgent = admin.create(priority_class(unique("urgent")))["metadata"]["name"]
    admin.create(staged(ns, priorityClassName=urgent))
    untouched = [
        *await_gangs(admin, unseen, 2),
        group_in_phase(admin, running, "Running"),
        waiting := group_in_phase(admin, ns, "Pending"),
    ]

    admin.create(job(2, namespace=clock))  # Once this job has waited long enough, so have all the others.
    await_reservation(admin, group_in_phase(admin, clock, "Pending"), None)
    assert [admin.get(group)["metadata"]["resourceVersion"] for group in untouched] == [
        group["metadata"]["resourceVersion"] for group in untouched
    ]

    configure("enqueue, allocate, preempt")
    await_reservation(admin, waiting, None)
    admin.patch_status(waiting, {"phase": "Running"})
    await_reservation(admin, waiting, "24")
