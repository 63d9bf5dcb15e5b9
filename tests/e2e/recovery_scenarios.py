"""The steps that the tests of requeues and time limits share. Each pod takes a whole node."""

import json
import time

from tests.e2e.manifests import GPU, job
from tests.e2e.scene import soon
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import annotations_of, labels_of

SOON = {keys.RECOVERY_TIMEOUT: "2s"}


def events_of(scene, workload, reason, count=1, timeout=60):
    """Wait for so many Events, and return their messages."""
    selector = f"involvedObject.uid={workload['metadata']['uid']},reason={reason},source=gangkeeper"
    events = soon(lambda: len(events := scene.cluster.list(kinds.EVENT, fields=selector)) >= count and events, timeout)
    return [event["message"] for event in events]


def lifetime_of(scene, workload):
    return json.loads(annotations_of(scene.cluster.get(workload)).get(keys.LIFETIME, "{}"))


def label(scene, workload, key, value):
    scene.cluster.patch(workload, {"metadata": {"labels": {key: value}}})


def lose_node(scene, pod):
    """No pod can be placed on its node any more, and the pod is killed."""
    scene.cluster.patch(Ref(kinds.NODE, pod["spec"]["nodeName"]), {"spec": {"unschedulable": True}})
    scene.cluster.delete(pod)


def loses_a_node(scene, workload, **roles):
    """It gives back its other nodes, the job behind it runs, and it starts again whole when there is room."""
    scene.nodes(sum(roles.values()))
    workload = scene.cluster.create(workload)
    pods = scene.running(workload, **roles)
    behind = scene.cluster.create(job(workload["metadata"]["namespace"], "behind", 2))
    lose_node(scene, pods[-1])
    events_of(scene, workload, "Requeued")
    waiting = scene.running(behind, main=2)
    events_of(scene, workload, "Resumed")
    scene.kubelet.succeed(*waiting)
    scene.nodes(1)
    again = scene.running(workload, **roles)
    assert {pod["metadata"]["uid"] for pod in pods}.isdisjoint(pod["metadata"]["uid"] for pod in again)
    assert lifetime_of(scene, workload)["requeues"] == 1
    return workload


def stops_at_its_limit(scene, workload, count_pods):
    """It waits for longer than its limit, runs, is stopped, and runs again once the limit is raised."""
    workload = scene.cluster.create(workload)
    label(scene, workload, keys.TIME_LIMIT, "4s")
    began = time.time()
    soon(lambda: time.time() > began + 5)
    scene.nodes(3, {GPU: 8, "ephemeral-storage": "100Gi"})  # The launcher of a v1 MPIJob asks for storage.
    events_of(scene, workload, "TimeLimitReached")
    soon(lambda: not count_pods())
    scene.no_groups(workload["metadata"]["namespace"])
    lifetime = lifetime_of(scene, workload)
    assert 4 <= lifetime["runSeconds"] <= lifetime["stoppedAt"] - began - 5
    label(scene, workload, keys.TIME_LIMIT, "1h")
    soon(lambda: count_pods() >= 3)
    assert keys.SUSPENDED not in labels_of(scene.cluster.get(workload))


def count_running(scene, namespace):
    return lambda: len(scene.cluster.list(kinds.POD, namespace, fields="status.phase=Running"))
