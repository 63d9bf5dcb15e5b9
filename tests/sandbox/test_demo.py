"""`gangkeeper sandbox`, run as a user would run it."""

import os
import re
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml

from tests.cluster import eventually
from webhook.model import kinds
from webhook.sandbox.bundled import EXAMPLES
from webhook.sandbox.crds import minimal_crd
from webhook.sandbox.process import run
from webhook.sandbox.programs import find_programs
from webhook.sandbox.running import run_jobs

SANDBOX = [sys.executable, "-m", "webhook", "sandbox"]


def sections(output):
    """What was printed for each example, on one line."""
    return {name: " ".join(text.split()) for name, text in re.findall(r"(?s)examples/(\S+)(.*?)\n\n", output)}


@pytest.mark.cluster
def test_a_kept_sandbox_shows_the_examples_outlives_its_webhook_and_stops_on_a_signal(tmp_path):
    def kubectl(*arguments):
        command = [find_programs().kubectl, f"--kubeconfig={tmp_path}/kubeconfig", f"--cache-dir={tmp_path}/cache"]
        return run([*command, *arguments], check=False)

    with subprocess.Popen([*SANDBOX, "--keep", "--dir", tmp_path], stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            output = ""
            while (line := sandbox.stdout.readline()) != "ready\n":
                assert line, output
                output += line
            shown = sections(output)
            assert re.search(r"admitted Job finetune PodGroup \S+ 4 pods together", shown["job.yaml"])
            assert re.search(r"PodGroup \S+ 2 pods together .* later", shown["jobset.yaml"])
            assert re.search(r"Pod actor, Pod learner PodGroup \S+ 2 pods", shown["pod-group.yaml"])
            assert "admitted TrainJob distill" in shown["trainjob.yaml"]
            for kind in ("PyTorchJob", "MPIJob", "RayCluster", "LeaderWorkerSet"):
                assert re.search(rf"admitted {kind} \S+ later Its PodGroup [^.]*\.$", shown[f"{kind.lower()}.yaml"])
            assert re.search(r"container jax: .* container jax-2: .*2 google.com/tpu", shown["tpu7x-job.yaml"])
            assert re.search(r'refused .*Did you mean "demo-training"', shown["refused-queue-typo.yaml"])
            assert re.search(r"refused .*128 nvidia.com/gpu", shown["refused-too-big.yaml"])
            assert re.search(r"refused .*demo-urgent-plus", shown["refused-missing-class.yaml"])
            assert re.search(r'refused .*Did you mean "h100-80gb"', shown["nodes/refused-selector-typo.yaml"])
            assert re.search(
                r"refused .*AboveSizeLimit.*at most 2h.*AboveTimeLimit", shown["limits/refused-debug-queue.yaml"]
            )
            assert "demo-debug" not in kubectl("get", "queues", "--output=name").stdout
            assert kubectl("get", "pods", "--all-namespaces", "--output=jsonpath={..nodeName}").stdout == ""
            assert not (tmp_path / "logs/kube-scheduler.log").exists()
            assert kubectl("get", "nodes", "--output=name").stdout == ""
            assert "ResourceNotOnNodes" not in kubectl("get", "events", "--namespace=gangkeeper-demo").stdout
            assert kubectl("get", "queue", "default", "--output=jsonpath={.status.state}").stdout == "Open"

            # Argo CD makes this comparison when it is set up as in examples/argocd/jobs.yaml.
            for name in ("job", "jobset", "trainjob", "pod-group", "tpu7x-job", "raycluster"):
                copy = tmp_path / f"{name}.yaml"
                copy.write_text(re.sub(r"(?m)^(  name: .*)", r"\1-synced", (EXAMPLES / copy.name).read_text()))
                assert kubectl("apply", "--server-side", "--filename", copy).returncode == 0
                difference = kubectl("diff", "--server-side", "--filename", copy)
                assert (difference.returncode, difference.stdout) == (0, ""), difference.stderr

            second = run([*SANDBOX, "--dir", tmp_path], check=False)
            assert (second.returncode, second.stderr) == (2, f"gangkeeper: another sandbox is running in {tmp_path}\n")

            os.kill(int((tmp_path / "webhook.pid").read_text()), signal.SIGKILL)
            create = ("create", "job", "late", "--image=late", "--dry-run=server", "--namespace=gangkeeper-demo")
            eventually(lambda: "failed calling webhook" in kubectl(*create).stderr)
            server = yaml.safe_load((tmp_path / "kubeconfig").read_text())["clusters"][0]["cluster"]["server"]
        finally:
            sandbox.terminate()
    assert sandbox.returncode == 0
    assert not (tmp_path / "kubeconfig").exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(server).port))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The output of one whole demo, on a cluster whose only CRD is JobSet's."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "jobset.yaml").write_text(yaml.safe_dump(minimal_crd(kinds.JOB_SET)))
    return subprocess.run([*SANDBOX, "--crds", folder], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.cluster
def test_one_job_runs_until_its_time_limit_and_then_the_one_that_waited_runs(demo):
    if not find_programs().scheduler:
        pytest.skip("kube-scheduler is not beside kube-apiserver")
    assert "no container runs" in demo
    assert "a gang needs a gang scheduler" in demo
    _, before, after = demo.split("$ gangkeeper status")
    assert re.search(r"job/first .* \d+s +1h +Running\njob/second .*Pending", before)
    assert "held by job/first" in " ".join(before.split())
    assert re.search(r"job/second .*Running\njob/first .*TimeLimit", after)


def test_without_a_scheduler_the_demo_says_why_nothing_runs():
    plane = SimpleNamespace(programs=replace(find_programs(), scheduler=None))
    [step] = run_jobs(plane, webhook=None)
    assert "kube-scheduler is not" in step.story


@pytest.mark.cluster
def test_an_example_whose_crd_is_missing_is_skipped(demo):
    shown = sections(demo)
    assert "skipped This cluster has no CRD for Queue." in shown["limits/refused-debug-queue.yaml"]
    assert "skipped This cluster has no CRD for TrainJob." in shown["trainjob.yaml"]
    assert "admitted JobSet pretrain" in shown["jobset.yaml"]


@pytest.mark.parametrize(
    ("flag", "path", "cause"),
    [
        ("--crds", "missing", "is not a folder with .yaml"),
        ("--dir", "kubeconfig", "File exists"),
        ("--dir", ".", "was not written by a sandbox"),
    ],
)
def test_a_bad_folder_is_refused_before_anything_starts(tmp_path, flag, path, cause):
    (tmp_path / "kubeconfig").write_text("production")
    refused = run([*SANDBOX, flag, tmp_path / path], check=False)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert cause in refused.stderr
    assert (tmp_path / "kubeconfig").read_text() == "production"


@pytest.mark.parametrize("folder", ["kueue", "coscheduling", "hived"])
def test_each_schedulers_example_passes_check_on_its_own(folder):
    checked = run([sys.executable, "-m", "webhook", "check", "--strict", "-o", "json", EXAMPLES / folder])
    [result] = yaml.safe_load(checked.stdout)["results"]
    assert result["allowed"]
    assert len(result["gangs"]) == 1
