import pytest

from tests.core import SETTINGS, admitted, cache_of, check, codes
from tests.manifests import cluster_queue, container, job, local_queue, manifest, namespace, queue, template
from webhook.admission.update import review_update
from webhook.model import keys, kinds
from webhook.model.tree import put
from webhook.workloads.kinds.cronjob import CRON_JOB

TYPO = job(labels={keys.QUEUE: "reserch"})


def cron_job(made, namespace="ml", labels=None):
    template = {"metadata": {"labels": made["metadata"].get("labels") or {}}, "spec": made["spec"]}
    return manifest(CRON_JOB, "nightly", namespace, labels, spec={"schedule": "0 2 * * *", "jobTemplate": template})


@pytest.mark.parametrize(
    ("made", "state"),
    [
        (job(), []),
        (TYPO, [queue("research")]),
        (job(pod=template(priorityClassName="gone", schedulerName="other")), []),
        (job(pod=template(container({"cpu": "many"}))), []),
        (job(3), [local_queue("default"), cluster_queue(), manifest(kinds.FLAVOR, "gpus")]),
    ],
)
def test_a_template_gets_its_jobs_findings_as_warnings_and_is_not_changed(made, state):
    of_job, result = check(made, *state), admitted(cron_job(made), *state)
    expected = {(each.code, f"spec.jobTemplate.{each.field}", each.fix) for each in of_job.errors + of_job.warnings}
    assert {(each.code, each.field, each.fix) for each in result.warnings} == expected
    assert (result.obj, result.gangs) == (cron_job(made), ())


@pytest.mark.parametrize(
    ("mode", "leads"),
    [("enforce", ["(each Job will be refused"]), ("warn", ["(warn mode; enforce would refuse this"]), ("off", [])],
)
def test_the_warning_says_what_will_happen_to_the_jobs(mode, leads):
    warnings = admitted(cron_job(TYPO), namespace({keys.MODE: mode})).warnings
    assert [each.message.partition(")")[0] for each in warnings] == leads


def test_an_update_gets_the_same_warnings():
    decision = review_update(CRON_JOB, cron_job(TYPO), cron_job(job()), cache_of(), SETTINGS)
    assert (decision.errors, codes(decision.warnings)) == ([], ["QueueNotFound"])


def test_a_label_on_the_cronjob_itself_is_misplaced_unless_the_template_has_it_too():
    labels = {keys.QUEUE: "default"}
    assert codes(admitted(cron_job(job(), labels=labels)).warnings) == ["MisplacedKey"]
    assert admitted(cron_job(job(labels=labels), labels=labels)).warnings == []


@pytest.mark.parametrize("path", [("spec", "jobTemplate"), ("spec", "jobTemplate", "metadata"), ("metadata", "labels")])
def test_even_a_cronjob_that_cannot_be_read_is_not_refused(path):
    assert codes(admitted(put(cron_job(job()), path, 3)).warnings) == ["InvalidField"]


@pytest.mark.parametrize(("in_template", "expected"), [(None, ["MisplacedKey"]), ("default", [])])
def test_a_queue_annotation_on_the_cron_job_itself_does_not_reach_its_jobs(in_template, expected):
    path = ("metadata", "annotations", keys.QUEUE_NAME)
    obj = put(put(cron_job(job()), path, "default"), ("spec", "jobTemplate", *path), in_template)
    assert codes(admitted(obj).warnings) == expected
