"""What the checks say of a workload that is stored."""

from pathlib import Path

import yaml

from tests.core import SETTINGS, cache_of, codes, stored
from tests.manifests import job, namespace, queue
from webhook.admission.stored import check_stored, warnings_for
from webhook.model import keys, kinds
from webhook.model.tree import put


def test_a_job_that_an_earlier_release_split_is_not_said_to_be_whole():
    text = Path("tests/upgrade/fixtures/e5381f1/single-host-tpu-job.yaml").read_text()
    split = next(each for each in _jobs_in(list(yaml.safe_load_all(text))) if keys.DECISION in str(each["metadata"]))
    split = put(split, ("metadata", "namespace"), "ml")
    assert "TpuNotSplit" not in codes(warnings_for(kinds.JOB, split, cache_of(), SETTINGS))


def _jobs_in(node):
    if isinstance(node, dict) and node.get("kind") == "Job" and "spec" in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _jobs_in(child)


def test_a_fix_suggests_only_allowed_queues_and_the_list_stops_no_stored_job():
    fenced = put(namespace(), ("metadata", "annotations", keys.ALLOWED_QUEUES), "ours")
    others = (fenced, queue("ours"), queue("a-theirs"))
    assert check_stored(kinds.JOB, stored(job()), cache_of(*others), SETTINGS) == []
    closed = put(queue(), ("status", "state"), "Closed")
    [error] = check_stored(kinds.JOB, stored(job()), cache_of(closed, *others), SETTINGS)
    assert '"ours"' in error.fix
    assert "theirs" not in error.fix
