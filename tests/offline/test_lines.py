import json

import pytest
import yaml

from tests.manifests import job, queue
from webhook.offline.files import read_manifests

POD = """\
---
---
# A comment.
apiVersion: v1
kind: Pod
spec:
  containers:
  - &first
    name: a
    resources:
      limits:
        nvidia.com/gpu: 1
  - <<: *first
    name: b
  - *first
"""
OBJECTS = [queue(), job(annotations={"a": '}]"\\😀', "b": ""})]
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
FORMS = {
    "documents": yaml.safe_dump_all(OBJECTS),
    "a List": yaml.safe_dump(LIST),
    "CRLF": yaml.safe_dump_all(OBJECTS).replace("\n", "\r\n"),
    "a JSON List": json.dumps(LIST, indent="\t"),
    "a JSON array": json.dumps(OBJECTS, indent=1),
    "jq's stream": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
}


def last_manifest(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    return read_manifests([str(tmp_path / "file")])[-1]


@pytest.mark.parametrize(
    ("field", "line"),
    [
        ("", 4),
        ("spec.containers", 7),
        ("spec.containers[0].resources.limits[nvidia.com/gpu]", 12),
        ("spec.containers[0].resources.limits.nvidia.com/gpu", 12),
        ("spec.containers[0].resources.requests[cpu]", 10),
        ("spec.containers[1].name", 14),
        ("spec.containers[1].resources", 10),
        ("spec.containers[2]", 15),
        ("spec.containers[2].name", 9),
        ("spec.containers[3].name", 7),
        ("ClusterTrainingRuntime[torch].spec.containers", 4),
    ],
)
def test_a_field_has_its_own_line_or_its_nearest_ancestors(tmp_path, field, line):
    assert last_manifest(tmp_path, POD).line_of(field) == line


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_lines_are_found_in_every_form_of_file(tmp_path, text):
    line = last_manifest(tmp_path, text).line_of("spec.template.spec.containers[0].resources.limits[nvidia.com/gpu]")
    assert "nvidia.com/gpu" in text.split("\n")[line - 1]
