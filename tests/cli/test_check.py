import json
import os
import subprocess
import sys

import pytest
import yaml
from msgspec.structs import replace

from tests.manifests import GPU, group_pod, job, jobset, queue, role, template, tpu7x
from tests.waiting import await_gangs, open_queue
from webhook.model import keys
from webhook.model.record import record_of
from webhook.sandbox.bundled import EXAMPLES


def check(*arguments, objects=(), python=(), cwd=None, **env):
    command = [sys.executable, *python, "-m", "webhook", "check", *map(str, arguments)]
    stdin = yaml.safe_dump_all(objects)
    return subprocess.run(command, input=stdin, text=True, capture_output=True, cwd=cwd, env=os.environ | env)


def results(*arguments, **options):
    return json.loads(check(*arguments, "--output=json", **options).stdout)["results"]


@pytest.mark.parametrize(
    ("objects", "flags", "status"),
    [
        ([job()], [], 0),
        ([job(), queue(state="Closed")], [], 1),
        ([job(), queue(state="Closed")], ["--mode=warn"], 0),
        ([job(), queue(state="Closed")], ["--mode=warn", "--strict"], 1),
        ([job(pod=template(gpus="eight"))], [], 1),
        ([job(), queue(capability={GPU: "eight"})], [], 2),
        ([job(), queue() | {"kind": "queue"}], [], 2),
        ([job()], ["missing.yaml"], 2),
        ([job()], ["--kubeconfig", "missing"], 2),
        ([job()], ["--strict"], 0),
        ([], [], 0),
        ([], ["--strict"], 1),
        ([queue()], ["--strict"], 1),
        ([job(), queue() | {"status": None}], ["--strict"], 0),
    ],
)
def test_the_exit_status_tells_a_refusal_from_unreadable_input(objects, flags, status):
    done = check("-", *flags, objects=objects)
    assert done.returncode == status
    assert "Traceback" not in done.stderr


def test_the_public_json_format():
    (result,) = results("-", "-n", "team", objects=[job(namespace=None, labels={"gangkeeper.io/x": ""}), queue()])
    fields = "file kind namespace name allowed errors warnings object gangs timeLimitSeconds independentRoles"
    assert list(result) == [*fields.split(), "podGroups", "pods"]
    assert list(result.values())[:6] == ["-", "Job", "team", "train", True, []]
    assert list(result["warnings"][0]) == ["code", "field", "message", "fix", "line"]
    name = result["podGroups"][0]["metadata"]["name"]
    assert result["gangs"] == [{"name": name, "minMember": 2, "members": {"main": 2}, "resources": {GPU: "16"}}]
    assert "namespace" not in result["object"]["metadata"]


def test_the_table_shows_gangs_findings_and_split_containers_and_takes_no_markup():
    objects = [job(pod=tpu7x()), job(name="[red]a", labels={keys.GANG: "maybe"}), queue()]
    done = check("-", objects=objects)
    for text in ("ml/job/[red]a", "2 main", "runs container main-2: 2 google.com/tpu", '"maybe" is not valid'):
        assert text in done.stdout
    assert done.stdout.endswith("1 allowed, 1 refused, 1 warning.\n")
    assert "go unchecked" in done.stderr
    assert "skipped 1 object" in done.stderr


@pytest.fixture
def repository(tmp_path):
    """A folder with a model's config, and a Job whose gang label, on line 5, has a value that needs escaping."""
    (tmp_path / "config.json").write_text('{"layers": 4}')
    (tmp_path / "a, b.yaml").write_text(yaml.safe_dump(job(labels={keys.GANG: "5%0A\n::é{0}[a](b)"})))
    return tmp_path


def test_a_folder_is_checked_without_its_other_files_and_a_finding_has_its_line(repository):
    done = check(".", cwd=repository)
    assert "  error: line 5: metadata.labels[gangkeeper.io/gang]: " in done.stdout
    assert 'skipped 1 file with no Kubernetes manifest: "config.json"' in done.stderr
    assert results(repository)[0]["errors"][0]["line"] == 5


def test_a_github_annotation_escapes_the_path_and_the_manifests_text(repository):
    line = check(repository, "-o", "github", cwd=repository).stdout.splitlines()[0]
    assert line.startswith("::error file=a%2C b.yaml,line=5,title=InvalidLabel in ml/job/train::metadata.labels")
    assert '"5%250A\\n::é{0}[a](b)"' in line
    assert check(".", "-o", "github", "--mode=warn", cwd=repository).stdout.startswith("::warning ")


def test_unreadable_input_gets_a_github_annotation_too(repository):
    done = check("config.json", "-o", "github", cwd=repository)
    assert done.stdout.startswith("::error file=config.json,line=1,title=Unreadable input::this is not a Kubernetes")
    assert done.returncode == 2


def test_a_sarif_result_has_its_rule_its_place_and_literal_text(repository):
    (run,) = json.loads(check(".", "-o", "sarif", cwd=repository).stdout)["runs"]
    result = run["results"][0]
    assert (result["ruleId"], result["level"]) == ("InvalidLabel", "error")
    assert {"id": "InvalidLabel"} in run["tool"]["driver"]["rules"]
    assert "{{0}}[a] (b)" in result["message"]["text"]
    place = {"artifactLocation": {"uri": "a%2C%20b.yaml"}, "region": {"startLine": 5}}
    assert result["locations"] == [{"physicalLocation": place}]


@pytest.mark.parametrize("output", ["table", "json", "yaml", "github", "sarif"])
def test_text_and_file_names_that_the_terminal_cannot_encode_are_still_reported(repository, output):
    (repository / "a, b.yaml").rename(repository / os.fsdecode(b"caf\xe9.yaml"))
    done = check(repository, "-o", output, PYTHONIOENCODING="ascii")
    assert "Traceback" not in done.stderr
    assert "xe9.yaml" in done.stdout


def test_roles_that_share_a_template_by_an_alias_are_mutated_separately():
    shared = template(annotations={"a": "b"})
    (result,) = results("-", objects=[jobset(role("a", pod=shared), role("b", pod=shared, after={"a": "Ready"}))])
    pods = [each["template"]["spec"]["template"] for each in result["object"]["spec"]["replicatedJobs"]]
    assert len({pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] for pod in pods}) == 2


def test_the_pods_of_a_group_are_measured_together():
    pods = [group_pod(2, template(gpus=gpus), name=f"p{gpus}") for gpus in (1, 4)]
    assert [each["podGroups"][0]["spec"]["minResources"] for each in results("-", objects=pods)] == [{GPU: "5"}] * 2


@pytest.mark.parametrize("folder", ["kueue", "coscheduling", "hived"])
def test_each_schedulers_example_is_ganged_in_silence(folder):
    (result,) = results(EXAMPLES / folder)
    assert (result["errors"], result["warnings"], len(result["gangs"])) == ([], [], 1)


def test_it_imports_no_client_and_no_table_library_that_it_does_not_use():
    imported = check("-", "--output=json", objects=[job()], python=["-X", "importtime"]).stderr
    assert "webhook.admission.decide" in imported
    assert not [name for name in ("kubernetes", "aiohttp", "rich") if f" {name}\n" in imported]


def test_against_a_cluster_it_agrees_with_the_webhook_and_the_controller(gangkeeper, admin, ns):
    labels = {keys.QUEUE: open_queue(admin, capability={GPU: "16"})}
    fits, too_big = (jobset(role("workers", pods), namespace=ns, labels=labels) for pods in (2, 3))
    first, second = results("-", "--cluster", objects=[fits, too_big], KUBECONFIG=str(gangkeeper.plane.kubeconfig))
    assert second["errors"][0]["message"] in admin.refusal_of(too_big)
    stored = admin.create(fits)
    assert stored["spec"] == first["object"]["spec"]
    assert record_of(stored) == replace(record_of(first["object"]), user="admin")
    assert await_gangs(admin, ns, 2)[0]["spec"] == first["podGroups"][0]["spec"]
