"""The chart and the webhook of the last release, taken from this repository's history."""

import json
import subprocess
import sys
from pathlib import Path

from webhook.sandbox.process import environment, free_port
from webhook.sandbox.release import Release
from webhook.sandbox.replica import Replica

COMMIT = "e5381f1"
FIXTURES = Path(__file__).parent / "fixtures" / COMMIT

_GIT = ("git", "-C", Path(__file__).parents[2])


def is_in_history():
    """It is not in a shallow clone or in a source archive."""
    try:
        return subprocess.run([*_GIT, "cat-file", "-e", f"{COMMIT}^{{commit}}"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def extract(folder):
    """Writes the release's source into the folder, and returns the folder."""
    archive = subprocess.run([*_GIT, "archive", COMMIT, "charts", "webhook"], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    # The working tree is installed too. If it won the import, a test would compare it with itself and always pass.
    which = [sys.executable, "-P", "-c", "import webhook; print(webhook.__file__)"]
    imported = subprocess.check_output(which, env=environment({"PYTHONPATH": str(folder)}), text=True)
    assert Path(imported.strip()).is_relative_to(folder)
    return folder


def install(plane, source):
    """Does what `install_chart` does, with the chart in `source`."""
    release = Release(plane, free_port())
    namespace, ports = f"--namespace={release.namespace}", f"service.port={release.port},webhook.port={release.port}"
    plane.helm(
        "install", release.name, source / "charts" / "gangkeeper", namespace, "--create-namespace", "--set", ports
    )
    patch = json.dumps({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}})
    plane.kubectl("patch", "service", release.name, namespace, "--patch", patch)
    return release


def replica_of(release, source):
    return Replica(release, flags=["--shutdown-delay=0"], env={"PYTHONPATH": str(source)})
