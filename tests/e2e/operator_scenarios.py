"""The steps that the tests of the four operators share.

`make(pod=…, name=…, namespace=…, labels=…)` builds a workload of three pods, each of which takes a whole node.
"""

import json
import sys
from collections import Counter

import pytest

from tests.cluster import ref_of, unique
from tests.e2e.manifests import GPU, KUEUE_QUEUE, manifest, resource_group
from tests.e2e.scene import is_bound, is_turned_down, soon
from tests.manifests import GROUP_NAME, template
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of, dig, labels_of, put
from webhook.sandbox.process import run

_NAMES = ("first", "second")


def take_turns(scene, make, mode):
    """Let the pods of two workloads reach four nodes in turns. The one that got more nodes is returned first."""
    scene.nodes(4)
    namespace = scene.namespace(mode=mode)
    scheduler = {"schedulerName": "volcano"} if mode == "disabled" else {}
    pod = template(schedulingGates=[{"name": "example.com/turn"}], **scheduler)
    both = [scene.cluster.create(make(pod=pod, name=name, namespace=namespace)) for name in _NAMES]
    soon(lambda: all(len(scene.pods(each)) == 3 for each in both))
    for turn in zip(*map(scene.pods, both), strict=True):
        for pod in turn:
            scene.cluster.patch(pod, {"spec": {"schedulingGates": None}})
            if mode == "disabled":
                soon(lambda pod=pod: is_bound(now := scene.cluster.get(pod)) or is_turned_down(now))
            else:
                scene.another_round("volcano")
    soon(lambda: scene.kubelet.started(namespace))
    return sorted(both, key=lambda each: -bound(scene, each))


def deadlocks_only_without_gangkeeper(scene, make, **roles):
    both = take_turns(scene, make, "disabled")
    scene.another_round("volcano")
    assert [bound(scene, each) for each in both] == [2, 2]
    scene.clear()

    winner, loser = take_turns(scene, make, "enforce")
    scene.running(winner, **roles)
    scene.held(loser, 3)
    assert status_of(scene, winner) == ("Running", None)
    assert status_of(scene, loser) == ("Pending", "ClusterFull")
    scene.cluster.delete(winner)
    scene.running(loser, **roles)


def kueue_queue(scene, namespace):
    """Return a mirrored queue with quota for one workload, and the labels that submit to it."""
    queue = unique("team")
    scene.provide(manifest(kinds.FLAVOR, queue))
    spec = {"namespaceSelector": {}, "resourceGroups": [resource_group({queue: {GPU: 24, "cpu": 9, "memory": "9Gi"}})]}
    scene.provide(manifest(kinds.CLUSTER_QUEUE, queue, labels={keys.MIRROR: "true"}, spec=spec))
    scene.local_queue(namespace, queue)
    return queue, {KUEUE_QUEUE: queue}


def runs_under_kueue(scene, make, **roles):
    """The quota has room for one workload, and at first the nodes have room for only a part of it."""
    scene.nodes(2)
    namespace = scene.namespace()
    queue, labels = kueue_queue(scene, namespace)
    first = scene.cluster.create(make(name="first", namespace=namespace, labels=labels))
    scene.held(first, 3)
    second = scene.cluster.create(make(name="second", namespace=namespace, labels=labels))
    soon(lambda: len(scene.cluster.list(kinds.KUEUE_WORKLOAD, namespace)) == 2)

    scene.nodes(1)
    scene.running(first, **roles)
    (group,) = scene.groups(namespace)
    assert (group["spec"]["queue"], group["spec"]["minMember"]) == (queue, 3)
    assert "minResources" not in group["spec"]
    assert status_of(scene, second) == ("Pending", "Kueue")
    scene.cluster.delete(first)
    scene.running(second, **roles)


def is_left_alone_if_it_is_older(scene, make, replicas, **roles):
    """After its namespace is enrolled, it is applied again, loses a pod, and has the field `replicas` raised."""
    scene.nodes(6)
    namespace = scene.namespace(mode="disabled")
    file = make(pod=template(schedulerName="volcano"), namespace=namespace)
    before = apply(scene, file)
    pods = scene.running(file, **roles)

    scene.cluster.patch(manifest(kinds.NAMESPACE, namespace), {"metadata": {"labels": {keys.MODE: "enforce"}}})
    soon(lambda: keys.ADMITTED in labels_of(scene.cluster.dry_run(make(name="newer", namespace=namespace))))
    assert apply_again(scene, file)["spec"] == before["spec"]
    scene.another_round("volcano")
    assert uids(scene.running(file, **roles)) == uids(pods)

    replaced = replace_a_pod(scene, file, scene.cluster.delete, **roles)
    stored = apply(scene, put(file, replicas, (dig(file, *replicas) or 1) + 1))
    pods = soon(lambda: uids(now := list(filter(is_bound, scene.pods(file)))) > uids(replaced) and now)
    assert not [key for each in (stored, *pods) for key in labels_of(each) if key.startswith(keys.PREFIX)]
    assert not [each for each in scene.groups(namespace) if keys.POD_GROUP in labels_of(each)]


@pytest.fixture(params=[False, True], ids=["our-gangs", "own-gangs"])
def own_gangs(request, programs):
    """Runs the test twice, the second time with the file's `OPERATOR` restarted to make PodGroups of its own."""
    if request.param:
        request.module.OPERATOR.start(programs, own_gangs=True)
    yield request.param
    if request.param:
        request.module.OPERATOR.start(programs)


@pytest.fixture
def tight_namespace(own_gangs, scene, gangkeeper, groups_made):
    """A namespace whose queue has room for just the four nodes, so that a spare PodGroup would hold up the pods."""
    scene.nodes(4, {GPU: 8, "ephemeral-storage": "1Ti"})  # The init container of a v1 MPIJob's launcher needs storage.
    queue = unique("team")
    scene.provide(manifest(kinds.QUEUE, queue, spec={"capability": {GPU: 32}}))
    soon(lambda: dig(scene.cluster.get(manifest(kinds.QUEUE, queue)), "status", "state") == "Open")
    namespace = scene.namespace(queue=queue)
    yield namespace
    made = [each for each in groups_made if each["metadata"]["namespace"] == namespace]
    assert {(keys.POD_GROUP in labels_of(each), each["spec"]["queue"]) for each in made} == {(not own_gangs, queue)}


def is_quiet(scene, gangkeeper, namespace):
    """Wait until a round of the scheduler passes in which nobody rewrites the spec of a workload or a PodGroup."""

    def state():
        specs = [each["spec"] for each in scene.groups(namespace)]
        return gangkeeper.metric("gangkeeper_reviews_total", operation="UPDATE"), specs

    def unchanged():
        before = state()
        scene.another_round("volcano")
        scene.another_round("volcano")
        return state() == before

    soon(unchanged, timeout=20)


def replace_a_pod(scene, workload, end, **roles):
    """End the last pod, and return the pods once the workload is whole again."""
    pod = max(scene.running(workload, **roles), key=lambda each: each["metadata"]["name"])
    end(pod)
    return soon(lambda: (pods := scene.running(workload, **roles)) and uids(pods).isdisjoint(uids([pod])) and pods)


def gangs_are(scene, namespace, *sizes):
    """Wait until the namespace has PodGroups of exactly these sizes, and every pod names one of them."""

    def exact():
        groups = {each["metadata"]["name"]: each["spec"]["minMember"] for each in scene.groups(namespace)}
        assert Counter(groups.values()) == Counter(sizes), groups
        pods = scene.cluster.list(kinds.POD, namespace, fields="status.phase=Running")
        assert {annotations_of(pod).get(GROUP_NAME) for pod in pods} <= set(groups)
        return True

    soon(exact)


def apply(scene, file):
    return json.loads(scene.cluster.kubectl("apply", "--filename=-", "--output=json", stdin=file).stdout)


def apply_again(scene, file):
    """Apply the original file on the client side and on the server side, with a label that makes each a real update."""
    apply(scene, put(file, ("metadata", "labels", "applied"), "client-side"))
    return scene.cluster.apply(put(file, ("metadata", "labels", "applied"), "server-side"), force=True)


def status_of(scene, workload):
    """Return the state and the cause that `gangkeeper status` gives."""
    ref = ref_of(workload)
    arguments = (f"{ref.kind.name.lower()}/{ref.name}", f"--namespace={ref.namespace}", "--output=json")
    kubeconfig = f"--kubeconfig={scene.cluster.control_plane.kubeconfig}"
    done = run([sys.executable, "-m", "webhook", "status", *arguments, kubeconfig], check=False)
    assert done.stdout, done.stderr
    (report,) = json.loads(done.stdout)["workloads"]
    print(report)  # Pytest shows it if the test fails.
    return report["state"], report["cause"]


def pod_reviews(gangkeeper):
    return gangkeeper.metric("gangkeeper_reviews_total", kind="Pod")


def bound(scene, workload):
    return sum(map(is_bound, scene.pods(workload)))


def uids(objects):
    return {each["metadata"]["uid"] for each in objects}
