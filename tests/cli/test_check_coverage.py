"""`check` never passes what it did not check."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.cli.test_check import check, results
from tests.manifests import GPU, job, queue
from tests.offline.test_folders import write
from webhook.model import keys
from webhook.sandbox.programs import find_programs

GOOD, BROKEN = job(), job(name="broken", labels={keys.GANG: "maybe"})
CHART = {
    "deploy/chart/Chart.yaml": "apiVersion: v2\nname: jobs\nversion: 1.0.0\n",
    "deploy/chart/templates/job.yaml": "# A job.\n" + yaml.safe_dump(BROKEN).replace("maybe", '{{ "maybe" }}'),
}
OVERLAY = {
    "k8s/base/kustomization.yaml": "resources: [job.yaml]",
    "k8s/base/job.yaml": yaml.safe_dump(GOOD),
    "k8s/prod/kustomization.yaml": yaml.safe_dump(
        {"resources": ["../base"], "labels": [{"pairs": {keys.GANG: "maybe"}}], "buildMetadata": ["originAnnotations"]}
    ),
}


def namespace(labels=None):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml", "labels": labels or {}}}


def test_a_bare_namespace_in_the_input_does_not_switch_the_checks_off():
    assert [each["allowed"] for each in results("-", objects=[namespace(), BROKEN])] == [False]
    assert [each["allowed"] for each in results("-", objects=[namespace({keys.MODE: "warn"}), BROKEN])] == [True]


def test_a_bare_namespace_in_the_input_keeps_the_labels_that_the_state_gives_it(tmp_path):
    state = [namespace({keys.MODE: "enforce", keys.QUEUE: "small"}), queue("small", capability={GPU: "1"})]
    write(tmp_path, {"state.yaml": yaml.safe_dump_all(state)})
    (result,) = results("-", "--state", tmp_path, objects=[namespace(), GOOD])
    assert 'queue "small"' in result["errors"][0]["message"]


def test_strict_fails_if_the_state_leaves_every_workload_ungoverned(tmp_path):
    write(tmp_path, {"state.yaml": yaml.safe_dump(namespace())})
    done = check("-", "--state", tmp_path, objects=[BROKEN])
    assert (done.returncode, "did not check 1 workload" in done.stderr) == (0, True)
    assert check("-", "--state", tmp_path, "--strict", objects=[BROKEN]).returncode == 1


@pytest.mark.parametrize("output", ["table", "json", "github", "sarif"])
def test_unreadable_files_are_all_named_and_hide_no_result(tmp_path, output):
    malformed = yaml.safe_dump(queue("odd", capability={GPU: "eight"}))
    write(tmp_path, {"a.yaml": yaml.safe_dump(GOOD) + "\tx: 1", "b.yaml": malformed, "c.yaml": yaml.safe_dump(BROKEN)})
    done = check(".", "-o", output, cwd=tmp_path)
    assert (done.returncode, '"maybe' in done.stdout) == (2, True)
    for name in ("a.yaml", "b.yaml"):
        assert f"gangkeeper: {name}:" in done.stderr
        assert output == "table" or name in done.stdout


def test_unreadable_state_gives_no_result_since_that_could_be_wrong(tmp_path):
    write(tmp_path, {"queue.yaml": yaml.safe_dump(queue()) + "\tx: 1"})
    done = check("-", "--state", tmp_path, objects=[GOOD])
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(
    ("files", "pipe"), [(CHART, "helm template ./deploy/chart"), (OVERLAY, "kubectl kustomize ./k8s/prod")]
)
def test_strict_fails_for_what_needs_rendering_and_names_the_pipe(tmp_path, files, pipe):
    write(tmp_path, files | {"job.yaml": yaml.safe_dump(GOOD)})
    for flags, status in (([], 0), (["--strict"], 1)):
        done = check(".", *flags, cwd=tmp_path)
        assert (done.returncode, done.stderr.count("was not checked")) == (status, 1)
        assert f"`{pipe} | gangkeeper check -`" in done.stderr


@pytest.mark.parametrize(
    ("program", "arguments", "source"),
    [
        ("helm", ["template", "./deploy/chart"], "deploy/chart/templates/job.yaml"),
        ("kubectl", ["kustomize", "./k8s/prod"], "k8s/base/job.yaml"),
    ],
)
def test_a_finding_in_rendered_input_points_at_its_source(tmp_path, program, arguments, source):
    def run(*command, stdin=""):
        return subprocess.run(command, input=stdin, text=True, capture_output=True, cwd=tmp_path).stdout

    write(tmp_path, CHART | OVERLAY)
    rendered = run(getattr(find_programs(), program), *arguments)
    command = [sys.executable, "-m", "webhook", "check", "-", "-o"]
    assert run(*command, "github", stdin=rendered).startswith(f"::error file={source},title=InvalidLabel")
    result = json.loads(run(*command, "sarif", stdin=rendered))["runs"][0]["results"][0]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": source},
        "region": {"startLine": 1},
    }
