import json

import pytest

from webhook.cluster.managed_fields import load_without_managed_fields


@pytest.mark.parametrize(
    ("kind", "metadata", "is_kept"),
    [("JobList", {}, False), ("PodList", {"ownerReferences": []}, False), ("PodList", {}, True)],
)
def test_only_a_bare_pod_keeps_its_managed_fields(kind, metadata, is_kept):
    item = {"metadata": {"name": "é", **metadata}, "spec": {"a": [1.5, None]}}
    whole = item | {"metadata": item["metadata"] | {"managedFields": [{}]}}
    page = {"kind": kind, "metadata": {"continue": "next"}}
    body = json.dumps(page | {"items": [whole]}).encode()
    assert load_without_managed_fields(body) == page | {"items": [whole if is_kept else item]}


@pytest.mark.parametrize(
    "answer", [{"kind": "Job", "metadata": {"name": "a"}}, {"kind": "JobList", "metadata": {}, "items": None}]
)
def test_any_other_answer_is_read_as_it_is(answer):
    assert load_without_managed_fields(json.dumps(answer).encode()) == answer
