"""Broken gangs and time limits with the real MPI operator, KubeRay and Kueue, on Volcano."""

import pytest

from tests.e2e.manifests import job
from tests.e2e.operator_scenarios import kueue_queue
from tests.e2e.operators import KUBERAY, MPI_OPERATOR, kueue_for
from tests.e2e.projects import VOLCANO
from tests.e2e.recovery_scenarios import (
    SOON,
    count_running,
    events_of,
    lifetime_of,
    lose_node,
    loses_a_node,
    stops_at_its_limit,
)
from tests.e2e.scene import soon
from tests.operator_manifests import mpi_job, ray_cluster, ray_job
from webhook.model import keys
from webhook.model.tree import condition, labels_of

PROJECTS = (VOLCANO, MPI_OPERATOR, KUBERAY, kueue_for())
MAKERS = {
    "mpijob": mpi_job,
    "raycluster": ray_cluster,
    "rayjob": lambda namespace: ray_job(namespace=namespace, shutdownAfterJobFinishes=True),
}


def test_an_mpijob_that_loses_a_node_is_requeued(scene):
    train = mpi_job(namespace=scene.namespace(**{"recovery-timeout": "2s"}))
    loses_a_node(scene, train, launcher=1, worker=2)


@pytest.mark.parametrize("kind", MAKERS)
def test_each_kind_stops_at_its_limit(scene, kind):
    namespace = scene.namespace()
    stops_at_its_limit(scene, MAKERS[kind](namespace=namespace), count_running(scene, namespace))


def test_kueue_stops_its_own_job_and_the_wait_for_quota_does_not_count(scene):
    scene.nodes(3)
    _, labels = kueue_queue(scene, namespace := scene.namespace())
    first = scene.cluster.create(job(namespace, "first", 3, labels=labels | SOON))
    pods = scene.running(first, main=3)
    second = scene.cluster.create(job(namespace, "second", 2, labels=labels | {keys.TIME_LIMIT: "5s"}))
    lose_node(scene, pods[0])
    assert "Kueue manages it" in events_of(scene, first, "BrokenGang")[0]
    assert not lifetime_of(scene, first)
    scene.cluster.delete(first)
    scene.running(second, main=2)
    soon(
        lambda: (
            "MaximumExecutionTime" in condition(scene.kueue_workloads(namespace)["second"], "Evicted").get("reason", "")
        )
    )
    scene.stopped(second)
    assert not lifetime_of(scene, second)
    assert keys.SUSPENDED not in labels_of(scene.cluster.get(second))
