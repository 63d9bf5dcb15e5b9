import json

import pytest
import yaml

from tests.manifests import job, queue
from webhook.offline.documents import Unreadable
from webhook.offline.files import read_documents, read_manifests

OBJECTS = [job(annotations={"note": "é"}), queue()]
CLEAN = yaml.safe_dump_all(OBJECTS, allow_unicode=True)

SAVED_AS = {
    "clean": CLEAN.encode(),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "PowerShell's UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "marked files joined": b"---\n".join(yaml.safe_dump(each).encode("utf-8-sig") for each in OBJECTS),
    "helm template": f"---\n# Source: a.yaml\n---\n# Source: b.yaml\n{CLEAN}---\n\n...\n".encode(),
    "a List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS}).encode(),
    "a JSON array": json.dumps(OBJECTS, indent="\t").encode(),
    "JSON with 2.0 for 2": json.dumps(OBJECTS).replace(": 2,", ": 2.0,").encode(),
    "jq's stream": "\n".join(json.dumps(each, indent=2) for each in OBJECTS).encode(),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "job.yaml"


@pytest.mark.parametrize("data", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them_read_as_clean_ones(file, data):
    file.write_bytes(data)
    read = [each.obj for each in read_manifests([str(file)])]
    assert json.dumps(read, sort_keys=True) == json.dumps(OBJECTS, sort_keys=True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2026-01-01", "2026-01-01"),
        ("1:30", "1:30"),
        ("0644", 420),
        ("1e3", 1000),
        ("off", False),
        ("'off'", "off"),
        ("[&a {x: 1, y: 1}, {<<: *a, x: 2}]", [{"x": 1, "true": 1}, {"x": 2, "true": 1}]),
    ],
)
def test_values_are_read_as_kubectl_reads_them(file, text, value):
    file.write_text(f"value: {text}\n")
    assert read_documents(str(file)) == [(1, {"value": value})]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"kind: Job\nspec:\n\tparallelism: 1\n", ":3: .*Indent with spaces"),
        (b"kind: Job\nname: {{ .Values.name }}\n", ":2: .*render it first"),
        (b"kind: Job\nspec: {}\nkind: Pod\n", ":3: .*Is a --- missing"),
        (b"kind: Job\nname: caf\xe9\n", ":2: this is not UTF-8"),
        (b"```yaml\nkind: Job\n", ":1: .*Markdown fence"),
        ("kind:\xa0Job\nspec: {}\n".encode(), ":2: .*no-break space"),
        (b"# Notes\nkind: Job\n", ":2: .*has no apiVersion"),
        (b"kind: Job\napiversion: batch/v1\n", ':2: .*Change "apiversion" to "apiVersion"'),
        (b'{\n  // A job.\n  "kind": "Job"\n}', ":3: .*Remove the comment"),
        (b"a: &a [*a]\n", r":1: \*a does not refer"),
        (b"[" * 101 + b"]" * 101, ":1: it is nested more than 100"),
    ],
)
def test_what_is_unreadable_gets_file_line_and_cause(file, data, message):
    file.write_bytes(data)
    with pytest.raises(Unreadable, match=f"job.yaml{message}"):
        read_manifests([str(file)])


def test_a_folder_is_read_in_order_without_its_hidden_and_other_files(tmp_path):
    for name in ("b.yml", "a/x.YAML", ".git/config.yaml", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(yaml.safe_dump(job()))
    assert [each.file for each in read_manifests([str(tmp_path)])] == [f"{tmp_path}/a/x.YAML", f"{tmp_path}/b.yml"]
