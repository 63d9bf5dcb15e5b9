"""Runs `make release` against a registry on loopback, and installs from there. See docs/releasing.md."""

import json
import os
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.cluster import Cluster, eventually
from tests.manifests import job
from webhook import __version__
from webhook.model import keys, kinds
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import Process, free_port, run
from webhook.sandbox.release import install_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.volcano import open_queues

ROOT = Path(__file__).parents[2]
MANIFEST_TYPES = ", ".join(
    f"application/vnd.{name}+json"
    for name in ("oci.image.manifest.v1", "oci.image.index.v1", "docker.distribution.manifest.v2")
)


def get(address, path):
    url = f"http://{address}/v2/{path}"
    return httpx.get(url, headers={"Accept": MANIFEST_TYPES}, trust_env=False).raise_for_status()


def read_digest(address):
    return get(address, f"platform/gangkeeper/manifests/{__version__}").headers["Docker-Content-Digest"]


def make_release(address, dist, **options):
    variables = [f"REGISTRY={address}/platform", "HELM_FLAGS=--plain-http", f"DIST={dist}"]
    return subprocess.run(["make", "release", *variables], cwd=ROOT, text=True, check=False, **options)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    if not (program := shutil.which("docker-registry") or shutil.which("registry")):
        pytest.exit("Put docker-registry or registry on PATH.", returncode=pytest.ExitCode.USAGE_ERROR)
    folder, address = tmp_path_factory.mktemp("registry"), f"127.0.0.1:{free_port()}"
    storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
    (folder / "config.yml").write_text(json.dumps({"version": "0.1", "http": {"addr": address}, "storage": storage}))
    registry = Process("the registry", [program, "serve", folder / "config.yml"], folder / "log")
    try:
        registry.wait_until(lambda: "listening on" in registry.log.read_text(), "listen")
        yield address
    finally:
        registry.kill()


@pytest.fixture(scope="module")
def dist(address, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    assert make_release(address, folder).returncode == 0
    return folder


def test_the_wheel_has_the_version_and_the_chart(dist):
    with zipfile.ZipFile(dist / f"gangkeeper-{__version__}-py3-none-any.whl") as wheel:
        assert f"appVersion: {__version__}" in wheel.read("webhook/bundled/charts/gangkeeper/Chart.yaml").decode()


def test_the_image_has_the_version_and_does_not_run_as_root(address, dist):
    manifest = get(address, f"platform/gangkeeper/manifests/{read_digest(address)}").json()
    if "manifests" in manifest:
        manifest = get(address, f"platform/gangkeeper/manifests/{manifest['manifests'][0]['digest']}").json()
    config = get(address, f"platform/gangkeeper/blobs/{manifest['config']['digest']}").json()["config"]
    assert (config["Labels"]["org.opencontainers.image.version"], config["User"]) == (__version__, "65532:65532")


def test_the_chart_installs_from_the_registry_and_names_the_image_by_digest(address, dist):
    chart = (f"oci://{address}/platform/charts/gangkeeper", f"--version={__version__}", "--plain-http")
    with ControlPlane() as plane, Cluster(plane) as cluster:
        open_queues(plane)
        release = install_chart(plane, chart=chart)
        deployment = plane.read(f"/apis/apps/v1/namespaces/{release.namespace}/deployments/{release.name}")
        image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        assert image == f"{address}/platform/gangkeeper:{__version__}@{read_digest(address)}"
        builder = shlex.split(os.environ.get("BUILDER") or "docker")
        run([*builder, "pull", *shlex.split(os.environ.get("PUSH_FLAGS", "")), image])

        with Replica(release) as replica:
            wait_until_admitting(release, replica.process)
            namespace = plane.kubectl("create", "namespace", "ml", "--output=name").stdout.strip()
            plane.kubectl("label", namespace, f"{keys.MODE}=enforce")
            cluster.create(job(2, namespace="ml"))
            [group] = eventually(lambda: plane.objects(kinds.VOLCANO_GROUP))
            assert group["spec"]["minMember"] == 2


def test_a_released_version_is_never_replaced(address, dist, tmp_path):
    digest = read_digest(address)
    second = make_release(address, tmp_path, capture_output=True)
    assert second.returncode != 0
    assert f"already has version {__version__}" in second.stderr
    assert (read_digest(address), list(tmp_path.iterdir())) == (digest, [])
