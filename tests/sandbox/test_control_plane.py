import pytest

from tests.cluster import Cluster, Refused, eventually, unique
from webhook.model import kinds
from webhook.sandbox import crds


def job(namespace):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "trainer"}]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "train", "namespace": namespace},
        "spec": {"parallelism": 2, "template": {"spec": pod}},
    }


def test_every_minimal_crd_is_served(cluster):
    namespace = cluster.namespace()
    for kind in crds.ALL:
        metadata = {"name": unique("any"), "namespace": namespace}
        stored = cluster.dry_run({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "x": 1})
        assert stored["x"] == 1


def test_the_job_controller_makes_pods_and_garbage_collection_removes_them(cluster):
    namespace = cluster.namespace()
    stored = cluster.create(job(namespace))
    eventually(lambda: len(cluster.list(kinds.POD, namespace)) == 2)
    cluster.delete(stored)
    eventually(lambda: not cluster.list(kinds.POD, namespace))


def test_a_service_account_has_no_rights_until_given_some(cluster, control_plane):
    namespace = cluster.namespace()
    with Cluster(control_plane, cluster.token(namespace)) as nobody, pytest.raises(Refused, match="cannot create"):
        nobody.create(job(namespace))


def test_warnings_reach_the_client(cluster):
    cluster.dry_run(job(cluster.namespace()) | {"typo": 1})
    assert cluster.warnings == ['unknown field "typo"']
