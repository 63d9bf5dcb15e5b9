"""Gangs on KAI, and what KAI's own pod-grouper makes of the same jobs."""

from collections import Counter

import pytest

from tests.cluster import Refused, unique
from tests.commands import run
from tests.e2e.kai import KAI, NAME, start_kai_scheduler
from tests.e2e.manifests import GPU, job, manifest, pod_spec, trainjob
from tests.e2e.operator_scenarios import status_of
from tests.e2e.operators import KUBERAY
from tests.e2e.projects import JOBSET, TRAINER
from tests.e2e.scene import is_bound, role_of, soon, workload_of
from tests.kai import kai_queue, kai_topology
from tests.operator_manifests import ray_cluster, worker_group
from webhook.model import keys, kinds
from webhook.model.kinds import Kind
from webhook.model.tree import annotations_of, put
from webhook.schedulers.kai.options import QUEUE_LABEL, TOPOLOGY_KEYS
from webhook.schedulers.programs import DEPLOYMENT

PROJECTS = (KAI, JOBSET, TRAINER, KUBERAY)
BIND_REQUEST = Kind("scheduling.run.ai", ("v1alpha2",), "BindRequest", "bindrequests")
STALE_SINCE = "kai.scheduler/stale-podgroup-timestamp"
TOPOLOGY, REQUIRED, PREFERRED = TOPOLOGY_KEYS.values()


def by_hand(**fields):
    return pod_spec(schedulerName=NAME, **fields)


def bound(scene, namespace):
    return Counter(workload_of(pod) for pod in scene.cluster.list(kinds.POD, namespace) if is_bound(pod))


def arrive_in_turns(scene, namespace, spec):
    """Two Jobs each need three of four nodes. A gate holds each pod back until KAI has seen the one before it."""
    scene.nodes(4)
    gated = spec | {"schedulingGates": [{"name": "example.com/turn"}]}
    jobs = [scene.cluster.create(job(namespace, name, 3, gated)) for name in ("first", "second")]
    soon(lambda: all(len(scene.pods(each)) == 3 for each in jobs) and len(scene.groups(namespace)) >= 2)
    for turn in zip(*map(scene.pods, jobs), strict=True):
        for pod in turn:
            scene.cluster.patch(pod, {"spec": {"schedulingGates": None}})
        scene.another_round(NAME)
    return jobs


def test_without_gangkeeper_two_jobs_each_hold_half_and_neither_runs(scene):
    namespace = scene.namespace(mode="disabled")

    arrive_in_turns(scene, namespace, by_hand())
    scene.another_round(NAME)

    assert bound(scene, namespace) == {"first": 2, "second": 2}


def test_with_gangkeeper_one_job_runs_whole_and_then_the_other(scene):
    namespace = scene.namespace("kai")

    jobs = arrive_in_turns(scene, namespace, pod_spec())
    (name,) = soon(lambda: bound(scene, namespace))
    winner, loser = sorted(jobs, key=lambda each: each["metadata"]["name"] != name)

    pods = scene.running(winner, main=3)
    scene.held(loser, 3)
    scene.kubelet.succeed(*pods)
    scene.kubelet.succeed(*scene.running(loser, main=3))
    scene.completed(loser)


def with_an_initializer(scene, namespace, runtime):
    scene.nodes(2)
    name = scene.provide(manifest(kinds.CLUSTER_RUNTIME, unique("cache"), spec=runtime["spec"]))["metadata"]["name"]
    scene.provide(manifest(kinds.SERVICE_ACCOUNT, "kubeflow-trainer-cache-initializer", namespace))
    return soon(lambda: scene.cluster.create(trainjob(namespace, "train", name, 2, {GPU: "8"})))


def test_without_gangkeeper_an_initializer_waits_for_the_trainers_that_wait_for_it(scene, runtimes):
    namespace, runtime = scene.namespace(mode="disabled"), runtimes["torch-distributed-with-cache"]
    for index in range(2):
        pod = ("spec", "template", "spec", "replicatedJobs", index, "template", "spec", "template", "spec")
        runtime = put(runtime, (*pod, "schedulerName"), NAME)

    workload = with_an_initializer(scene, namespace, runtime)
    (group,) = soon(lambda: scene.groups(namespace))
    for _ in range(3):
        scene.another_round(NAME)

    assert [(role_of(pod), is_bound(pod)) for pod in scene.pods(workload)] == [("dataset-initializer", False)]
    assert "node" in [each["name"] for each in group["spec"]["subGroups"]]


def test_with_gangkeeper_a_trainjob_with_an_initializer_completes(scene, runtimes, groups_made):
    namespace = scene.namespace("kai")
    workload = with_an_initializer(scene, namespace, runtimes["torch-distributed-with-cache"])

    scene.kubelet.succeed(*scene.running(workload, **{"dataset-initializer": 1}))
    scene.kubelet.succeed(*scene.running(workload, node=2))

    scene.completed(workload)
    made = [each["spec"]["subGroups"] for each in groups_made if each["metadata"]["namespace"] == namespace]
    assert made == [[{"name": "dataset-initializer", "minMember": 1}], [{"name": "node", "minMember": 2}]]


def test_a_gang_is_not_evicted_when_a_pod_finishes_while_gangkeeper_is_down(scene, gangkeeper):
    """The control is the same job, whose group is given KAI's own grace period of a minute."""
    scene.nodes(6)
    namespace = scene.namespace("kai")
    ours, control = (scene.cluster.create(job(namespace, name, 3)) for name in ("ours", "control"))
    (finished, *others), (also_finished, *doomed) = (scene.running(each, main=3) for each in (ours, control))
    groups = {annotations_of(each)[keys.WORKLOAD]: each for each in scene.groups(namespace)}

    def uids(pods):
        return {pod["metadata"]["uid"] for pod in pods}

    gangkeeper.replica.stop()
    try:
        scene.cluster.patch(groups["Job/control"], {"spec": {"stalenessGracePeriod": None}})
        scene.kubelet.succeed(finished)
        soon(lambda: STALE_SINCE in annotations_of(scene.cluster.get(groups["Job/ours"])))
        scene.kubelet.succeed(also_finished)
        soon(lambda: not uids(doomed) & uids(scene.pods(control)), timeout=150, interval=1)
        assert uids(scene.pods(ours)) == uids(others)
    finally:
        gangkeeper.replica.start()

    scene.cluster.delete(control)
    scene.kubelet.succeed(*others)
    scene.completed(ours)


def test_rays_workers_run_although_they_count_for_nothing_in_the_minimum(scene):
    scene.nodes(3)
    namespace, workers = scene.namespace("kai"), worker_group("big.gpus", 2, minReplicas=0, maxReplicas=4)
    workload = scene.cluster.create(ray_cluster(workers, namespace=namespace, enableInTreeAutoscaling=True))

    scene.running(workload, headgroup=1, **{"big.gpus": 2})

    (group,) = scene.groups(namespace)
    assert [each["minMember"] for each in group["spec"]["subGroups"]] == [1, 0]


def test_a_deployment_under_allowed_queues_runs_in_the_namespaces_queue(scene):
    scene.nodes(1)
    queue = scene.provide(kai_queue(unique("team")))["metadata"]["name"]
    namespace = scene.namespace("kai", queue=queue)
    scene.cluster.patch(
        manifest(kinds.NAMESPACE, namespace), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: queue}}}
    )
    template = {"metadata": {"labels": {"app": "serve"}}, "spec": pod_spec(restartPolicy="Always")}
    spec = {"selector": {"matchLabels": {"app": "serve"}}, "template": template}

    def refusal():
        with pytest.raises(Refused, match="QueueNotAllowed"):
            scene.cluster.dry_run(job(namespace, "probe", 1, labels={QUEUE_LABEL: "default-queue"}))
        return True

    soon(refusal)
    deployment = scene.cluster.create(manifest(DEPLOYMENT, "serve", namespace, spec=spec))

    soon(lambda: bound(scene, namespace))
    assert [(each["spec"]["queue"], each["spec"]["priorityClassName"]) for each in scene.groups(namespace)] == [
        (queue, "inference")
    ]
    scene.cluster.delete(deployment)


def test_a_deployment_that_names_kai_runs_in_the_queue_that_our_label_names(scene):
    scene.nodes(1)
    queue = scene.provide(kai_queue(unique("team")))["metadata"]["name"]
    namespace = scene.namespace("kai")
    labels = {keys.QUEUE: queue}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(restartPolicy="Always", schedulerName="kai-scheduler")}
    spec = {"selector": {"matchLabels": labels}, "template": template}

    deployment = scene.cluster.create(manifest(DEPLOYMENT, "serve", namespace, labels=labels, spec=spec))

    soon(lambda: bound(scene, namespace))
    assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [queue]
    scene.cluster.delete(deployment)


def test_the_queues_and_topologies_that_we_refuse_are_those_that_never_start(scene):
    scene.nodes(1, {GPU: 100}, {"example.com/rack": "a"})
    scene.provide(kai_topology("cluster", {"nodeLabel": "example.com/rack", "alias": "rack"}))
    scene.provide(kai_queue("orphan", "gone"))
    scene.provide(kai_queue("below-orphan", "orphan"))
    scene.provide(kai_queue("unset", cpu=None))
    governed, ungoverned = scene.namespace("kai"), scene.namespace(mode="disabled")
    metadata = {
        "by-label": {"annotations": {TOPOLOGY: "cluster", REQUIRED: "example.com/rack"}},
        "by-alias": {"annotations": {TOPOLOGY: "cluster", PREFERRED: "rack"}},
        "no-level": {"annotations": {TOPOLOGY: "cluster"}},
        "wrong-level": {"annotations": {TOPOLOGY: "cluster", PREFERRED: "row"}},
        "wrong-topology": {"annotations": {TOPOLOGY: "other", REQUIRED: "rack"}},
        **{name: {"labels": {QUEUE_LABEL: name}} for name in ("gone", "below-orphan", "default-parent-queue", "unset")},
    }

    def manifests(namespace):
        for name, fields in metadata.items():
            obj = job(namespace, name, 1, by_hand(limits={GPU: 1, "cpu": 1}))
            yield name, obj | {"metadata": obj["metadata"] | fields}

    def is_admitted(obj):
        try:
            return bool(scene.cluster.create(obj))
        except Refused:
            return False

    admitted = {name for name, obj in manifests(governed) if is_admitted(obj)}
    for _, obj in manifests(ungoverned):
        scene.cluster.create(obj)
    soon(lambda: len(scene.groups(ungoverned)) == len(metadata) and bound(scene, governed).keys() == admitted)
    for _ in range(2):
        scene.another_round(NAME)

    assert bound(scene, ungoverned).keys() == admitted == {"by-label", "by-alias"}


def test_without_hierarchical_fairness_kai_ignores_parents_and_queues_that_have_none(scene, programs):
    """This is what `kai.hierarchicalQueues: false` assumes."""
    scene.nodes(2)
    scene.provide(kai_queue("alone"))
    scene.provide(kai_queue("closed", gpu={"limit": 0}))
    scene.provide(kai_queue("below-closed", "closed"))
    namespace = scene.namespace(mode="disabled")
    start_kai_scheduler(programs, "--full-hierarchy-fairness=false")
    try:
        for name in ("alone", "below-closed"):
            scene.cluster.create(job(namespace, name, 1, by_hand(), labels={QUEUE_LABEL: name}))
        soon(lambda: len(scene.groups(namespace)) == 2 and bound(scene, namespace))
        scene.another_round(NAME)
        assert bound(scene, namespace) == {"below-closed": 1}
    finally:
        start_kai_scheduler(programs)


def test_fractions_count_against_a_limit_as_kai_rounds_them(scene):
    """Binding a fraction needs a real GPU. So the judge is whether the scheduler asks the binder to bind the pods."""
    scene.nodes(1, labels={"nvidia.com/gpu.count": "8", "nvidia.com/gpu.memory": "40000"})
    namespace, queue = scene.namespace("kai"), scene.provide(kai_queue("shared", gpu={"limit": 0.5}))
    workload = job(namespace, "shared", 4, pod_spec({"cpu": 1}), labels={QUEUE_LABEL: "shared"}, suspend=True)
    workload = put(workload, ("spec", "template", "metadata", "annotations"), {"gpu-fraction": "0.125"})

    def set_limit(limit):
        scene.cluster.patch(queue, {"spec": {"resources": {"gpu": {"limit": limit}}}})

    assert "need 0.52 GPUs" in scene.cluster.refusal_of(workload)
    set_limit(0.52)
    scene.cluster.create(workload)
    set_limit(0.5)
    scene.suspend(workload, False)
    scene.held(workload, 4)
    assert not scene.cluster.list(BIND_REQUEST, namespace)

    set_limit(0.52)
    soon(lambda: len(scene.cluster.list(BIND_REQUEST, namespace)) == 4)


def test_status_doctor_and_audit_know_kai(scene):
    """KAI's queue controller is not running, so the test writes the queue's `allocated` in its place."""
    scene.nodes(3)
    queue, kubeconfig = scene.provide(kai_queue("small", gpu={"limit": 16})), scene.cluster.control_plane.kubeconfig
    governed, ungoverned = scene.namespace("kai", queue="small"), scene.namespace("kai", "disabled", queue="small")
    scene.running(scene.cluster.create(job(governed, "first", 1)), main=1)
    waiting = scene.cluster.create(job(governed, "second", 2))
    scene.held(waiting, 2)
    assert status_of(scene, waiting) == ("Pending", "Unschedulable")
    scene.cluster.patch_status(queue, {"allocated": {GPU: "8"}})
    assert status_of(scene, waiting) == ("Pending", "QueueFull")

    scene.provide(kai_queue("orphan", "gone"))
    problems = run("doctor", kubeconfig, "--output=json").out
    assert ("BrokenQueueTree" in problems, "SchedulerTooOld" in problems) == (True, False)

    scene.cluster.create(job(ungoverned, "large", 3, by_hand()))
    soon(lambda: scene.groups(ungoverned))
    findings = run("audit", kubeconfig, "--output=json", f"--namespace={ungoverned}").json["findings"]
    assert {(group["code"], each["kind"]) for group in findings for each in group["objects"]} == {
        ("QueueTooSmall", "Job")
    }
