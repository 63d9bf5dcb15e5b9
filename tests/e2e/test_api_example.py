"""The example of docs/api.md, run as it is written, against Volcano's own webhooks, controller and scheduler."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.api.harness import serving
from tests.e2e.projects import STOCK_VOLCANO
from tests.e2e.scene import soon
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.sandbox.bundled import EXAMPLES
from webhook.sandbox.process import environment

PROJECTS = [STOCK_VOLCANO]
PAGE = Path(__file__).parents[2] / "docs" / "api.md"
JOB = Ref(kinds.VOLCANO_JOB, "train", "gangkeeper-demo")


def example(api):
    """The code blocks of the example, with the addresses of a server that is already running."""
    section = PAGE.read_text().partition("## An example")[2].partition("\n## ")[0]
    section = section.replace("gangkeeper api &\n", "")
    section = section.replace("http://127.0.0.1:8080", api.rest_url).replace("http://127.0.0.1:9090/mcp", api.mcp_url)
    return re.findall(r"^```\w*\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)


def test_the_example_prints_what_the_page_says_and_its_job_runs_to_the_end(scene, cluster, control_plane, tmp_path):
    for obj in yaml.safe_load_all((EXAMPLES / "cluster.yaml").read_text()):
        if obj["kind"] in (kinds.NAMESPACE.name, kinds.QUEUE.name):
            cluster.create(obj)
    soon(lambda: dig(cluster.get(Ref(kinds.QUEUE, "demo-training")), "status", "state") == "Open")
    scene.nodes(2)

    with serving(tmp_path, f"--kubeconfig={control_plane.kubeconfig}") as api:
        setup, session, program, printed = example(api)
        command = re.compile(r"^\$ (.*\n(?: +.*\n)*)", re.MULTILINE)
        (tmp_path / "assistant.py").write_text(program)
        script = "".join([setup, *command.findall(session), '"$0" assistant.py'])
        path = os.pathsep.join([str(control_plane.programs.kubectl.parent), os.environ["PATH"]])
        env = environment({"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(control_plane.kubeconfig)})
        done = subprocess.run(
            ["bash", "-ec", script, sys.executable], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
    assert done.returncode == 0, done.stderr
    expected = [line for line in (command.sub("", session) + printed).splitlines() if line]
    assert [line for line in done.stdout.splitlines() if not line.endswith(" created")] == expected

    def phase():
        return dig(cluster.get(JOB), "status", "state", "phase")

    soon(lambda: phase() == "Running")
    pods = cluster.list(kinds.POD, JOB.namespace, fields="status.phase=Running")
    assert [pod["spec"]["schedulerName"] for pod in pods] == ["volcano"] * 2
    # Under the default policy, Always, a kubelet would start the container again and the job would never end.
    assert {pod["spec"]["restartPolicy"] for pod in pods} == {"Never"}
    scene.kubelet.succeed(*pods)
    soon(lambda: phase() == "Completed")
    cluster.delete(JOB)
