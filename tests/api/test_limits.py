"""The API stays within the memory that the chart allows it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import yaml

from tests.api.harness import serving, status_of
from tests.cluster import Cluster
from tests.manifests import job, volcano_job
from tests.operations.clients import STRANGER, dial, is_waiting, peak_memory, stall
from webhook.sandbox.bundled import CHART
from webhook.sandbox.control_plane import ControlPlane

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")

MIB = 2**20
JOBS = 200  # Each has a note of 200 KB, so together they are larger than one request may read.


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """Its own cluster, so that no other test has to list these large objects."""
    with ControlPlane(tmp_path_factory.mktemp("limits")) as plane:
        yield plane


@pytest.fixture(scope="module")
def api(control_plane, tmp_path_factory):
    limit = yaml.safe_load((CHART / "values.yaml").read_text())["api"]["resources"]["limits"]["memory"]
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={control_plane.kubeconfig}") as server:
        yield server
        assert peak_memory(server.process.pid) < int(limit.removesuffix("Mi")) * MIB


@pytest.fixture(scope="module")
def crowded(control_plane):
    with Cluster(control_plane) as cluster:
        namespace = cluster.namespace()
        for number in range(JOBS):
            manifest = volcano_job(namespace=namespace)
            manifest["metadata"] |= {"name": f"large-{number}", "annotations": {"note": "x" * 200_000}}
            cluster.create(manifest)
        cluster.create(job(namespace=namespace, suspend=True))
        return namespace


def test_stalled_uploads_with_a_wrong_token_delay_nobody(api, admin):
    def upload():
        return stack.enter_context(stall(port, "/v1/queues", 3 * MIB, source=STRANGER))

    port = urlsplit(api.rest_url).port
    with ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(dial(port, source=STRANGER))
        uploads = [upload() for _ in range(200)]
        for _ in range(50):  # A server that lags reads a backlog in any order, so these wait for it to keep up.
            assert admin.get("/healthz").status_code == 200
            uploads.append(upload())
        assert admin.post("/v1/queues", content=b'{"metadata": {"name": "new"}}'.ljust(3 * MIB)).status_code == 201
        assert is_waiting(uploads[-1])
        assert uploads[-25].recv(12) == b"HTTP/1.1 429"


def test_a_body_that_would_swell_when_parsed_is_413(admin):
    code, message = status_of(admin.post("/v1/queues", json={"spec": [{}] * 500_000}))
    assert (code, "200,000 values" in message) == (413, True)


def test_large_lists_come_in_shorter_pages_that_leave_nothing_out(api, control_plane, crowded):
    def list_names(_):
        names, query = [], {}
        with api.rest(control_plane.token) as http:
            while True:
                page = http.get(f"/v1/jobs/{crowded}", params=query).json()
                assert len(page["items"]) < JOBS
                names += [item["metadata"]["name"] for item in page["items"]]
                if not page["metadata"].get("continue"):
                    return sorted(names)
                query = {"continue": page["metadata"]["continue"], "limit": 100}

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(list_names, range(3))) == [sorted(f"large-{number}" for number in range(JOBS))] * 3


def test_one_workload_has_a_status_in_a_namespace_that_is_too_large_to_read(admin, crowded):
    assert status_of(admin.get(f"/v1/status/{crowded}"))[0] == 413
    assert admin.get(f"/v1/status/{crowded}/job/train").json()["workloads"][0]["cause"] == "Suspended"
    assert admin.get(f"/v1/status/{crowded}/vcjob/large-7").json()["workloads"][0]["name"] == "large-7"
    assert status_of(admin.get(f"/v1/status/{crowded}/vcjob/missing"))[0] == 404
