"""Kueue holds the quota and Volcano only gangs. No test here writes a Volcano Queue."""

import pytest

from tests.cluster import unique
from tests.e2e.manifests import (
    GPU,
    KUEUE_QUEUE,
    TPU,
    jax_on_tpu7x,
    job,
    jobset,
    manifest,
    pod_spec,
    resource_group,
    role,
    tpu7x_labels,
    tpu7x_spec,
    trainjob,
)
from tests.e2e.projects import JOBSET, KUEUE, TRAINER, VOLCANO
from tests.e2e.scene import holds, soon
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig, labels_of

PROJECTS = (VOLCANO, JOBSET, TRAINER, KUEUE)
KUEUE_CLASS = "kueue.x-k8s.io/priority-class"

FORMS = {
    "Job": ("main", lambda namespace, name, labels: job(namespace, name, 3, labels=labels)),
    "JobSet": ("node", lambda namespace, name, labels: jobset(namespace, name, role("node", 3), labels=labels)),
    "TrainJob": (
        "node",
        lambda namespace, name, labels: trainjob(namespace, name, "torch-distributed", 3, {GPU: 8}, labels=labels),
    ),
}


@pytest.fixture
def namespace(scene, runtimes):
    return scene.namespace()


def mirrored_queue(scene, namespace, quota, local_name=None, **spec):
    """Returns the labels that submit to it."""
    name = unique("team")
    scene.provide(manifest(kinds.FLAVOR, name))
    spec |= {"namespaceSelector": {}, "resourceGroups": [resource_group({name: quota})]}
    scene.provide(manifest(kinds.CLUSTER_QUEUE, name, labels={keys.MIRROR: "true"}, spec=spec))
    scene.local_queue(namespace, name, local_name)
    return {KUEUE_QUEUE: name}


@pytest.mark.parametrize("form", FORMS)
def test_an_admitted_job_waits_whole_in_the_mirror_of_its_cluster_queue(scene, namespace, form):
    role_name, make = FORMS[form]
    scene.nodes(2)
    queue = mirrored_queue(scene, namespace, {GPU: 32})
    workload = scene.cluster.create(make(namespace, "train", queue))

    scene.held(workload, 3)
    (group,) = soon(lambda: scene.groups(namespace))
    assert (group["spec"]["queue"], group["spec"]["minMember"]) == (queue[KUEUE_QUEUE], 3)
    assert "minResources" not in group["spec"]
    assert scene.cluster.get(Ref(kinds.QUEUE, queue[KUEUE_QUEUE]))["spec"]["capability"] == {GPU: "32"}

    scene.nodes(1)
    scene.kubelet.succeed(*scene.running(workload, **{role_name: 3}))
    scene.completed(workload)


@pytest.mark.parametrize("form", FORMS)
def test_a_preempted_job_gives_up_its_group_and_is_admitted_again(scene, namespace, form):
    role_name, make = FORMS[form]
    scene.nodes(4)
    queue = mirrored_queue(scene, namespace, {GPU: 32}, preemption={"withinClusterQueue": "LowerPriority"})
    high = scene.provide(manifest(kinds.WORKLOAD_PRIORITY_CLASS, unique("high"), value=100))["metadata"]["name"]
    routine = scene.cluster.create(make(namespace, "routine", queue))
    scene.running(routine, **{role_name: 3})

    urgent = scene.cluster.create(make(namespace, "urgent", queue | {KUEUE_CLASS: high}))

    pods = scene.running(urgent, **{role_name: 3})
    assert holds(scene.kueue_workloads(namespace)["routine"], "Preempted")
    assert not scene.pods(routine)
    soon(lambda: [each["metadata"]["ownerReferences"][0]["name"] for each in scene.groups(namespace)] == ["urgent"])
    scene.kubelet.succeed(*pods)
    scene.kubelet.succeed(*scene.running(routine, **{role_name: 3}))
    scene.completed(routine)


def test_volcano_lets_through_what_kueue_lends_and_kueue_takes_it_back(scene, namespace):
    scene.nodes(4)
    cohort = {"cohortName": unique("cohort"), "namespaceSelector": {}, "preemption": {"reclaimWithinCohort": "Any"}}
    flavor = scene.provide(manifest(kinds.FLAVOR, unique("gpu")))["metadata"]["name"]
    spec = cohort | {"resourceGroups": [resource_group({flavor: {GPU: 16}})]}
    borrowing, lending = unique("borrowing"), unique("lending")
    for name in (borrowing, lending):
        scene.provide(manifest(kinds.CLUSTER_QUEUE, name, labels={keys.MIRROR: "true"}, spec=spec))
        scene.local_queue(namespace, name)
    borrower = scene.cluster.create(job(namespace, "borrower", 4, labels={KUEUE_QUEUE: borrowing}))
    scene.running(borrower, main=4)

    owner = scene.cluster.create(job(namespace, "owner", 2, labels={KUEUE_QUEUE: lending}))

    scene.kubelet.succeed(*scene.running(owner, main=2))
    scene.kubelet.succeed(*scene.running(borrower, main=4))
    scene.completed(borrower)


@pytest.mark.parametrize("form", ["JobSet", "Job"])
def test_a_tpu7x_job_is_split_and_kueue_does_not_evict_it_for_that(scene, namespace, form):
    scene.nodes(2, {TPU: 4}, tpu7x_labels())
    queue = mirrored_queue(scene, namespace, {TPU: 8, "cpu": 400, "memory": "1600Gi"})
    as_jobset = jobset(namespace, "tpu", role("main", 2, tpu7x_spec()), labels=queue)
    workload = as_jobset if form == "JobSet" else job(namespace, "tpu", 2, tpu7x_spec(), labels=queue)
    scene.cluster.create(workload)
    admitted = soon(lambda: scene.kueue_workloads(namespace).get("tpu"))

    pods = scene.running(workload, main=2)

    for pod in pods:
        assert [each["resources"]["limits"][TPU] for each in pod["spec"]["containers"]] == ["2", "2"]
    scene.kubelet.succeed(*pods)
    scene.completed(workload)
    soon(lambda: holds(scene.cluster.get(admitted), "Finished"))
    finished = scene.cluster.get(admitted)
    assert finished["metadata"]["uid"] == admitted["metadata"]["uid"]
    assert not dig(finished, "status", "schedulingStats", "evictions")
    assert len(scene.kubelet.started(namespace)) == 2


@pytest.mark.parametrize("form", FORMS)
def test_a_job_that_kueue_puts_in_the_default_local_queue_goes_to_its_mirror(scene, namespace, form):
    role_name, make = FORMS[form]
    scene.nodes(3)
    queue = mirrored_queue(scene, namespace, {GPU: 32}, local_name="default")
    soon(lambda: KUEUE_QUEUE in labels_of(scene.cluster.dry_run(make(namespace, "train", None))))
    workload = scene.cluster.create(make(namespace, "train", None))

    scene.running(workload, **{role_name: 3})

    assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [queue[KUEUE_QUEUE]]


def test_a_waiting_job_that_is_moved_to_another_queue_runs_in_that_mirror(scene, namespace):
    scene.nodes(2)
    stopped = mirrored_queue(scene, namespace, {GPU: 16}, stopPolicy="Hold")
    other = mirrored_queue(scene, namespace, {GPU: 16})
    workload = scene.cluster.create(jobset(namespace, "moved", role("workers", 2), labels=stopped))

    scene.cluster.patch(workload, {"metadata": {"labels": other}})

    scene.running(workload, workers=2)
    assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [other[KUEUE_QUEUE]]


def test_a_job_that_kueue_admits_in_part_is_a_gang_of_that_part(scene, namespace):
    scene.nodes(4)
    workload = job(
        namespace, "partial", 4, labels=mirrored_queue(scene, namespace, {GPU: 16}), completionMode="NonIndexed"
    )
    workload["metadata"]["labels"] |= {keys.GANG: "always"}
    workload["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": "2"}
    scene.cluster.create(workload)

    for _ in range(2):
        scene.kubelet.succeed(*scene.running(workload, main=2))

    scene.completed(workload)


def test_a_group_of_bare_pods_is_admitted_and_placed_whole(scene, namespace):
    scene.nodes(1)
    labels = mirrored_queue(scene, namespace, {GPU: 16}) | {keys.GROUP: "pair", "kueue.x-k8s.io/pod-group-name": "pair"}
    sizes = {keys.MIN_MEMBER: "2", "kueue.x-k8s.io/pod-group-total-count": "2"}
    for name in ("left", "right"):
        scene.cluster.create(manifest(kinds.POD, name, namespace, labels=labels, annotations=sizes, spec=pod_spec()))
    pair = Ref(kinds.POD, "pair", namespace)
    scene.held(pair, 2)

    scene.nodes(1)

    scene.kubelet.succeed(*scene.running(pair, main=2))
    scene.stopped(pair)


def test_a_tpu7x_trainjob_keeps_its_ranks_through_an_eviction(scene, namespace):
    scene.nodes(2, {TPU: 4}, tpu7x_labels())
    queue = mirrored_queue(scene, namespace, {TPU: 8})
    cluster_queue = Ref(kinds.CLUSTER_QUEUE, queue[KUEUE_QUEUE])
    workload = scene.cluster.create(jax_on_tpu7x(namespace, "train", 2, labels=queue))
    scene.running(workload, node=2)

    scene.cluster.patch(cluster_queue, {"spec": {"stopPolicy": "HoldAndDrain"}})
    scene.stopped(workload)
    scene.cluster.patch(cluster_queue, {"spec": {"stopPolicy": "None"}})

    pods = scene.running(workload, node=2)
    env = [each for pod in pods for container in pod["spec"]["containers"] for each in container["env"]]
    assert sorted(each["value"] for each in env if each["name"] == "JAX_PROCESS_ID") == ["0", "1", "2", "3"]
    scene.kubelet.succeed(*pods)
    scene.completed(workload)
