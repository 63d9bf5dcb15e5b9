"""The LeaderWorkerSet, run by its real controller."""

from collections import Counter

import pytest

from tests.e2e import operator_scenarios as scenarios
from tests.e2e.operator_scenarios import apply, apply_again, gangs_are, is_quiet, replace_a_pod, status_of, uids
from tests.e2e.operators import LWS, kueue_for
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import is_bound, soon
from tests.manifests import template
from tests.operator_manifests import lws
from webhook.model.tree import labels_of, put
from webhook.sandbox.release import wait_until_admitting

OPERATOR = LWS
PROJECTS = (VOLCANO, OPERATOR, kueue_for("leaderworkerset.x-k8s.io/leaderworkerset"))


def bound_in_each_replica(scene, workload):
    pods = filter(is_bound, scene.pods(workload))
    return sorted(Counter(labels_of(pod)["leaderworkerset.sigs.k8s.io/group-index"] for pod in pods).values())


def test_two_sets_deadlock_only_without_gangkeeper(scene):
    scenarios.deadlocks_only_without_gangkeeper(scene, lws, main=3)


def test_each_replica_is_placed_whole_or_not_at_all(scene):
    scene.nodes(7)
    workload = scene.cluster.create(lws(3, namespace=scene.namespace(), leader=template(), replicas=3))
    soon(lambda: len(scene.pods(workload)) == 9 and bound_in_each_replica(scene, workload) == [3, 3])
    scene.nodes(1)
    scene.another_round("volcano")
    assert bound_in_each_replica(scene, workload) == [3, 3]
    assert status_of(scene, workload) == ("Running", None)

    scene.nodes(1)
    scene.running(workload, main=9)


def test_a_set_runs_through_a_scaling_a_failed_pod_and_a_rollout(scene, gangkeeper, tight_namespace, own_gangs):
    namespace = tight_namespace
    file = lws(2, namespace=namespace, leader=template())
    stored = apply(scene, file)
    pods = scene.running(file, main=2)
    gangs_are(scene, namespace, 2)
    assert apply_again(scene, file)["spec"] == stored["spec"]
    is_quiet(scene, gangkeeper, namespace)
    assert uids(scene.pods(file)) == uids(pods)

    scene.cluster.patch(file, {"spec": {"replicas": 2}}, subresource="scale")
    pods = replace_a_pod(scene, file, scene.kubelet.fail, main=4)
    gangs_are(scene, namespace, *((2, 2) if own_gangs else (2,)))

    image = ("spec", "leaderWorkerTemplate", "workerTemplate", "spec", "containers", 0, "image")
    apply(scene, put(file, image, "trainer:2"))
    soon(lambda: uids(scene.running(file, main=4)).isdisjoint(uids(pods)))
    assert status_of(scene, file) == ("Running", None)

    scene.cluster.patch(file, {"spec": {"replicas": 0}}, subresource="scale")
    scene.stopped(file)


@pytest.mark.parametrize("leader", [None, template()], ids=["one-template", "two-templates"])
def test_workers_that_wait_for_their_leader_are_placed_together(scene, leader):
    scene.nodes(3)
    scene.nodes(1, {"nvidia.com/gpu": 4})  # This is enough for Volcano to admit the group, but too small for a pod.
    workload = scene.cluster.create(lws(4, namespace=scene.namespace(), leader=leader, startupPolicy="LeaderReady"))
    soon(lambda: len(scene.pods(workload)) == 4)
    scene.another_round("volcano")
    assert bound_in_each_replica(scene, workload) == [1]

    scene.nodes(1)
    scene.running(workload, main=4)


def test_a_replica_restarts_while_gangkeeper_is_down(scene, gangkeeper):
    scene.nodes(3)
    workload = scene.cluster.create(lws(namespace=scene.namespace()))
    pods = scene.running(workload, main=3)

    gangkeeper.replica.kill()
    try:
        # The controller restarts the replica only if it sees the failed pod being deleted, which can be over at once.
        leader, *_, worker = pods
        scene.cluster.patch(worker, {"metadata": {"finalizers": ["example.com/until-seen"]}})
        scene.kubelet.fail(worker)
        soon(lambda: uids([leader]).isdisjoint(uids(scene.pods(workload))))
        scene.cluster.patch(worker, {"metadata": {"finalizers": None}})
        soon(lambda: uids(scene.running(workload, main=3)).isdisjoint(uids(pods)))
    finally:
        gangkeeper.replica.start()
        wait_until_admitting(gangkeeper.release, gangkeeper.replica.process)


def test_a_set_runs_under_kueue(scene):
    scenarios.runs_under_kueue(scene, lws, main=3)


def test_a_set_from_before_gangkeeper_is_not_rolled(scene):
    replicas = ("spec", "replicas")
    scenarios.is_left_alone_if_it_is_older(scene, lws, replicas, main=3)
