"""With `tls.client`, only the API server can send reviews. It is set up as docs/certificates.md says."""

import json
import ssl
import time

import httpx
import pytest

from tests.cluster import Cluster
from tests.gangkeeper import metric
from tests.operations.clients import unverified
from tests.operations.workloads import group_of, job
from webhook.model import keys
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import free_port
from webhook.sandbox.release import install_chart, upgrade_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.volcano import open_queues


def write_client(file):
    """Write a certificate with the common name "gangkeeper" and its key, and return its CA."""
    authority = make_authority(time.time(), 3600)
    leaf = make_leaf(authority, ["client"], time.time(), 3600, for_clients=True)
    file.write_bytes(leaf.certificate_pem + leaf.key_pem)
    return authority.certificate_pem.decode()


def write_admission_configuration(folder, port):
    files = dict.fromkeys(("client-certificate", "client-key"), str(folder / "client.pem"))
    users = [{"name": f"gangkeeper.gangkeeper-system.svc:{port}", "user": files}]
    (folder / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "users": users}))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = {**version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(folder / "kubeconfig")}
    plugins = [{"name": f"{kind}AdmissionWebhook", "configuration": webhooks} for kind in ("Mutating", "Validating")]
    (folder / "admission.json").write_text(
        json.dumps({**version, "kind": "AdmissionConfiguration", "plugins": plugins})
    )
    return f"--admission-control-config-file={folder / 'admission.json'}"


def post(replica, certificate=None, path="/mutate"):
    context = unverified()
    if certificate:
        context.load_cert_chain(certificate)
    url = f"https://127.0.0.1:{replica.port}{path}"
    return httpx.post(url, content=b"{}", verify=context, trust_env=False, timeout=60).status_code


@pytest.mark.cluster
def test_only_the_api_server_is_answered_while_probes_and_metrics_need_nothing(tmp_path):
    ours, foreign, port = tmp_path / "client.pem", tmp_path / "foreign.pem", free_port()
    client = {"caBundle": write_client(ours), "commonName": "gangkeeper"}
    write_client(foreign)
    flags = [write_admission_configuration(tmp_path, port)]
    with ControlPlane(crds=crds.VOLCANO, api_server_flags=flags) as plane, Cluster(plane) as cluster:
        open_queues(plane)
        release = install_chart(plane, {"tls": {"client": client}}, port)
        with Replica(release) as replica:
            wait_until_admitting(release, replica.process)
            assert group_of(cluster.create(job(cluster.namespace({keys.MODE: "enforce"}))))
            assert metric(replica, "gangkeeper_reviews_total", hook="validate")
            assert replica.get("/healthz") == "ok"
            assert {post(replica, path=path) for path in ("/mutate", "/validate/enforce", "/%6dutate")} == {403}
            assert post(replica, ours) == 400
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                post(replica, foreign)
        upgrade_chart(release, {"tls": {"client": client | {"commonName": "another"}}})
        with Replica(release) as replica:
            assert post(replica, ours) == 403
