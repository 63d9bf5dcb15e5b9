"""However the stored objects of every kind are damaged, a valid job elsewhere still gets its answer and its group."""

import json
from contextlib import suppress
from random import Random

import pytest

from tests.cluster import Refused, ref_of, unique
from tests.gangkeeper import installed
from tests.guards.damage import damaged, state_in, with_forged_record, workloads_in
from tests.manifests import job, manifest
from tests.waiting import await_gangs
from webhook.cli.main import main
from webhook.config import watches
from webhook.model import keys, kinds
from webhook.model.kinds import kind_of
from webhook.model.tree import put
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.crds import ALL

COPIES = 6
_STATUS = {
    "phase": "Pending",
    "state": {"phase": "Running"},
    "conditions": [{"type": "Complete", "status": "False"}],
    "replicatedJobsStatus": [{"name": "a", "ready": 1}],
}


def examples_of(kind, examples, namespace):
    """A kind that has no example yet gets one with an empty spec."""
    return [each for each in examples if kind_of(each) is kind] or [manifest(kind, "empty", namespace, spec={})]


def store_damaged(admin, example, random):
    """Store as much damage as the API server accepts. For its own kinds, that can be only a forged record."""
    for obj in (*(damaged(example, random) for _ in range(3)), with_forged_record(example, random)):
        with suppress(Refused):
            stored = admin.create(obj)
            if kind_of(obj) in ALL:
                with suppress(Refused):
                    admin.patch_status(stored, damaged({"status": _STATUS} | obj, random).get("status"))
            return stored
    return None


def assert_serves_a_job(admin):
    namespace = admin.namespace({keys.MODE: "enforce"})
    admin.create(job(3, namespace=namespace))
    await_gangs(admin, namespace, 3)


@pytest.mark.cluster
def test_damaged_objects_of_every_kind_hurt_no_job_in_another_namespace(tmp_path, capsys):
    random = Random(11)
    with ControlPlane(tmp_path / "plane") as plane, installed(plane) as gangkeeper:
        admin = gangkeeper.cluster
        namespace, reviewed = admin.namespace(), admin.namespace({keys.MODE: "warn"})
        admitted = [admin.dry_run(each) for each in workloads_in(reviewed)]
        examples = [*state_in(namespace), *(_as_new(each, namespace) for each in admitted)]
        for kind in dict.fromkeys(watch.kind for watch in reversed(watches.EVERY)):  # Pods come before their quotas.
            if admin.http.get(f"/apis/{kind.api_version}").is_error and kind.group:
                continue  # This release of Kubernetes does not serve it.
            stored = []
            for copy in range(COPIES):
                example = random.choice(examples_of(kind, examples, namespace))
                example = put(example, ("metadata", "name"), unique("damaged")) if copy else example
                stored.append(store_damaged(admin, example, random))
            assert any(stored), f"the API server stored no damaged {kind.name}, so it needs an example in damage.py"
        assert_serves_a_job(admin)

        admin.patch(manifest(kinds.NAMESPACE, namespace), {"metadata": {"labels": {keys.MODE: "enforce"}}})
        dependents = [put(each, ("metadata", "name"), "new") for each in workloads_in(namespace)]
        for each in dependents:
            assert "failed calling webhook" not in admin.refusal_of(each)
        assert gangkeeper.metric("gangkeeper_reviews_total", result="error") == 0
        assert gangkeeper.metric("gangkeeper_malformed_objects") > 0

        gangkeeper.replica.stop()
        gangkeeper.replica.start()
        assert_serves_a_job(admin)
        assert "Traceback" not in gangkeeper.replica.log.read_text()

        file, kubeconfig = tmp_path / "dependents.json", f"--kubeconfig={plane.kubeconfig}"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": dependents}))
        assert main(["check", str(file), "--cluster", kubeconfig]) in (0, 1)
        assert main(["status", "-A", kubeconfig]) == 0
        assert "job/train" in capsys.readouterr().out


def _as_new(admitted, namespace):
    kept = {key: value for key, value in admitted["metadata"].items() if key in ("name", "labels", "annotations")}
    obj = {key: admitted[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": kept | {"namespace": namespace}}
    if ref_of(obj).kind is kinds.JOB:  # The API server makes a selector for each Job.
        obj = put(put(obj, ("spec", "selector"), None), ("spec", "template", "metadata", "labels"), None)
    return obj
