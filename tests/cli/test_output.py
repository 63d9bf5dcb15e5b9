"""No file name or manifest can put a command for a CI runner, or a terminal's control code, in the output."""

import json
import re

import pytest
import yaml

from tests.manifests import job, jobset
from webhook.cli.main import main
from webhook.model import keys

COMMAND = re.compile(r"^\s*::|##(vso)?\[|[\x1b\r]", re.MULTILINE)
TEXTS = ["a\n::notice::b", "::notice::b", "a\r::notice::b", "a ##[error]b ##vso[task.complete]", "a\x1b[2J"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "{}"],
        ["check", "--state={}", "empty.yaml"],
        ["check", "--values={}", "empty.yaml"],
        ["check", "empty.yaml", "-x{}"],
        ["status", "--kubeconfig={}"],
        ["doctor", "--kubeconfig={}"],
        ["audit", "--values={}"],
        ["certs", "show", "{}"],
    ],
    ids=" ".join,
)
def test_an_error_that_names_a_file_stays_on_one_line(tmp_path, capsys, arguments, name):
    (tmp_path / "empty.yaml").touch()
    try:
        status = main([argument.replace("{}", name.replace(" ", "")) for argument in arguments])
    except SystemExit as usage:
        status = usage.code
    errors = capsys.readouterr().err
    assert status == 2
    assert not COMMAND.search(errors)
    assert errors.splitlines()[-1].startswith("gangkeeper")
    assert "invalid choice" not in errors


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("output", ["table", "json", "yaml", "sarif"])
def test_a_report_has_no_command_and_its_data_is_unchanged(tmp_path, capsys, output, text):
    annotations = {"note": text, "long": f"{'word ' * 14}{text} " * 9}
    manifests = [job(name=text, labels={keys.QUEUE: text}), jobset(annotations=annotations)]
    (tmp_path / f"{text}.json").write_text(json.dumps(manifests))
    (tmp_path / f"{text}.yaml").write_text("not: a manifest")
    assert main(["check", ".", "-o", output]) == 1
    printed = capsys.readouterr()
    assert not COMMAND.search(printed.out + printed.err)
    if output in ("json", "yaml"):
        refused, allowed = yaml.safe_load(printed.out)["results"]
        assert refused["name"] == text
        assert annotations.items() <= allowed["object"]["metadata"]["annotations"].items()


def test_a_line_that_starts_with_a_files_name_is_no_command(tmp_path, capsys):
    assert main(["certs", "make", "made", "-n", "ml"]) == 0
    (tmp_path / "made/ca.crt").rename(tmp_path / "::notice::b")
    capsys.readouterr()
    assert main(["certs", "show", "::notice::b"]) == 0
    assert capsys.readouterr().out.startswith("\\u003a:notice::b\n")
