import json
import re
import socket
import subprocess
import sysconfig

import pytest

from tests.cluster import eventually
from tests.status.scene import conditions, pod_spec, role
from webhook.cli.main import main
from webhook.model import kinds
from webhook.sandbox.process import environment


@pytest.fixture
def status(bare, capsys):
    """Runs the command, and gives its exit status, output and errors."""

    def run(*arguments, scoped=True):
        scope = ["-n", bare.namespace] if scoped else []
        try:
            code = main(["status", f"--kubeconfig={bare.kubeconfig}", *scope, *arguments])
        except SystemExit as usage:
            code = usage.code
        return code, *capsys.readouterr()

    return run


def test_the_table_has_a_line_for_each_workload(bare, status):
    bare.add(kinds.JOB_SET, "llm", {"suspend": True, "replicatedJobs": [role("a", 4, replicas=2)]})
    bare.job()
    bare.bind(bare.pods(2), phase="Running")
    code, output, errors = status()
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert (code, errors) == (0, "")
    assert [re.sub(r"(?<=16 gpu) \S+", "", line) for line in lines[:5]] == [
        "WORKLOAD USER QUEUE PODS HOLDS TIME LIMIT STATE WHY",
        "job/train - - 2/2 16 gpu - Running",
        "jobset/llm - - 0/8 0/64 gpu - - Pending Suspended",
        "",
        "jobset/llm: it is suspended",
    ]
    assert f"{bare.namespace}  job/train" in status("-A", scoped=False)[1]


def test_a_name_adds_the_gangs_and_the_fix(bare, status):
    tasks = [{"name": "worker", "replicas": 3, "template": {"spec": pod_spec()}}]
    spec = {"queue": bare.queue()["metadata"]["name"], "tasks": tasks}
    bare.add(kinds.VOLCANO_JOB, "mpi", spec, {"state": {"phase": "Aborted"}})
    lines = [line.split() for line in status("vcjob/mpi")[1].splitlines()]
    assert lines[3] == ["GANG", "MINIMUM", "SCHEDULED"]
    assert lines[4][1:] == ["3", "0"]
    assert lines[6] == ["Cause:", "Suspended"]
    assert lines[8][:3] == ["Fix:", "Resume", "it:"]


def test_json_has_exactly_the_documented_fields(bare, status):
    bare.job(suspend=True)
    [workload] = json.loads(status("-o", "json")[1])["workloads"]
    assert workload == {
        "kind": "Job",
        "namespace": bare.namespace,
        "name": "train",
        "queue": None,
        "state": "Pending",
        "cause": "Suspended",
        "message": "it is suspended",
        "fix": "Set spec.suspend to false.",
        "gangs": [],
        "user": None,
        "holds": {},
        "asks": {"nvidia.com/gpu": "16"},
        "runSeconds": 0,
        "timeLimitSeconds": None,
        "noGang": {},
        "unread": [],
    }


def test_a_finished_workload_is_shown_only_by_name(bare, status):
    bare.add(kinds.JOB_SET, "done", {"replicatedJobs": [role("a")]}, conditions("Failed", "True"))
    assert status() == (0, "", f'note: there are no unfinished workloads in namespace "{bare.namespace}".\n')
    [workload] = json.loads(status("jobset.jobset.x-k8s.io/done", "-o", "json")[1])["workloads"]
    assert (workload["state"], workload["cause"]) == ("Finished", "Failed")


def test_a_pods_name_leads_to_its_workload(bare, status):
    bare.job(pods=1)
    assert "job/train" in status(f"pod/{bare.pods(1)[0]['metadata']['name']}")[1]


def test_what_others_wrote_cannot_steer_the_terminal(bare, status):
    bare.node()
    pod = bare.add(kinds.POD, "a", pod_spec())
    bare.cluster.patch_status(pod, conditions("PodScheduled", "False", message="\x1b[2J[bold]\nfull ##[error]"))
    assert "the scheduler says: \\x1b[2J[bold]\\nfull \\u0023#[error]\n" in status()[1]
    assert "##[" not in status("-o", "json")[1]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["job/trian"], 1, 'Did you mean "train"?'),
        (["job/../secrets"], 1, 'there is no job "../secrets"'),
        (["train"], 2, "is not KIND/NAME"),
        (["secret/train"], 2, '"trainjob", "jobset", "job", "vcjob", "pod"'),
        (["-n", "Not/One"], 2, "is not a namespace's name"),
        (["--context=missing"], 2, "missing"),
        (["--kubeconfig=/no/such/file"], 2, "cannot use /no/such/file"),
    ],
)
def test_a_mistake_gets_its_exit_status_and_cause(bare, status, arguments, code, said):
    bare.job(suspend=True)
    exit_status, output, errors = status(*arguments)
    assert (exit_status, output) == (code, "")
    assert said in errors


def test_no_cluster_is_exit_2(control_plane, status, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = control_plane.write_kubeconfig(tmp_path / "down", "any", f"https://127.0.0.1:{closed.getsockname()[1]}")
        code, _, errors = status(f"--kubeconfig={down}")
    assert code == 2
    assert "no answer from the API server" in errors
    expired = control_plane.write_kubeconfig(tmp_path / "expired", "expired")
    assert status(f"--kubeconfig={expired}")[2].endswith("Log in again.\n")


def test_a_kind_that_may_not_be_listed_is_not_reported_as_absent(bare, status, tmp_path):
    bare.become_member(tmp_path, "pods")
    eventually(lambda: status()[0] == 0)
    assert "so any are left out: trainjobs, jobsets, jobs, vcjobs" in status()[2]
    assert status("job/train")[::2] == (
        2,
        f'gangkeeper: you may not read job "train" in namespace "{bare.namespace}".\n',
    )
    assert status("-A", scoped=False)[0] == 2


def test_it_works_as_a_kubectl_plugin_in_the_contexts_namespace(bare, control_plane, tmp_path):
    bare.job(suspend=True)
    config = json.loads(bare.kubeconfig.read_text())
    config["contexts"].append(
        {"name": "mine", "context": config["contexts"][0]["context"] | {"namespace": bare.namespace}}
    )
    (tmp_path / "config").write_text(json.dumps(config))
    env = environment({"PATH": sysconfig.get_path("scripts"), "KUBECONFIG": str(tmp_path / "config")})
    command = [control_plane.programs.kubectl, "gangkeeper", "status", "--context", "mine"]
    assert "job/train" in subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
