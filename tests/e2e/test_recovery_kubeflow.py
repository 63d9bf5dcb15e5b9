"""Broken gangs and time limits of Kubeflow's v1 jobs, with the real training-operator and KAI."""

import time

import pytest

from tests.e2e.kai import KAI
from tests.e2e.manifests import job, jobset, pod_spec, role
from tests.e2e.operators import TRAINING_OPERATOR
from tests.e2e.projects import JOBSET
from tests.e2e.recovery_scenarios import SOON, count_running, events_of, lifetime_of, loses_a_node, stops_at_its_limit
from tests.e2e.scene import soon
from tests.kai import kai_queue
from tests.manifests import resource_quota
from tests.operator_manifests import kubeflow_job, pytorch_job
from webhook.model import keys
from webhook.model.tree import dig, labels_of

PROJECTS = (KAI, JOBSET, TRAINING_OPERATOR)


def test_a_job_that_loses_a_node_is_requeued(scene):
    loses_a_node(scene, job(scene.namespace("kai"), "train", 3, labels=SOON), main=3)


def test_a_pytorchjob_that_loses_a_node_is_requeued(scene):
    train = pytorch_job(namespace=scene.namespace("kai", **{"recovery-timeout": "2s"}), restart="ExitCode")
    loses_a_node(scene, train, master=1, worker=2)


def test_two_staged_jobs_that_hold_each_others_quota_run_one_after_the_other(scene):
    quota = scene.provide(resource_quota({"limits.cpu": "3"}, namespace := scene.namespace("kai")))
    soon(lambda: dig(scene.cluster.get(quota), "status", "used"))
    stages = role("first", 1, pod_spec({"cpu": 1})), role("main", 1, pod_spec({"cpu": 2}), after={"first": "Ready"})
    older, younger = (scene.cluster.create(jobset(namespace, name, *stages, labels=SOON)) for name in "ab")
    soon(lambda: scene.pods(older) and scene.pods(younger))
    scene.nodes(1)
    assert "jobset/a" in events_of(scene, younger, "Requeued")[0]
    scene.kubelet.succeed(*scene.running(older, first=1, main=1))
    scene.running(younger, first=1, main=1)


def test_two_staged_jobs_that_hold_each_others_room_in_a_queue_run_one_after_the_other(scene):
    scene.provide(kai_queue("two-nodes", gpu={"limit": 16}))
    namespace = scene.namespace("kai", queue="two-nodes", **{"recovery-timeout": "2s"})
    stages = (
        role("first", 1, pod_spec(nodeSelector={"stage": "first"})),
        role("main", 1, pod_spec(nodeSelector={"stage": "main"}), after={"first": "Ready"}),
    )
    ends = {"operator": "All", "targetReplicatedJobs": ["main"]}
    manifests = [jobset(namespace, name, *stages, successPolicy=ends) for name in "ab"]
    older, younger = (soon(lambda obj=obj: scene.cluster.create(obj)) for obj in manifests)
    scene.nodes(2, labels={"stage": "first"})  # No second stage fits these, so both first stages start.
    assert 'queue "two-nodes" and the older jobset/a' in events_of(scene, younger, "Requeued")[0]
    soon(lambda: not scene.pods(younger))
    gone_at = time.time()
    soon(lambda: time.time() > gone_at + 7)  # Without a rival, the leader would have resumed it within 5 seconds.
    assert labels_of(scene.cluster.get(younger))[keys.SUSPENDED] == "requeue"
    scene.nodes(1, labels={"stage": "main"})
    pods = scene.running(older, first=1, main=1)
    events_of(scene, younger, "Resumed")
    assert not lifetime_of(scene, older).get("requeues")
    scene.kubelet.succeed(*pods)
    scene.running(younger, first=1, main=1)


@pytest.mark.parametrize("form", ["PyTorchJob", "TFJob", "MPIJob-v1"])
def test_each_kind_stops_at_its_limit(scene, form):
    namespace, first = scene.namespace("kai"), {"PyTorchJob": "Master", "TFJob": "Chief", "MPIJob-v1": "Launcher"}[form]
    train = kubeflow_job(form, {first: 1, "Worker": 2}, namespace=namespace)
    stops_at_its_limit(scene, train, count_running(scene, namespace))
