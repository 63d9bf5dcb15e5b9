import os

import pytest
import yaml

from tests.manifests import job
from webhook.offline.documents import Unreadable
from webhook.offline.files import read_input, read_manifests

JOB = yaml.safe_dump(job())
NO_MANIFESTS = {
    "a model's config": b'{"hidden_size": 512, "kind": "llama"}',
    "a list of words": b'["a", "b"]',
    "JSON with comments": b'{\n  // A comment.\n  "a": [1}\n',
    "Chart.yaml": b"apiVersion: v2\nname: jobs\n",
    "Latin-1": b"name: caf\xe9\n",
    "binary": b"\x00\x01\xff\xfe\x80",
    "empty": b"",
}
TEMPLATES = {
    "a template with a condition": f"{{{{- if .Values.on }}}}\n# A job.\n{JOB}{{{{- end }}}}\n".encode(),
    "a template with a value": JOB.replace("parallelism: 2", "parallelism: {{ .Values.pods }}").encode(),
    "a template with nested quotes": JOB.replace("trainer:1", '"{{ include "image" . }}"').encode(),
    "a template that is valid YAML": JOB.replace("name: train", "name: train-{{ run }}").encode(),
}
BROKEN_MANIFESTS = {
    "a tab": (JOB + "\tsuspend: true\n").encode(),
    "a tab, and braces in a value": (JOB.replace("trainer:1", '"{{x}}"') + "\tsuspend: true\n").encode(),
    "JSON that is cut short": b'{"apiVersion": "batch/v1", "kind": "Job", "spec": {',
    "Latin-1": JOB.encode() + b"# caf\xe9\n",
    "UTF-16 with a tab": (JOB + "\tsuspend: true\n").encode("utf-16"),
    "no apiVersion": JOB.replace("apiVersion: batch/v1\n", "").encode(),
    "no kind": JOB.replace("kind: Job\n", "").encode(),
    "a stray separator": JOB.replace("\nspec:", "\n---\nspec:").encode(),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("data", NO_MANIFESTS.values(), ids=NO_MANIFESTS)
def test_a_file_that_is_no_manifest_is_skipped(tmp_path, data):
    (tmp_path / "job.yaml").write_text(JOB)
    (tmp_path / "other.yaml").write_bytes(data)
    manifests, skipped, *failures = read_input([str(tmp_path)])
    assert ([each.obj for each in manifests], skipped) == ([job()], [str(tmp_path / "other.yaml")])
    assert failures == [[], []]


@pytest.mark.parametrize("data", TEMPLATES.values(), ids=TEMPLATES)
def test_a_template_is_named_as_unrendered(tmp_path, data):
    (tmp_path / "job.yaml").write_bytes(data)
    given = read_input([str(tmp_path)])
    assert (given.manifests, given.unreadable) == ([], [])
    assert [failure.file for failure in given.unrendered] == [str(tmp_path / "job.yaml")]


@pytest.mark.parametrize("data", BROKEN_MANIFESTS.values(), ids=BROKEN_MANIFESTS)
def test_a_broken_manifest_is_an_error(tmp_path, data):
    (tmp_path / "job.yaml").write_bytes(data)
    with pytest.raises(Unreadable, match=r"job.yaml:\d+: "):
        read_manifests([str(tmp_path)])


def test_a_file_that_is_named_is_never_skipped(tmp_path):
    write(tmp_path, {"config.json": '{"layers": 4}'})
    with pytest.raises(Unreadable, match="not a Kubernetes object"):
        read_manifests([str(tmp_path / "config.json")])


def test_a_charts_templates_are_skipped_even_if_they_are_valid_yaml(tmp_path):
    template = JOB.replace("trainer:1", '"{{ .Values.image }}"')
    write(tmp_path, {"Chart.yaml": "name: a", "templates/a.yaml": template, "templates/plain.yaml": JOB})
    assert [each.file for each in read_input([str(tmp_path)]).manifests] == [str(tmp_path / "templates/plain.yaml")]


def test_a_kustomization_and_its_patches_are_skipped_and_its_resources_are_not(tmp_path):
    kustomization = "resources: [../job.yaml]\npatches: [{path: a.yaml}]\npatchesStrategicMerge: [../b.yaml]\n"
    write(tmp_path, {"prod/kustomization.yaml": kustomization, "prod/a.yaml": JOB, "b.yaml": JOB, "job.yaml": JOB})
    assert [each.file for each in read_input([str(tmp_path)]).manifests] == [str(tmp_path / "job.yaml")]


def test_a_link_that_leads_nowhere_does_not_stop_its_folder(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    (tmp_path / "built.yaml").symlink_to("missing.yaml")
    assert [each.obj for each in read_input([str(tmp_path)]).manifests] == [job()]


@pytest.mark.parametrize(
    ("kustomization", "is_unrendered"),
    [
        ("resources: [job.yaml]", False),
        ("resources: [job.yaml]\nnamespace: prod", True),
        ("resources: [job.yaml, ../base]", True),
        ("resources: [", True),
    ],
)
def test_a_kustomization_needs_rendering_unless_it_only_lists_what_was_read(tmp_path, kustomization, is_unrendered):
    write(tmp_path, {"kustomization.yaml": kustomization, "job.yaml": JOB})
    assert len(read_input([str(tmp_path)]).unrendered) == is_unrendered


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read every folder")
@pytest.mark.parametrize("permissions", [0o000, 0o400])
def test_a_folder_that_may_not_be_read_is_not_passed_over(tmp_path, permissions):
    write(tmp_path, {"private/job.yaml": JOB, "job.yaml": JOB})
    (tmp_path / "private").chmod(permissions)
    given = read_input([str(tmp_path)])
    (tmp_path / "private").chmod(0o700)
    assert (len(given.manifests), [failure.cause for failure in given.unreadable]) == (1, ["permission denied"])
