"""A stored object that cannot be read is skipped, named and counted, and hurts no other workload."""

import json

import pytest

from tests.cluster import eventually, unique
from tests.gangkeeper import log, metric
from tests.guards.fence import carrying, record
from tests.manifests import bare_pod, job, jobset, manifest, trainjob
from tests.waiting import await_gangs, settle
from webhook.cli.main import main
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of, put
from webhook.sandbox.process import free_port
from webhook.sandbox.replica import Replica

MALFORMED = "gangkeeper_malformed_objects"


@pytest.fixture
def command(admin, capsys):
    def run(*arguments):
        status = main([*map(str, arguments), f"--kubeconfig={admin.control_plane.kubeconfig}"])
        return status, "".join(capsys.readouterr())

    return run


def times_logged(replica, name):
    return sum(line["level"].lower() == "warning" and name in line["message"] for line in log(replica))


def assert_serves_a_job(admin):
    namespace = admin.namespace({keys.MODE: "enforce"})
    admin.create(job(3, namespace=namespace))
    await_gangs(admin, namespace, 3)


def test_a_record_that_is_too_deep_is_logged_once_and_counted_also_by_a_new_replica(gangkeeper, admin, command):
    namespace, before = admin.namespace(), gangkeeper.metric(MALFORMED, resource="pods")
    pod = admin.create(bare_pod(name=unique("deep"), namespace=namespace, **carrying("[" * 1010 + "]" * 1010)))
    name = pod["metadata"]["name"]
    admin.patch(pod, {"metadata": {"labels": {"touched": "again"}}})
    assert_serves_a_job(admin)
    eventually(lambda: gangkeeper.metric(MALFORMED, resource="pods") == before + 1)
    assert times_logged(gangkeeper.replica, name) == 1
    status, output = command("status", "-n", namespace)
    assert (status, name in output) == (0, True)

    with Replica(gangkeeper.release, free_port()) as second:
        assert metric(second, MALFORMED, resource="pods") == before + 1
        assert times_logged(second, name) == 1
    admin.delete(pod)
    eventually(lambda: gangkeeper.metric(MALFORMED, resource="pods") == before)


def test_managed_fields_that_are_too_deep_do_not_fail_the_list_of_pods(gangkeeper, admin, command):
    ns = admin.namespace()
    entry = {"manager": "deep", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "DEEP"}
    pod = put(bare_pod(namespace=ns, **carrying(record("Pod/solo"))), ("metadata", "managedFields"), [entry])
    body = json.dumps(pod).replace('"DEEP"', '{"f:a":' * 1100 + "{}" + "}" * 1100)
    path, headers = f"/api/v1/namespaces/{ns}/pods", {"Content-Type": "application/json"}
    created = admin.http.post(path, content=body, headers=headers)
    try:
        assert created.text.count('"f:a"') == 1100
        await_gangs(admin, ns, 1)
        status, output = command("status", "-n", ns)
        assert (status, "pod/solo" in output) == (0, True)
        with Replica(gangkeeper.release, free_port()) as second:
            assert metric(second, "gangkeeper_view_staleness_seconds", resource="pods") == 0
    finally:
        admin.http.delete(f"{path}/solo")  # The tests' own client cannot parse it.


def test_a_trainjob_on_a_runtime_with_no_template_is_refused_with_the_runtimes_name(
    gangkeeper, admin, command, tmp_path
):
    namespace, name = admin.namespace(), unique("empty")
    before = gangkeeper.metric(MALFORMED, resource=kinds.RUNTIME.resource)
    admin.create(manifest(kinds.RUNTIME, name, namespace, spec={"mlPolicy": {"numNodes": 1}}))
    submitted = put(trainjob(name, namespace=namespace), ("spec", "runtimeRef", "kind"), kinds.RUNTIME.name)
    admin.create(put(submitted, ("metadata", "name"), "earlier"))
    admin.patch(manifest(kinds.NAMESPACE, namespace), {"metadata": {"labels": {keys.MODE: "enforce"}}})

    refusal = eventually(lambda: admin.refusal_of(submitted))
    assert f'"{name}" is malformed: spec.template' in refusal
    (tmp_path / "job.json").write_text(json.dumps(submitted))
    status, output = command("check", tmp_path / "job.json", "--cluster")
    assert (status, name in output) == (1, True)
    status, output = command("status", "-n", namespace)
    assert (status, name in output) == (0, True)
    eventually(lambda: gangkeeper.metric(MALFORMED, resource=kinds.RUNTIME.resource) == before + 1)
    assert times_logged(gangkeeper.replica, name) == 1


def test_a_job_that_depends_on_a_malformed_object_is_told_its_name(admin, ns):
    queue = admin.create(manifest(kinds.QUEUE, unique("odd"), spec={"capability": {"cpu": "plenty"}}))
    name = queue["metadata"]["name"]
    admin.dry_run(job(namespace=ns, labels={keys.QUEUE: name}))
    assert any(f"Queue {name} is malformed" in each for each in admin.warnings)
    admin.delete(queue)


def test_the_group_of_a_workload_that_becomes_malformed_is_left_as_it_is(gangkeeper, admin, ns):
    name = unique("train")
    created = admin.create(jobset(name=name, namespace=ns))
    (group,) = await_gangs(admin, ns, 2)
    admin.patch_status(created, {"restarts": "many", "conditions": [{"type": "Completed", "status": "True"}]})
    eventually(lambda: times_logged(gangkeeper.replica, name) == 1)
    settle(admin, ns)
    assert admin.get(group) == group

    admin.patch_status(created, {"restarts": 0})
    await_gangs(admin, ns)


def test_the_group_of_a_workload_that_only_a_later_release_understands_is_kept(admin):
    """A record can be stored without a review where the namespace is switched off, as it can before a rollback."""
    namespace, governed = admin.namespace(), admin.namespace({keys.MODE: "enforce"})
    given = admin.dry_run(job(2, namespace=governed))
    later = json.loads(annotations_of(given)[keys.DECISION]) | {"version": 2, "fieldOfTheFuture": [1]}
    later["roles"]["main"]["changes"].append([["spec", "fieldOfTheFuture"], None, {"a": 1}])
    admin.create(job(2, namespace=namespace, **carrying(json.dumps(later))))
    (group,) = await_gangs(admin, namespace, 2)

    config_map = admin.create(manifest(kinds.CONFIG_MAP, "owner", namespace))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": config_map["metadata"]["uid"]}
    kept = []
    for name, owners in (("owned", [owner]), ("ownerless", None)):
        later = manifest(
            kinds.VOLCANO_GROUP, name, namespace, {keys.POD_GROUP: name}, {keys.WORKLOAD: f"Future/{name}"}, spec={}
        )
        kept.append(admin.create(put(later, ("metadata", "ownerReferences"), owners)))
    settle(admin, governed)
    assert [admin.get(each) for each in (group, *kept)] == [group, *kept]
