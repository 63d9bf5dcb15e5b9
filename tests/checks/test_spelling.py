"""Labels that name a queue or a limit, and have no effect. Either the user or `doctor` is told."""

import pytest

from tests.core import SETTINGS, admitted, cache_of, codes
from tests.kai import kai_namespace, kai_queue
from tests.manifests import cluster_queue, job, local_queue, namespace, queue, template
from webhook.doctor import limits, namespaces
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys
from webhook.model.tree import put
from webhook.schedulers.kai.options import NODE_POOL

PROJECT = {"project": "vision"}
RIGHT = {
    keys.MAX_TIME_LIMIT: "labels",
    keys.DEFAULT_TIME_LIMIT: "labels",
    keys.MAX_RESOURCES: "annotations",
    keys.MAX_PER_ACCELERATOR: "annotations",
}


def examine(*state):
    cache = cache_of(*state)
    findings = (*namespaces.check(cache, SETTINGS), *limits.check(cache, SETTINGS))
    return [finding for finding in findings if finding.code.endswith("Key") and finding.severity == "error"]


@pytest.mark.parametrize("scheduler", ["none", "coscheduling"])
def test_a_queue_label_gets_a_warning_under_a_scheduler_with_no_queues(scheduler):
    [finding] = admitted(job(labels={keys.QUEUE: "research"}), namespace({keys.SCHEDULER: scheduler})).warnings
    assert (finding.code, finding.field) == ("MisplacedKey", f"metadata.labels[{keys.QUEUE}]")
    assert f'"{scheduler}" has no queues' in finding.problem


def test_beside_kueue_the_warning_names_kueues_label():
    workload = job(pod=template(gpus=0), labels={keys.QUEUE: "team"})
    warnings = admitted(workload, namespace({keys.SCHEDULER: "none"}), local_queue(), cluster_queue()).warnings
    assert [QUEUE_LABEL in finding.fix for finding in warnings if finding.code == "MisplacedKey"] == [True]


def test_a_namespaces_useless_default_queue_is_for_doctor_and_not_for_each_job():
    home = namespace({keys.SCHEDULER: "none", keys.QUEUE: "research"})
    assert admitted(job(), home).warnings == []
    assert [finding.field for finding in examine(home)] == [f"Namespace[ml].metadata.labels[{keys.QUEUE}]"]
    assert examine(namespace({keys.QUEUE: "default"})) == []


@pytest.mark.parametrize(
    ("workload", "field"),
    [
        (job(labels=PROJECT), "metadata.labels[project]"),
        (job(pod=template(labels=PROJECT), labels={"app": "train"}), "spec.template.metadata.labels[project]"),
        (job(pod=template(labels={NODE_POOL: "a100"}), labels={"project": "speech"}), "metadata.labels[project]"),
        (job(labels={"project": "speech"}), None),
        (job(labels={"project": "default-queue"}), None),
        (job(labels=PROJECT | {keys.QUEUE: "default-queue"}), None),
        (job(labels=PROJECT | {"kai.scheduler/queue": "default-queue"}), None),
    ],
)
def test_kais_project_label_gets_a_warning_only_if_it_would_have_chosen_another_queue(workload, field):
    queues = map(kai_queue, ("default-queue", "vision", "speech-a100"))
    warnings = admitted(workload, kai_namespace(), *queues).warnings
    assert [finding.field for finding in warnings if finding.code == "KaiKeyIgnored"] == [field] * bool(field)


def test_the_project_label_means_nothing_under_another_scheduler():
    assert admitted(job(labels=PROJECT), queue("vision"), kai_queue("vision")).warnings == []


@pytest.mark.parametrize("key", RIGHT)
@pytest.mark.parametrize("holder", [namespace(), queue(), kai_queue(), cluster_queue()], ids=lambda obj: obj["kind"])
def test_doctor_finds_a_limit_in_the_wrong_part_of_the_metadata(holder, key):
    wrong = "annotations" if RIGHT[key] == "labels" else "labels"
    state = [namespace({keys.SCHEDULER: "kai"}, name="other")]
    [finding] = examine(*state, put(holder, ("metadata", wrong, key), "8"))
    assert (finding.code, finding.field.partition(".")[2]) == ("MisplacedKey", f"metadata.{wrong}[{key}]")
    assert RIGHT[key].removesuffix("s") in finding.fix
    assert examine(*state, put(holder, ("metadata", RIGHT[key], key), "8")) == []


def test_doctor_finds_a_misspelt_limit_on_a_queue():
    [finding] = examine(put(queue(), ("metadata", "labels", "gangkeeper.io/max-timelimit"), "2h"))
    assert finding.fix == f"Did you mean {keys.MAX_TIME_LIMIT}?"


def test_doctor_finds_a_limit_on_a_local_queue():
    findings = examine(put(local_queue(), ("metadata", "labels", keys.MAX_TIME_LIMIT), "2h"))
    assert (codes(findings), findings[0].field) == (["MisplacedKey"], "LocalQueue ml/team")
