"""Prometheus' own promtool, and the chart's alert rules in a file that it can read."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from tests.chart.helm import one, render
from webhook.sandbox.process import SandboxError, run


@pytest.fixture(scope="session")
def promtool(pytestconfig, tmp_path_factory):
    """The promtool on PATH. If there is none, Debian's is put in pytest's cache, once."""
    if found := shutil.which("promtool"):
        return Path(found)
    cached = pytestconfig.cache.mkdir("prometheus") / "promtool"
    if not cached.exists():
        try:
            shutil.move(_unpack_from_apt(tmp_path_factory.mktemp("apt")), cached)
        except (SandboxError, OSError) as cause:
            pytest.exit(f"Put promtool, which comes with Prometheus, on PATH. It could not be downloaded: {cause}")
    return cached


@pytest.fixture(scope="session")
def rules(tmp_path_factory):
    file = tmp_path_factory.mktemp("alerts") / "rules.yaml"
    file.write_text(yaml.safe_dump(one(render({"prometheusRule": {"enabled": True}}), "PrometheusRule")["spec"]))
    return file


def _unpack_from_apt(folder):
    """This needs no root and installs nothing. conda-forge's Prometheus would not do, since it has no promtool."""
    (folder / "partial").mkdir()
    apt = ["apt-get", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
    run([*apt, "update"], check=False)  # A broken source that has nothing to do with Prometheus does not matter.
    with chdir(folder):
        if run(
            [*apt, "download", "promtool"], check=False
        ).returncode:  # Before Debian 13 it had no package of its own.
            run([*apt, "download", "prometheus"])
    run(["dpkg", "--extract", *folder.glob("*.deb"), folder / "unpacked"])
    return folder / "unpacked/usr/bin/promtool"
