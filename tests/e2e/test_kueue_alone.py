"""Follows docs/kueue-alone.md with the real Kueue and Kubernetes' own scheduler, in a cluster with no Volcano CRD."""

import json
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import yaml

from tests.e2e.manifests import GPU, KUEUE_QUEUE, job
from tests.e2e.projects import DEFAULT_SCHEDULER, STOCK_KUEUE
from tests.e2e.scene import holds, soon
from tests.manual.console import ROOT, STEP, only_reads
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import condition, labels_of
from webhook.policy.time_limit import KUEUE_TIME_LIMIT
from webhook.sandbox.process import environment

PROJECTS = (STOCK_KUEUE, DEFAULT_SCHEDULER)
VALUES = yaml.safe_load((ROOT / "examples/kueue-alone/values.yaml").read_text())
PAGE = ROOT / "docs/kueue-alone.md"
LIMIT = timedelta(seconds=20)


@pytest.fixture
def run(scene, control_plane, tmp_path):
    """A function that runs a command as the reader would, and returns all that it prints."""
    path = os.pathsep.join([str(control_plane.programs.kubectl.parent), os.environ["PATH"]])
    env = environment({"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(control_plane.kubeconfig)})
    prelude = f'exec 2>&1\ngangkeeper() {{ {shlex.quote(sys.executable)} -m webhook "$@"; }}\n'

    def run(command):
        shell = ["sh", "-c", prelude + command]
        return subprocess.run(shell, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, timeout=120).stdout

    yield run
    run("kubectl delete jobs,localqueues,clusterqueues,resourceflavors --all -n ml")


def follow(steps, run, until):
    """Run the next steps of the page, up to the first whose command has the text `until`."""

    def prints(command, shown):
        output = run(command)
        assert output.split() == shown.split(), f"`{command}` printed:\n{output}"
        return True

    for command, shown in steps:
        soon(partial(prints, command, shown), timeout=60 if only_reads(command) else 0, interval=1)
        if until in command:
            return
    pytest.fail(f"the page has no further command with {until!r}")


def time_of(workload, name):
    return datetime.fromisoformat(condition(workload, name)["lastTransitionTime"])


def test_the_guide_leads_from_nothing_to_enforce_and_a_time_limit_holds(scene, cluster, control_plane, run):
    def ask(command):
        return json.loads(run(f"gangkeeper {command} -o json 2>/dev/null"))

    assert not [crd for crd in cluster.list(kinds.CRD) if "volcano" in crd["metadata"]["name"]]
    scene.nodes(2, {GPU: 8})  # The nodes have room for both jobs, so only the quota makes one wait.
    steps = iter(STEP.findall(PAGE.read_text()))

    follow(steps, run, until="team.yaml")
    soon(lambda: holds(cluster.get(Ref(kinds.LOCAL_QUEUE, "research", "ml")), "Active"))
    assert ask("doctor")["problems"] == []

    follow(steps, run, until="get job train")
    pods = scene.running(Ref(kinds.JOB, "train", "ml"), main=2)
    assert {pod["spec"]["schedulerName"] for pod in pods} == {"default-scheduler"}
    # Argo CD compares in this way, so what Kueue and Gangkeeper have written must be no difference.
    like_argo = "--server-side --force-conflicts --field-manager=argocd-controller"
    assert run(f"kubectl diff {like_argo} -f examples/kueue-alone/job.yaml") == ""

    follow(steps, run, until="gangkeeper status")
    short = soon(lambda: scene.kueue_workloads("ml").get("short"))
    reports = {report["name"]: report for report in ask("status -n ml")["workloads"]}
    assert {name: (report["queue"], report["state"]) for name, report in reports.items()} == {
        "train": ("research", "Running"),
        "short": ("research", "Pending"),
    }
    assert GPU in reports["short"]["message"]
    assert ask("doctor")["problems"] == []
    submitted = datetime.fromisoformat(short["metadata"]["creationTimestamp"])
    soon(lambda: datetime.now(UTC) > submitted + LIMIT * 1.2)

    follow(steps, run, until="get job short")
    admitted = time_of(cluster.get(short), "Admitted")
    follow(steps, run, until="get job short")
    assert submitted + LIMIT < admitted <= time_of(cluster.get(short), "Evicted") - LIMIT
    assert not scene.pods(Ref(kinds.JOB, "short", "ml"))
    (report,) = ask("status job/short -n ml")["workloads"]
    assert report["state"] != "Running"
    assert "Kueue stopped it at its time limit of 20s" in report["message"]

    follow(steps, run, until="delete")
    assert not list(steps)


def test_a_local_queue_named_default_takes_a_job_with_no_label_and_its_time_limit(scene, cluster):
    namespace = cluster.namespace(
        {keys.MODE: "enforce", keys.DEFAULT_TIME_LIMIT: "1h"}, {keys.ALLOWED_QUEUES: "default"}
    )
    scene.nodes(1)
    scene.local_queue(namespace, scene.cluster_queue({GPU: 8}), "default")
    workload = soon(lambda: cluster.create(job(namespace, "train", 1)))  # It is refused until Kueue has seen the queue.
    assert cluster.warnings == []
    assert {KUEUE_QUEUE: "default", KUEUE_TIME_LIMIT: "3600"}.items() <= labels_of(workload).items()
    scene.running(workload, main=1)
    assert scene.kueue_workloads(namespace)["train"]["spec"]["maximumExecutionTimeSeconds"] == 3600
    cluster.delete(workload)
