import ssl

import httpx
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


def test_etcd_answers_only_a_client_with_the_key_in_the_private_folder(control_plane):
    state, url = control_plane.state, f"{control_plane.etcd_url}/version"
    trust = ssl.create_default_context(cafile=state / "etcd-ca.crt")
    for address in url, url.replace("https:", "http:"):
        with pytest.raises((httpx.TransportError, ssl.SSLError)):
            httpx.get(address, verify=trust, trust_env=False)
    trust.load_cert_chain(state / "etcd.crt", state / "etcd.key")
    assert "etcdserver" in httpx.get(url, verify=trust, trust_env=False, timeout=60).json()
    assert state.stat().st_mode & 0o077 == 0
