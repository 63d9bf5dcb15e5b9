"""Answers come from a watched view, and are right even while it is behind. These share one cluster, in order."""

import pytest

from tests.cluster import Refused, eventually
from tests.gangkeeper import installed
from tests.manifests import (
    GPU,
    GROUP_NAME,
    child_job,
    cluster_queue,
    job,
    jobset,
    local_queue,
    manifest,
    pod_group,
    queue,
    role,
    template,
    tpu7x,
)
from tests.operator_manifests import KUBEFLOW, kubeflow_job, pod_of
from tests.server.lagging import LaggingProxy
from tests.waiting import await_event, await_gangs, open_queue
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.record import record_of
from webhook.model.tree import annotations_of
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(crds=(*crds.VOLCANO, *crds.JOB_SET)) as plane:
        yield plane


@pytest.fixture(scope="module")
def proxy(plane):
    with LaggingProxy(plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def gangkeeper(plane, proxy):
    with installed(plane, {"coscheduling": {"wakeSeconds": 1}}, api_server=proxy.url) as running:
        yield running


def test_what_is_not_installed_is_no_error(gangkeeper, admin, ns):
    admin.create(job(namespace=ns))
    await_gangs(admin, ns, 2)
    assert [line for line in gangkeeper.log() if line["level"] != "info"] == []
    assert gangkeeper.metric("gangkeeper_view_staleness_seconds") == 0


def test_a_review_makes_no_call(admin, proxy, ns):
    admin.create(manifest(kinds.SERVICE_ACCOUNT, "trainer", ns))
    admin.create(pod_group("own", ns))
    naming_others = template(serviceAccountName="trainer", annotations={GROUP_NAME: "own"})

    def calls_for_ten_reviews():
        proxy.reads.clear()
        for _ in range(10):
            admin.dry_run(job(namespace=ns))
            admin.dry_run(job(pod=naming_others, namespace=ns))
        return [path for path in proxy.reads if "/leases/" not in path and "/secrets/" not in path]

    eventually(lambda: calls_for_ten_reviews() == [])


def test_a_queue_applied_just_before_its_job_is_found(admin, proxy, ns):
    with proxy.lagging():
        name = open_queue(admin, capability={GPU: "16"})
        assert record_of(admin.create(job(namespace=ns, labels={keys.QUEUE: name}))).policy.queue == name
        assert any(path.endswith(f"/queues/{name}") for path in proxy.reads)
        with pytest.raises(Refused, match="QueueTooSmall"):
            admin.dry_run(job(3, namespace=ns, labels={keys.QUEUE: name}))


def test_a_queue_enlarged_just_before_its_job_has_room(admin, proxy, ns):
    name = open_queue(admin, capability={GPU: "8"})
    with pytest.raises(Refused, match="QueueTooSmall"):
        admin.dry_run(job(namespace=ns, labels={keys.QUEUE: name}))
    with proxy.lagging():
        admin.patch(queue(name), {"spec": {"capability": {GPU: "16"}}})
        assert record_of(admin.create(job(namespace=ns, labels={keys.QUEUE: name})))


@pytest.mark.parametrize("before", [None, "disabled", "audit"])
def test_a_namespace_labelled_just_before_its_job_is_governed(admin, proxy, before):
    ns = admin.namespace({keys.MODE: before} if before else {})
    with proxy.lagging():
        admin.kubectl("label", "namespace", ns, f"{keys.MODE}=enforce", "--overwrite")
        assert record_of(admin.create(job(namespace=ns)))


def test_a_job_made_just_after_its_jobset_follows_it(admin, proxy, ns):
    with proxy.lagging():
        child = admin.create(child_job(admin.create(jobset(role("slice", pod=tpu7x()), namespace=ns)), "slice"))
    assert record_of(child) is None
    assert len(child["spec"]["template"]["spec"]["containers"]) == 2
    await_gangs(admin, ns, 2)


def test_a_scheduler_installed_later_is_picked_up(plane, admin):
    ns = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "coscheduling"})
    with pytest.raises(Refused, match="SchedulerNotInstalled"):
        admin.create(job(namespace=ns))
    plane.install_crds(crds.COSCHEDULING)
    stored = admin.create(job(namespace=ns))
    await_gangs(admin, ns, 2, kind=kinds.COSCHEDULING_GROUP)
    admin.patch(stored, {"spec": {"suspend": True}})
    await_gangs(admin, ns, kind=kinds.COSCHEDULING_GROUP)


@pytest.mark.parametrize("form", ["PyTorchJob", "MPIJob-v1"])
def test_a_kind_of_workload_installed_later_is_picked_up(plane, admin, ns, form):
    plane.install_crds([KUBEFLOW[form][0]])
    leader = "Master" if form == "PyTorchJob" else "Launcher"
    stored = eventually(lambda: admin.create(kubeflow_job(form, {leader: 1, "Worker": 2}, namespace=ns)))
    admin.create(pod_of(stored, "worker"))
    (group,) = await_gangs(admin, ns, 3)
    assert group["metadata"]["ownerReferences"][0]["apiVersion"] == "kubeflow.org/v1"


def test_coscheduling_is_woken_while_a_gang_waits_and_only_then(plane, admin):
    plane.install_crds(crds.COSCHEDULING)
    ns = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "coscheduling"})
    for pods, name in enumerate(("a-running", "b-unseen", "c-waiting"), start=1):
        admin.create(job(pods, name=name, namespace=ns))
    running, unseen, waiting = await_gangs(admin, ns, 1, 2, 3, kind=kinds.COSCHEDULING_GROUP)
    admin.patch_status(running, {"phase": "Running", "running": 1})
    admin.patch_status(waiting, {"phase": "Scheduling"})

    def woken(group):
        return annotations_of(admin.get(group)).get(keys.WOKEN)

    first = eventually(lambda: woken(waiting))
    eventually(lambda: woken(waiting) != first)
    assert (woken(running), woken(unseen)) == (None, None)


def test_a_kueue_that_serves_only_v1beta1_is_picked_up(plane, admin, ns):
    admin.dry_run(job(3, namespace=ns, labels={QUEUE_LABEL: "team"}))
    assert "KueueNotInstalled" in admin.warnings[0]
    plane.install_crds([kind._replace(versions=("v1beta1",)) for kind in crds.KUEUE])
    for obj in (local_queue(namespace=ns), cluster_queue(cohort="lab"), cluster_queue("lender", cohort="lab")):
        admin.create(obj | {"apiVersion": "kueue.x-k8s.io/v1beta1"})
    eventually(lambda: "more than 32," in admin.refusal_of(job(5, namespace=ns, labels={QUEUE_LABEL: "team"})))


def test_a_field_that_an_older_crd_drops_is_reported(admin, ns):
    kept = {"minMember": {"type": "integer"}, "queue": {"type": "string"}}
    older = crds.minimal_crd(kinds.VOLCANO_GROUP)
    older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {
        "spec": {"type": "object", "properties": kept}
    }
    admin.patch(older, {"spec": older["spec"]})
    eventually(lambda: "minResources" not in admin.dry_run(pod_group(namespace=ns, minResources={GPU: "1"}))["spec"])
    assert '"minResources"' in await_event(admin, admin.create(job(namespace=ns)), "PodGroupFailed")


def test_a_replica_starts_and_works_though_one_kind_cannot_be_listed(gangkeeper, admin, ns):
    cluster_role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "gangkeeper"},
    }
    rules = admin.get(cluster_role)["rules"]
    rules = [rule for rule in rules if rule["apiGroups"] != ["kueue.x-k8s.io"]]
    rules = [rule | {"resources": [each for each in rule["resources"] if each != "serviceaccounts"]} for rule in rules]
    admin.patch(cluster_role, {"rules": rules})
    gangkeeper.replica.stop()
    gangkeeper.replica.start()
    admin.dry_run(job(pod=template(serviceAccountName="unseen"), namespace=ns))
    assert admin.warnings == []  # That watch is optional.
    admin.create(job(namespace=ns, labels={QUEUE_LABEL: "team"}))
    assert "Unchecked" in admin.warnings[0]
    await_gangs(admin, ns, 2)
    assert gangkeeper.metric("gangkeeper_view_staleness_seconds", resource="localqueues.kueue.x-k8s.io") > 0
