"""One row of the table of checks serves every occasion."""

import pytest

from tests.core import SETTINGS, cache_of, codes, stored
from tests.manifests import GPU, container, jobset, queue, role, template
from tests.manual.examples import MANIFESTS, example_of
from tests.operator_manifests import lws, ray_cluster, worker_group
from webhook import checks, workloads
from webhook.admission.decide import decide
from webhook.admission.restore import restore_edits
from webhook.admission.stored import check_stored
from webhook.admission.update import review_update
from webhook.checks import Check, Scope
from webhook.model import kinds
from webhook.model.codes import Code, Topic
from webhook.model.finding import error
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

TOO_WIDE = Code("TooWide", Topic.SIZE)
RESOURCES = ("spec", "workerGroupSpecs", 0, "template", "spec", "containers", 0, "resources")


@pytest.fixture
def with_a_new_check(monkeypatch):
    def check_width(plan):
        return [error(TOO_WIDE, "spec", f"{demand.pods} pods.", "Use 2.") for demand in plan.demands if demand.pods > 2]

    monkeypatch.setattr(
        checks, "CHECKS", [*checks.CHECKS, Check(check_width, Scope.SUBMITTED | Scope.STORED, Topic.SIZE)]
    )
    checks.select_checks.cache_clear()
    yield
    checks.select_checks.cache_clear()


def update(old, new, *state):
    cache = cache_of(*state)
    new = restore_edits(kind_of(old), new, old, cache, SETTINGS)
    return new, review_update(kind_of(old), new, old, cache, SETTINGS)


@pytest.mark.usefixtures("with_a_new_check")
def test_a_new_size_check_is_seen_at_create_on_update_and_on_a_stored_workload():
    assert codes(decide(kinds.JOB_SET, jobset(role("a", 3)), cache_of(), SETTINGS).errors) == ["TooWide"]
    old = stored(jobset(role("a", 1)))
    new, decision = update(old, put(old, ("spec", "replicatedJobs", 0, "replicas"), 3))
    assert [(each.code, each.problem) for each in decision.warnings] == [("ScaledTooFar", "3 pods.")]
    assert codes(check_stored(kinds.JOB_SET, new, cache_of(), SETTINGS)) == ["TooWide"]


@pytest.mark.parametrize(
    ("obj", "path"),
    [
        (ray_cluster(worker_group(replicas=3, pod=template(gpus=4)), pod=template(gpus=4)), RESOURCES),
        (
            lws(4, template(gpus=4)),
            ("spec", "leaderWorkerTemplate", "workerTemplate", "spec", "containers", 0, "resources"),
        ),
    ],
)
def test_raising_the_pods_resources_above_the_queue_gets_a_warning(obj, path):
    small = queue(capability={GPU: 16})
    old = stored(obj, small)
    _, decision = update(old, put(old, (*path, "limits", GPU), "8"), small)
    assert (decision.errors, codes(decision.warnings)) == ([], ["ScaledTooFar"])


def test_a_role_whose_pods_cannot_be_made_gets_a_warning_and_does_not_count_until_it_is_corrected():
    def counts(obj):
        workload = workloads.read(kind_of(obj), obj, cache_of())
        return wanted_gangs(StoredWorkload(workload, record_of(obj)), cache_of(), SETTINGS)[0].gang.counts

    broken = worker_group("more", pod=template(container({"cpu": 1}, {"cpu": 2})))
    new, decision = update(stored(ray_cluster()), ray_cluster(worker_group(), broken))
    assert (decision.errors, codes(decision.warnings)) == ([], ["LimitMismatch"])
    assert counts(new) == {"head": 1, "gpu-worker": 2}
    corrected, _ = update(new, ray_cluster(worker_group(), worker_group("more")))
    assert counts(corrected) == {"head": 1, "gpu-worker": 2, "more-worker": 2}


def test_each_check_reports_only_its_own_topics(monkeypatch):
    def watch(row):
        def run(plan):
            for finding in row.run(plan):
                seen.append(finding.code)
                assert finding.code.topic in row.topics, finding.code
                yield finding

        return row._replace(run=run)

    seen = []
    monkeypatch.setattr(
        checks, "select_checks", lambda scope, _: [watch(row) for row in checks.CHECKS if scope & row.scope]
    )
    for file in MANIFESTS.iterdir():
        example_of(file.stem)
    assert len(set(seen)) > 80
