"""The webhook follows the cluster's Nodes by a watch, and works without them. These share one cluster, in order."""

import json
import sys

import pytest

from tests.cluster import eventually
from tests.gangkeeper import installed
from tests.manifests import GPU, container, job, manifest, node, template
from tests.server.lagging import LaggingProxy
from webhook.model import keys, kinds
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import run

FPGA = "example.com/fpga"


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(crds=crds.VOLCANO, api_server_flags=["--feature-gates=DRAExtendedResource=true"]) as plane:
        yield plane


@pytest.fixture(scope="module")
def proxy(plane):
    with LaggingProxy(plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def gangkeeper(plane, proxy):
    with installed(plane, api_server=proxy.url) as running:
        yield running


@pytest.fixture
def fixed(admin):
    return admin.namespace({keys.MODE: "enforce", keys.NODES: "fixed"})


def test_the_answer_follows_nodes_as_they_come_change_and_go(admin, fixed):
    two_pods = job(2, namespace=fixed)
    assert admin.refusal_of(two_pods) == ""
    first = admin.create(node("first"))
    eventually(lambda: "GangAboveNodes" in admin.refusal_of(two_pods))
    second = admin.create(node("second"))
    eventually(lambda: admin.refusal_of(two_pods) == "")
    admin.patch(second, {"spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}})
    eventually(lambda: "GangAboveNodes" in admin.refusal_of(two_pods))
    admin.delete(first)
    eventually(lambda: "NodesTainted" in admin.refusal_of(two_pods))


def test_a_device_class_is_seen_and_no_review_reads_nodes(admin, proxy, fixed):
    fpga = job(1, template(container({FPGA: "1"}), tolerations=[{"operator": "Exists"}]), namespace=fixed)
    proxy.reads.clear()
    assert "ResourceNotOnNodes" in admin.refusal_of(fpga)
    assert [path for path in proxy.reads if "/nodes" in path or "/deviceclasses" in path] == []
    admin.create(manifest(kinds.DEVICE_CLASS, "fpga", spec={"extendedResourceName": FPGA}))
    eventually(lambda: admin.refusal_of(fpga) == "")


def test_check_reads_the_nodes_of_a_cluster(plane, fixed):
    command = [sys.executable, "-m", "webhook", "check", "--cluster", f"--kubeconfig={plane.kubeconfig}", "-ojson", "-"]
    checked = run(command, json.dumps(job(1, template(gpus=16), namespace=fixed)), check=False)
    (error,) = json.loads(checked.stdout)["results"][0]["errors"]
    assert f"16 {GPU}" in error["message"]


def test_without_the_right_to_read_nodes_it_only_warns_and_a_new_replica_is_ready(gangkeeper, admin, fixed):
    too_large = job(1, template(gpus=16), namespace=fixed)
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gangkeeper"
    role = admin.request("GET", path)
    admin.request(
        "PUT", path, json=role | {"rules": [each for each in role["rules"] if "nodes" not in each["resources"]]}
    )
    gangkeeper.plane.stop_api_server()  # This ends the watch, which was allowed when it began.
    gangkeeper.plane.start_api_server()
    eventually(lambda: admin.refusal_of(too_large) == "" and "unless such nodes are added" in admin.warnings[0])

    gangkeeper.replica.stop()
    gangkeeper.replica.start()
    eventually(lambda: gangkeeper.replica.get("/readyz") is not None and admin.refusal_of(too_large) == "")
    assert admin.warnings == []
