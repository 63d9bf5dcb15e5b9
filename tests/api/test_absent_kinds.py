"""A cluster with no Volcano and no JobSet, whose MPIJob is the older version."""

import asyncio

import pytest

from tests.api.harness import serving, status_of
from tests.cluster import Cluster
from webhook.sandbox.control_plane import ControlPlane
from webhook.workloads.kinds.mpijob import INTEGRATION as MPI_JOB


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane(crds=[MPI_JOB.kind._replace(versions=("v1",))]) as plane:
        yield plane


@pytest.fixture(scope="module")
def api(control_plane, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={control_plane.kubeconfig}") as server:
        yield server


@pytest.fixture(scope="module")
def nobody(control_plane):
    with Cluster(control_plane) as cluster:
        return cluster.token("default")


def tools_for(api, token):
    async def ask():
        async with api.assistant(token) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    return asyncio.run(ask())


def test_volcanos_tools_are_left_out_unless_that_cannot_be_told(api, nobody):
    assert tools_for(api, nobody) == {
        "submit-workload",
        "inspect-workload",
        "cancel-workload",
        "list-workload-status",
        "inspect-workload-status",
        "check-manifest",
    }
    assert "submit-batch-job" in tools_for(api, "expired")


def test_an_absent_kind_is_404_whatever_the_callers_rights(api, control_plane, nobody):
    for token in (control_plane.token, nobody):
        with api.rest(token) as http:
            for path in ("/v1/queues", "/v1/jobs/default", "/v1/podgroups/default/train"):
                code, message = status_of(http.get(path))
                assert (code, "Is Volcano installed?" in message, "submit-workload" in message) == (404, True, True)
            code, message = status_of(http.post("/v1/workloads/default/jobset", json={}))
            assert (code, "Is the operator for JobSet installed" in message) == (404, True)
        assert api.tool(token, "list-cluster-jobs").content[0].text.startswith("404 NotFound: the cluster does not")
    with api.rest(nobody) as http:
        assert status_of(http.get("/v1/workloads/default/mpijob/train"))[0] == 403


def test_a_workload_is_submitted_in_its_own_version_and_found_in_any(admin):
    path, body = "/v1/workloads/default/mpijob", {"metadata": {"name": "train"}}
    code, message = status_of(admin.post(path, json=body))
    assert (code, "does it have v2beta1?" in message) == (404, True)
    assert admin.post(path, json=body | {"apiVersion": "kubeflow.org/v1"}).status_code == 201
    assert admin.get(f"{path}/train").json()["apiVersion"] == "kubeflow.org/v1"
    assert admin.delete(f"{path}/train").status_code == 200
    assert status_of(admin.get(f"{path}/train")) == (404, 'mpijobs.kubeflow.org "train" not found')
