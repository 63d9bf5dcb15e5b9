"""Volcano with the scheduler configuration of its own chart, and Gangkeeper with the defaults of ours."""

from functools import partial

import pytest

from tests.cluster import unique
from tests.e2e.manifests import GPU, KUEUE_QUEUE, job, jobset, manifest, pod_spec, role, spread_over
from tests.e2e.programs import start_volcano_scheduler, stock_volcano_config
from tests.e2e.projects import JOBSET, KUEUE, STOCK_VOLCANO
from tests.e2e.scene import is_bound, is_turned_down, soon
from tests.waiting import await_event
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.schedulers.programs import DEPLOYMENT

PROJECTS = (STOCK_VOLCANO, JOBSET, KUEUE)

ZONE = "topology.kubernetes.io/zone"
RACK = "example.com/rack"
PROMISED_SECONDS = 90  # A job that is behind a stuck one starts within this time.


def priority_class(scene, value, **fields):
    return scene.provide(manifest(kinds.PRIORITY_CLASS, unique("class"), value=value, **fields))["metadata"]["name"]


def staged(namespace, name, **pod_fields):
    """Two workers, and a launcher that is made once they are ready. Each takes a node."""
    pod = pod_spec(**pod_fields)
    return jobset(namespace, name, role("workers", 2, pod), role("launcher", 1, pod, after={"workers": "Ready"}))


def exclusive(namespace, name, **pod_fields):
    """Two Jobs of two pods, each Job on a rack of its own."""
    annotations = {"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK}
    return jobset(namespace, name, role("workers", 2, pod_spec(**pod_fields), replicas=2), annotations=annotations)


def phases(scene, namespace):
    return sorted(dig(group, "status", "phase") or "" for group in scene.groups(namespace))


def label_every_node(scene, labels):
    for node in scene.cluster.list(kinds.NODE):
        scene.cluster.patch(node, {"metadata": {"labels": labels}})


class TestPodsThatAreNotInterchangeable:
    def test_a_job_spreads_over_zones(self, scene):
        for zone in "ab":
            scene.nodes(2, labels={ZONE: zone})
        spread = job(scene.namespace(), "spread", 4, pod_spec(topologySpreadConstraints=[spread_over(ZONE, "spread")]))
        spread["spec"]["template"]["metadata"] = {"labels": {"app": "spread"}}

        scene.running(scene.cluster.create(spread), main=4)

    def test_the_pods_of_a_group_may_select_different_nodes(self, scene):
        namespace = scene.namespace()
        for zone in "ab":
            scene.nodes(1, labels={ZONE: zone})
        for zone in "ab":
            group = {"labels": {keys.GROUP: "pair"}, "annotations": {keys.MIN_MEMBER: "2"}}
            scene.cluster.create(
                manifest(kinds.POD, zone, namespace, **group, spec=pod_spec(nodeSelector={ZONE: zone}))
            )

        scene.running(Ref(kinds.POD, "pair", namespace), main=2)

    def test_a_job_follows_the_nodes_that_kueue_chose_for_its_pods(self, scene):
        scene.nodes(4, labels={ZONE: "a"})
        namespace = scene.namespace()
        scene.local_queue(namespace, scene.cluster_queue({GPU: 32}, topology=ZONE, nodes={ZONE: "a"}), "team")
        placed = job(namespace, "placed", 4, labels={KUEUE_QUEUE: "team"})
        placed["spec"]["template"]["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-required-topology": ZONE}}

        pods = scene.running(scene.cluster.create(placed), main=4)

        assert len({pod["spec"]["nodeSelector"]["kubernetes.io/hostname"] for pod in pods}) == 4


class TestAStuckGang:
    def test_lets_the_next_job_run_and_starts_whole_once_its_cause_is_fixed(self, scene):
        """Each cause has a queue of its own, so that they all wait at the same time."""
        scene.nodes(12)
        causes = [
            {"nodeSelector": {ZONE: "typo"}},
            {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
            {"serviceAccountName": "trainer"},
        ]
        namespaces = [scene.namespace_with_queue(16) for _ in causes]
        stuck = [
            scene.cluster.create(job(namespace, "stuck", 2, pod_spec(**cause)))
            for namespace, cause in zip(namespaces, causes, strict=True)
        ]
        soon(lambda: all(phases(scene, namespace) == ["Inqueue"] for namespace in namespaces))

        behind = [scene.cluster.create(job(namespace, "behind", 2)) for namespace in namespaces]
        soon(lambda: all(sum(map(is_bound, scene.pods(each))) == 2 for each in behind), PROMISED_SECONDS)

        for workload in stuck:
            assert "no longer holds room" in await_event(scene.cluster, workload, "ReservationReleased")
        for workload in behind:
            scene.kubelet.succeed(*scene.running(workload, main=2))
        label_every_node(scene, {ZONE: "typo"})
        scene.claim(namespaces[1], "data")
        scene.cluster.token(namespaces[2], "trainer")
        for workload in stuck:
            scene.running(workload, main=2)

    def test_with_stages_lets_another_such_job_run_even_if_several_are_stuck(self, scene):
        scene.nodes(4)
        namespace, urgent = scene.namespace(), priority_class(scene, 1000)
        stuck = [
            scene.cluster.create(staged(namespace, name, nodeSelector={ZONE: name}, priorityClassName=urgent))
            for name in "abcd"
        ]
        soon(lambda: phases(scene, namespace) == ["Inqueue", "Pending", "Pending", "Pending"])

        behind = scene.cluster.create(staged(namespace, "behind"))
        soon(lambda: any(map(is_bound, scene.pods(behind))), PROMISED_SECONDS)

        assert "tries again" in await_event(scene.cluster, stuck[0], "ReservationPaused")
        for workload in stuck[1:]:
            scene.cluster.delete(workload)
        scene.kubelet.succeed(*scene.running(behind, workers=2, launcher=1))
        label_every_node(scene, {ZONE: "a"})
        scene.running(stuck[0], workers=2, launcher=1)

    def test_with_exclusive_placement_lets_another_such_job_run(self, scene):
        for rack in "ab":
            scene.nodes(2, labels={RACK: rack})
        namespace = scene.namespace()
        stuck = scene.cluster.create(exclusive(namespace, "stuck", nodeSelector={ZONE: "typo"}))
        soon(lambda: phases(scene, namespace) == ["Inqueue"])

        behind = scene.cluster.create(exclusive(namespace, "behind"))
        soon(lambda: any(map(is_bound, scene.pods(behind))), PROMISED_SECONDS)

        label_every_node(scene, {ZONE: "typo"})
        scene.kubelet.succeed(*scene.running(behind, workers=4))
        scene.running(stuck, workers=4)


def test_two_staged_jobs_do_not_deadlock_however_long_the_first_takes_to_become_ready(scene):
    """The second job outranks the first, but this configuration does not preempt."""
    scene.nodes(4)
    namespace, urgent = scene.namespace(), priority_class(scene, 1000)

    with scene.kubelet.pulling_images():
        first = scene.cluster.create(staged(namespace, "first"))
        soon(lambda: sum(map(is_bound, scene.pods(first))) == 2)
        second = scene.cluster.create(staged(namespace, "second", priorityClassName=urgent))
        scene.held(second, 2)
        clock = scene.cluster.create(job(namespace, "clock", 1, pod_spec({"cpu": 1}, nodeSelector={ZONE: "none"})))
        await_event(scene.cluster, clock, "ReservationReleased")  # So the second job has waited that long too.
        scene.held(second, 2)

    scene.kubelet.succeed(*scene.running(first, workers=2, launcher=1))
    scene.running(second, workers=2, launcher=1)


class TestPriority:
    def test_a_pasted_priority_does_not_clash_with_the_default_class(self, scene):
        scene.nodes(2)
        default = priority_class(scene, 50, preemptionPolicy="Never")
        namespace = scene.namespace(**{"priority-class": default})
        pasted = pod_spec(priority=0, preemptionPolicy="PreemptLowerPriority")

        pods = scene.running(scene.cluster.create(job(namespace, "pasted", 2, pasted)), main=2)

        assert {pod["spec"]["priority"] for pod in pods} == {50}

    def test_a_role_with_no_class_gives_its_gang_the_global_default(self, scene):
        scene.nodes(2)
        namespace, low = scene.namespace(), priority_class(scene, 10)
        priority_class(scene, 500, globalDefault=True)
        roles = role("driver", 1, pod_spec(priorityClassName=low)), role("workers", 1)

        scene.running(scene.cluster.create(jobset(namespace, "mixed", *roles)), driver=1, workers=1)

        soon(lambda: scene.groups(namespace)[0]["spec"].get("priorityClassName") != low)


def test_a_job_above_the_limit_of_its_queues_parent_runs_since_queues_are_not_hierarchical(scene):
    scene.nodes(2)
    parent = scene.namespace_with_queue(8)
    child = scene.provide(manifest(kinds.QUEUE, unique("child"), spec={"parent": parent}))["metadata"]["name"]

    scene.running(scene.cluster.create(job(scene.namespace(queue=child), "large", 2)), main=2)


def test_the_gpus_of_a_deployment_count_against_its_queue(scene):
    scene.nodes(4)
    namespace = scene.namespace_with_queue(16)
    scene.governed.remove(namespace)  # Volcano is meant to make the group of these pods.
    scene.cluster.patch(
        Ref(kinds.NAMESPACE, namespace), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: namespace}}}
    )
    soon(lambda: scene.cluster.refusal_of(job(namespace, "probe", 1, labels={keys.QUEUE: "default"})))
    template = {"metadata": {"labels": {"app": "serve"}}, "spec": pod_spec(restartPolicy="Always")}
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "serve"}}, "template": template}

    deployment = scene.cluster.create(manifest(DEPLOYMENT, "serve", namespace, spec=spec))

    def placed_and_waiting():
        pods = scene.cluster.list(kinds.POD, namespace)
        return sum(map(is_bound, pods)), sum(map(is_turned_down, pods))

    try:
        soon(lambda: placed_and_waiting() == (2, 1))
        soon(lambda: dig(scene.cluster.get(Ref(kinds.QUEUE, namespace)), "status", "allocated", GPU) == "16")
        training = scene.cluster.create(job(namespace, "training", 1))
        scene.held(training, 1)
    finally:
        scene.cluster.delete(deployment)
    scene.running(training, main=1)


def test_a_deployment_that_names_volcano_runs_in_the_namespaces_queue_whatever_our_label_says(scene):
    scene.nodes(1)
    namespace = scene.namespace_with_queue(8)
    scene.governed.remove(namespace)  # Volcano is meant to make the group of these pods.
    labels = {keys.QUEUE: "default"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(restartPolicy="Always", schedulerName="volcano")}
    spec = {"selector": {"matchLabels": labels}, "template": template}

    deployment = scene.cluster.create(manifest(DEPLOYMENT, "serve", namespace, spec=spec))

    try:
        soon(lambda: any(map(is_bound, scene.cluster.list(kinds.POD, namespace))))
        assert [group["spec"]["queue"] for group in scene.groups(namespace)] == [namespace]
    finally:
        scene.cluster.delete(deployment)


@pytest.fixture
def reconfigure(programs):
    """Restarts Volcano's scheduler with another configuration, for one test."""
    yield partial(start_volcano_scheduler, programs)
    start_volcano_scheduler(programs, stock_volcano_config())


def test_with_the_preempt_action_an_urgent_gang_preempts_in_a_full_queue(scene, reconfigure):
    reconfigure(stock_volcano_config().replace("allocate, backfill", "allocate, preempt, backfill"))
    scene.nodes(6)
    urgent = priority_class(scene, 1000)
    namespaces = [scene.namespace_with_queue(24) for _ in range(2)]
    for namespace in namespaces:
        scene.running(scene.cluster.create(job(namespace, "filler", 3, backoffLimit=100)), main=3)

    ordinary = scene.cluster.create(job(namespaces[0], "urgent", 3, pod_spec(priorityClassName=urgent)))
    with_stages = scene.cluster.create(staged(namespaces[1], "urgent", priorityClassName=urgent))

    soon(lambda: all(any(map(is_bound, scene.pods(each))) for each in (ordinary, with_stages)), PROMISED_SECONDS)
    scene.running(ordinary, main=3)
    scene.running(with_stages, workers=2, launcher=1)
