"""What `make release` does without building an image. `make test-release` runs a whole release."""

import os
import sys
import threading
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from release import publish
from release.chart import copy_with_image
from release.settings import ReleaseError, read_settings
from tests.chart.helm import every
from webhook import __version__
from webhook.sandbox.bundled import CHART
from webhook.sandbox.process import free_port, run
from webhook.sandbox.programs import find_programs

DIGEST = "sha256:" + "ab" * 32
REPOSITORY = "registry.example.com:5000/platform/gangkeeper"


def read(**variables):
    return read_settings({"REGISTRY": "registry.example.com", "BUILDER": "false", **variables})


@pytest.mark.parametrize("registry", ["localhost", "127.0.0.1:5000", "registry:5000/a", "example.com/a-b/c_d"])
def test_a_registry_is_a_host_with_an_optional_path(registry):
    assert read(REGISTRY=registry).registry == read(REGISTRY=f"{registry}/").registry == registry


@pytest.mark.parametrize(
    "registry", ["", "team", "team/ml", "oci://example.com", "example.com/Team", "example.com/a:1", "example.com/a b"]
)
def test_any_other_registry_is_refused(registry):
    with pytest.raises(ReleaseError, match=r"REGISTRY is .* such as REGISTRY="):
        read(REGISTRY=registry)


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"BUILDER": "dokker"}, 'cannot find "dokker"'), ({"BUILD_FLAGS": "--label 'a"}, "cannot read BUILD_FLAGS")],
)
def test_a_bad_variable_is_named(variables, message):
    with pytest.raises(ReleaseError, match=message):
        read(**variables)


def test_a_stale_chart_is_not_released(monkeypatch):
    monkeypatch.setattr("webhook.chart.files.__version__", "99.0.0")
    with pytest.raises(ReleaseError, match="the chart is out of date"):
        publish.publish(read(REGISTRY=f"127.0.0.1:{free_port()}"))


def test_nothing_is_built_for_a_registry_that_cannot_be_read(tmp_path, monkeypatch):
    variables = {"REGISTRY": f"127.0.0.1:{free_port()}", "BUILDER": "false", "DIST": str(tmp_path / "dist")}
    monkeypatch.setattr(os, "environ", os.environ | variables)
    refused = run([sys.executable, "-m", "release"], check=False)
    assert refused.returncode == 1
    assert refused.stderr.startswith("make release: cannot read oci://127.0.0.1:")
    assert "connection refused" in refused.stderr
    assert not (tmp_path / "dist").exists()


@contextmanager
def registry_that_answers(status):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_HEAD = do_GET  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(("status", "is_new"), [(404, True), (401, True), (403, True), (400, False)])
def test_a_registry_may_hide_that_a_repository_does_not_exist(status, is_new):
    with registry_that_answers(status) as address, nullcontext() if is_new else pytest.raises(ReleaseError):
        publish.refuse_released_version(read(HELM_FLAGS="--plain-http"), f"oci://{address}/charts/gangkeeper")


def test_the_digest_is_read_from_the_output_of_a_builder_that_writes_no_file(tmp_path):
    """`echo` stands in for Docker, and prints the line with which `docker push` ends."""
    assert publish.push_image(read(BUILDER=f"echo 1.0: digest: {DIGEST} size: 1"), "image", tmp_path / "no") == DIGEST
    with pytest.raises(ReleaseError, match="did not print the image's digest"):
        publish.push_image(read(BUILDER="echo"), "image", tmp_path / "no")


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    return copy_with_image(tmp_path_factory.mktemp("release"), REPOSITORY, DIGEST)


@pytest.mark.parametrize(
    ("values", "image"),
    [
        ("replicas=2", f"{REPOSITORY}:{__version__}@{DIGEST}"),
        ("image.repository=mirror.example.com/copy", f"mirror.example.com/copy:{__version__}@{DIGEST}"),
        ("image.tag=patched", f"{REPOSITORY}:patched"),
        (f"image.digest=sha256:{'cd' * 32}", f"{REPOSITORY}@sha256:{'cd' * 32}"),
    ],
)
def test_the_released_chart_names_its_image_by_digest_unless_the_user_names_another(chart, values, image):
    flags = ("--set=api.enabled=true,api.tls.secretName=api", f"--set={values}")
    manifests = filter(None, yaml.safe_load_all(run([find_programs().helm, "template", chart, *flags]).stdout))
    pods = [deployment["spec"]["template"]["spec"] for deployment in every(manifests, "Deployment")]
    assert [pod["containers"][0]["image"] for pod in pods] == [image, image]


def test_the_released_chart_differs_from_the_source_in_two_values_which_its_readme_shows(chart):
    source, released = ((folder / "values.yaml").read_text().splitlines() for folder in (CHART, chart))
    changed = [new for old, new in zip(source, released, strict=True) if old != new]
    assert changed == [f'  repository: "{REPOSITORY}"', f'  tag: "{__version__}@{DIGEST}"']
    assert DIGEST in (chart / "README.md").read_text()
