"""Broken gangs and time limits of Jobs, JobSets, TrainJobs and Volcano Jobs, on the recommended Volcano."""

from collections import Counter

import pytest

from tests.cluster import unique
from tests.e2e.manifests import GPU, job, jobset, manifest, pod_spec, role, trainjob
from tests.e2e.programs import hierarchical_volcano_config, start_volcano_scheduler
from tests.e2e.projects import JOBSET, TRAINER, VOLCANO
from tests.e2e.recovery_scenarios import (
    SOON,
    count_running,
    events_of,
    label,
    lifetime_of,
    lose_node,
    loses_a_node,
    stops_at_its_limit,
)
from tests.e2e.scene import holds, is_bound, soon
from tests.manifests import resource_quota, volcano_job
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig, put

PROJECTS = (VOLCANO, JOBSET, TRAINER)
SURVIVES_EVICTION = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
MAKERS = {
    "job": lambda namespace, **options: job(namespace, "train", 3, **options),
    "jobset": lambda namespace, **options: jobset(namespace, "train", role("main", 1, replicas=3), **options),
    "trainjob": lambda namespace, **options: trainjob(namespace, "train", "torch-distributed", 3, {GPU: 8}, **options),
    "vcjob": lambda namespace: volcano_job(3, namespace=namespace),
}


@pytest.fixture
def evicting(programs):
    yield lambda actions: start_volcano_scheduler(programs, hierarchical_volcano_config(actions))
    start_volcano_scheduler(programs, hierarchical_volcano_config())


def test_a_job_that_loses_a_node_is_requeued_and_only_the_crash_counts(scene, scheduler):
    train = loses_a_node(scene, MAKERS["job"](scene.namespace(scheduler), labels=SOON, backoffLimit=1), main=3)
    assert scene.cluster.get(train)["status"]["failed"] == 1


@pytest.mark.parametrize(("kind", "name"), [("jobset", "main"), ("trainjob", "node")])
def test_other_kinds_that_lose_a_node_are_requeued(scene, runtimes, kind, name):
    loses_a_node(scene, MAKERS[kind](scene.namespace(), labels=SOON), **{name: 3})


def test_a_dead_nodes_pod_that_never_goes_does_not_hold_up_the_requeue(scene):
    scene.nodes(3)
    train = scene.cluster.create(
        job(scene.namespace(), "train", 3, pod_spec(terminationGracePeriodSeconds=1), labels=SOON)
    )
    lost = scene.running(train, main=3)[0]
    scene.kubelet.dead_nodes.add(lost["spec"]["nodeName"])
    lose_node(scene, lost)
    events_of(scene, train, "Requeued")
    events_of(scene, train, "Resumed", timeout=120)
    scene.nodes(1)
    scene.running(train, main=3)
    assert scene.cluster.get(lost)["status"]["phase"] == "Running"
    scene.kubelet.dead_nodes.clear()
    scene.kubelet.kill(lost)


def test_each_requeue_names_a_missing_image_and_the_job_runs_once_it_exists(scene):
    scene.nodes(3)
    image = f"example.com/{unique('missing')}"
    scene.kubelet.missing_images.add(image)
    roles = role("main", 2), role("other", 1, put(pod_spec(), ("containers", 0, "image"), image))
    train = scene.cluster.create(jobset(scene.namespace(), "train", *roles, labels=SOON))
    first, second = events_of(scene, train, "Requeued", 2)
    assert image in first
    assert image in second
    assert "resumes it in 5m" in second
    soon(lambda: not scene.pods(train))
    scene.kubelet.missing_images.clear()
    label(scene, train, keys.RECOVERY_TIMEOUT, "never")  # This saves the test the pause.
    scene.running(train, main=2, other=1)


def test_two_gangs_that_share_a_resource_quota_run_one_after_the_other(scene):
    namespace = scene.namespace()
    quota = scene.provide(resource_quota({f"requests.{GPU}": "32"}, namespace))
    soon(lambda: dig(scene.cluster.get(quota), "status", "used"))
    older = scene.cluster.create(job(namespace, "a", 3, labels=SOON, suspend=True))
    younger = scene.cluster.create(job(namespace, "b", 3, labels=SOON, suspend=True))
    scene.cluster.patch(younger, {"spec": {"parallelism": 2, "suspend": False}})  # So each gets half of the quota.
    soon(lambda: len(scene.pods(younger)) == 2)
    scene.suspend(older, False)
    soon(lambda: len(scene.pods(older)) == 2)
    scene.cluster.patch(younger, {"spec": {"parallelism": 3}})
    scene.nodes(4)
    scene.kubelet.succeed(*scene.running(older, main=3))
    scene.running(younger, main=3)
    assert "job/a" in events_of(scene, younger, "Requeued")[0]


def urgent_job(scene, namespace, pods):
    name = scene.provide(manifest(kinds.PRIORITY_CLASS, unique("urgent"), value=1000))["metadata"]["name"]
    return soon(lambda: scene.cluster.create(job(namespace, "urgent", pods, pod_spec(priorityClassName=name))))


def test_a_gang_that_preempt_has_cut_gives_back_the_rest(scene, evicting):
    evicting("enqueue, allocate, preempt, backfill")
    scene.nodes(3)
    train = scene.cluster.create(job(namespace := scene.namespace(), "train", 3, labels=SOON))
    scene.running(train, main=3)
    pods = scene.running(urgent_job(scene, namespace, 1), main=1)
    assert "2 of the 3 pods" in events_of(scene, train, "Requeued")[0]
    scene.placed(train)
    scene.kubelet.succeed(*pods)
    scene.running(train, main=3)


@pytest.mark.parametrize("policy", [None, SURVIVES_EVICTION], ids=["plain", "with a podFailurePolicy"])
def test_gangpreempt_evicts_a_whole_gang_which_counts_against_its_backoff_limit(scene, evicting, policy):
    evicting("enqueue, allocate, backfill, gangpreempt, gangreclaim")
    scene.nodes(3)
    train = job(namespace := scene.namespace(), "train", 3, backoffLimit=2)
    train = scene.cluster.create(put(train, ("spec", "podFailurePolicy"), policy))
    scene.running(train, main=3)
    pods = scene.running(urgent_job(scene, namespace, 1), main=1)
    soon(lambda: not any(map(is_bound, scene.pods(train))))
    scene.kubelet.succeed(*pods)
    if policy:
        scene.running(train, main=3)
    else:
        soon(lambda: holds(scene.cluster.get(train), "Failed"))


def test_a_queue_borrows_idle_gpus_and_gives_a_whole_gang_back(scene, evicting):
    evicting("enqueue, allocate, backfill, gangpreempt, gangreclaim")
    scene.nodes(4)
    borrower, lender = scene.namespace_with_queue(32), scene.namespace_with_queue(32)
    for name in (borrower, lender):
        scene.cluster.patch(Ref(kinds.QUEUE, name), {"spec": {"deserved": {GPU: 16}, "reclaimable": True}})
    both = [scene.cluster.create(job(borrower, name, 2, podFailurePolicy=SURVIVES_EVICTION)) for name in "ab"]
    for train in both:
        scene.running(train, main=2)
    scene.running(scene.cluster.create(job(lender, "own", 2)), main=2)
    soon(lambda: sorted(sum("nodeName" in pod["spec"] for pod in scene.pods(train)) for train in both) == [0, 2])


def test_small_pods_are_packed_so_that_whole_nodes_stay_free(scene):
    scene.nodes(4)
    namespace = scene.namespace()
    sweep = scene.cluster.create(job(namespace, "sweep", 10, pod_spec({GPU: 1, "cpu": 4}), completionMode="NonIndexed"))
    assert sorted(Counter(pod["spec"]["nodeName"] for pod in scene.running(sweep, main=10)).values()) == [2, 8]
    scene.running(scene.cluster.create(job(namespace, "train", 2)), main=2)


@pytest.mark.parametrize("kind", MAKERS)
def test_each_kind_stops_at_its_limit_and_the_wait_does_not_count(scene, runtimes, kind):
    namespace = scene.namespace()
    stops_at_its_limit(scene, MAKERS[kind](namespace), count_running(scene, namespace))


def test_the_time_adds_up_over_a_requeue(scene):
    train = loses_a_node(scene, MAKERS["job"](scene.namespace(), labels=SOON | {keys.TIME_LIMIT: "1h"}), main=3)
    lifetime = soon(lambda: (stored := lifetime_of(scene, train)).get("runningSince") and stored)
    assert lifetime["runSeconds"] >= 2
    label(scene, train, keys.TIME_LIMIT, f"{lifetime['runSeconds'] + 3}s")
    events_of(scene, train, "TimeLimitReached")
    stopped = lifetime_of(scene, train)
    assert stopped["runSeconds"] == lifetime["runSeconds"] + stopped["stoppedAt"] - lifetime["runningSince"]
