"""Gangkeeper's verdict on seeded jobs, with the real operator and API server as the judge.

Gangkeeper is not installed, so that the jobs which it would refuse reach their operator. A job runs if all of its pods
and Services come to exist. There are no nodes: the test marks each pod as ready.
"""

from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from tests.cluster import Refused, eventually
from tests.core import check, codes
from tests.e2e import generated_operator_jobs as generated
from tests.e2e.generated_operator_jobs import SEED_LABEL, make_sample
from tests.e2e.operators import KUBERAY, LWS, MPI_OPERATOR, TRAINING_OPERATOR
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.tree import labels_of, put
from webhook.workloads.workload import controller_of

FAMILIES = {
    MPI_OPERATOR: generated.mpi_operator,
    KUBERAY: generated.kuberay,
    LWS: generated.leader_worker_set,
    TRAINING_OPERATOR: generated.training_operator,
}
PROJECTS = tuple(FAMILIES)
SEEDS, BATCH = 100, 25
SERVICE = Kind("", ("v1",), "Service", "services")
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
SAYS_IT_MAY_FAIL = {"RejectedByOperator", "NameTooLong", "IncompleteTemplate"}


@pytest.fixture(scope="module", params=PROJECTS, ids=lambda project: project.programs[0])
def projects(request):
    """Each operator gets a cluster of its own, because two of them serve the MPIJob."""
    return [request.param]


def test_no_job_that_the_operator_runs_is_refused(cluster, programs, projects, record_property):
    (project,) = projects
    family, outcomes, markers = FAMILIES[project], {}, count(SEEDS)
    for start in range(0, SEEDS, BATCH):
        namespace = cluster.namespace()
        samples = {seed: make_sample(family, seed, namespace) for seed in range(start, start + BATCH)}
        stored = {seed: sample for seed, sample in samples.items() if _create(cluster, sample)}
        running = _settle(cluster, family, namespace, stored, markers)
        for seed, sample in samples.items():
            fate = "runs" if seed in running else "fails later" if seed in stored else "is rejected at once"
            outcomes[seed] = (fate, _judge(sample), sample.changes)
        for seed in stored:
            cluster.delete(samples[seed].obj)

    tally = Counter(outcome[:2] for outcome in outcomes.values())
    for (fate, verdict), jobs in sorted(tally.items()):
        record_property(f"{project.programs[0]}: {fate}, {verdict}", jobs)
    for seed, (fate, verdict, changes) in outcomes.items():
        if (fate, verdict) == ("fails later", "passed"):
            record_property(f"{project.programs[0]}: missed seed {seed}, {changes}", 1)
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome[:2] == ("runs", "refused")} == {}
    assert tally["runs", "passed"] >= 25  # The control: the operator works.
    assert tally["fails later", "refused"] >= 10
    assert tally["fails later", "passed"] <= 5


def _judge(sample):
    result = check(put(sample.obj, ("metadata", "namespace"), "ml"))
    return "refused" if result.errors else "warned" if SAYS_IT_MAY_FAIL & set(codes(result.warnings)) else "passed"


def _create(cluster, sample):
    try:
        return cluster.create(sample.obj)
    except Refused as refusal:
        if refusal.status not in (400, 403, 422):
            raise
        return None


def _settle(cluster, family, namespace, samples, markers):
    """Return the seeds that run, once a sound job has gone all the way while nothing happened to the others."""
    before = None
    while True:
        seed = next(markers)
        marker = make_sample(family, seed, namespace, is_sound=True)
        cluster.create(marker.obj)
        eventually(lambda: _runs(marker, *_observe(cluster, namespace, {seed: marker})[seed]), 180, 0.5)  # noqa: B023
        if (now := _observe(cluster, namespace, samples)) == before:
            return {seed for seed, sample in samples.items() if _runs(sample, *now[seed])}
        before = now


def _observe(cluster, namespace, samples):
    """Mark the new pods as ready, and count each sample's pods and Services."""
    pods = cluster.list(kinds.POD, namespace)
    for pod in pods:
        if pod["status"]["phase"] == "Pending":
            with suppress(Refused):
                cluster.patch_status(pod, READY)
    by_seed = Counter(labels_of(pod).get(SEED_LABEL) for pod in pods)
    by_owner = Counter((controller_of(service) or {}).get("name") for service in cluster.list(SERVICE, namespace))
    return {seed: (by_seed[str(seed)], by_owner[sample.obj["metadata"]["name"]]) for seed, sample in samples.items()}


def _runs(sample, pods, services):
    return pods >= sample.pods and services >= sample.services
