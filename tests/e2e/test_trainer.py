"""A TrainJob on each runtime that Trainer ships, through Trainer's own controller."""

import json
import sys

import pytest
import yaml

from tests.cluster import unique
from tests.e2e.manifests import GPU, TPU, jax_on_tpu7x, manifest, tpu7x_labels, trainjob
from tests.e2e.projects import JOBSET, TRAINER, VOLCANO
from tests.e2e.scene import role_of, soon
from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.quantity import parse_all, total
from webhook.model.tree import dig, labels_of, put
from webhook.sandbox.process import run

PROJECTS = (VOLCANO, JOBSET, TRAINER)
VOLUME = Kind("", ("v1",), "PersistentVolume", "persistentvolumes", namespaced=False)
ACCOUNT = Kind("", ("v1",), "ServiceAccount", "serviceaccounts")
# Trainer stores a number as a string, and then refuses the same file as a change to an immutable field.
PER_NODE = {GPU: "8", "cpu": "7500m", "memory": "100Gi"}
NODES = 3

# What runs at once, stage by stage.
PLAIN = [{"node": NODES}]
MPI = [{"node": NODES - 1, "launcher": 1}]
TORCHTUNE = [{"dataset-initializer": 1, "model-initializer": 1}, {"node": 1}]  # Trainer allows one node.
STAGES = {
    "torch-distributed": PLAIN,
    "jax-distributed": PLAIN,
    "xgboost-distributed": PLAIN,
    "deepspeed-distributed": MPI,
    "mlx-distributed": MPI,
    "torch-distributed-with-cache": [{"dataset-initializer": 1}, {"node": NODES}],
    "torchtune-llama3.2-1b": TORCHTUNE,
    "torchtune-llama3.2-3b": TORCHTUNE,
    "torchtune-qwen2.5-1.5b": TORCHTUNE,
}


def test_every_shipped_runtime_is_covered(runtimes):
    assert sorted(runtimes) == sorted(STAGES)


@pytest.mark.parametrize("runtime", STAGES)
def test_a_trainjob_runs_to_completion_as_we_rendered_it(scene, runtimes, runtime):
    workload = _submit(scene, scene.namespace(), runtime, STAGES[runtime])

    initializers, training = _reach_training(scene, workload, STAGES[runtime])

    assert _rendered(workload, runtimes[runtime]) == _as_run(initializers + training)
    _finish(scene, workload, training)


@pytest.mark.parametrize("runtime", STAGES)
def test_a_trainjob_survives_suspension(scene, runtimes, runtime):
    namespace, stages, kind = scene.namespace(), STAGES[runtime], kinds.CLUSTER_RUNTIME
    if stages is TORCHTUNE:
        kind = kinds.RUNTIME
        scene.provide(_with_retention_policy(runtimes[runtime], namespace))
    workload = _submit(scene, namespace, runtime, stages, kind)
    _reach_training(scene, workload, stages)

    scene.suspend(workload)
    scene.stopped(workload)
    scene.suspend(workload, False)

    _finish(scene, workload, scene.running(workload, **stages[-1]))


@pytest.mark.usefixtures("runtimes")
def test_trainer_cannot_suspend_torchtune_as_shipped_even_without_gangkeeper(scene):
    """JobSet defaults `retentionPolicy` only at creation, so Trainer's next apply would change an immutable field."""
    namespace = scene.namespace(mode="disabled")
    workload = _submit(scene, namespace, "torchtune-llama3.2-1b", TORCHTUNE)
    soon(lambda: scene.pods(workload))

    scene.suspend(workload)

    soon(lambda: any("volumeClaimPolicies" in each["message"] for each in scene.cluster.list(kinds.EVENT, namespace)))
    assert not scene.cluster.get(Ref(kinds.JOB_SET, "train", namespace))["spec"]["suspend"]


@pytest.mark.usefixtures("runtimes")
def test_a_trainjob_that_is_created_suspended_holds_nothing_until_it_is_resumed(scene, scheduler):
    scene.nodes(2)
    namespace = scene.namespace(scheduler)
    workload = scene.cluster.create(trainjob(namespace, "train", "deepspeed-distributed", 2, PER_NODE, suspend=True))
    soon(lambda: scene.cluster.list(kinds.JOB, namespace))
    assert not scene.groups(namespace)

    scene.suspend(workload, False)

    scene.kubelet.succeed(*scene.running(workload, node=1, launcher=1))
    scene.completed(workload)


@pytest.mark.usefixtures("runtimes")
def test_a_jax_trainjob_on_tpu7x_has_a_rank_for_each_container_before_and_after_suspension(scene):
    scene.nodes(2, {TPU: 4}, tpu7x_labels())
    workload = scene.cluster.create(jax_on_tpu7x(scene.namespace(), "train", 2))
    expected = [(str(rank), "4", "2") for rank in range(4)]
    assert _ranks(scene.running(workload, node=2)) == expected

    scene.suspend(workload)
    scene.stopped(workload)
    scene.suspend(workload, False)

    pods = scene.running(workload, node=2)
    assert _ranks(pods) == expected
    scene.kubelet.succeed(*pods)
    scene.completed(workload)


@pytest.mark.usefixtures("runtimes")
@pytest.mark.parametrize("style", ["--server-side=false", "--server-side"])
def test_a_trainjob_is_suspended_and_resumed_by_applying_its_file(scene, style):
    scene.nodes(2)
    namespace = scene.namespace()

    def apply(suspend):
        workload = trainjob(namespace, "train", "torch-distributed", 2, PER_NODE, suspend=suspend)
        scene.cluster.kubectl("apply", style, "--filename=-", stdin=workload)
        return workload

    scene.running(apply(suspend=False), node=2)
    scene.stopped(apply(suspend=True))
    workload = apply(suspend=False)

    _finish(scene, workload, scene.running(workload, node=2))


def test_a_runtime_with_its_own_pod_group_policy_gets_no_second_group(scene, runtimes, scheduler):
    scene.nodes(2)
    namespace = scene.namespace(scheduler)
    spec = runtimes["torch-distributed"]["spec"] | {"podGroupPolicy": {scheduler: {}}}
    runtime = scene.provide(manifest(kinds.CLUSTER_RUNTIME, unique("own-group"), spec=spec))
    workload = trainjob(namespace, "train", runtime["metadata"]["name"], 2, PER_NODE)
    soon(lambda: scene.cluster.create(workload))

    pods = scene.running(workload, node=2)

    assert [group["metadata"]["name"] for group in scene.groups(namespace)] == ["train"]
    scene.kubelet.succeed(*pods)


def _submit(scene, namespace, runtime, stages, kind=kinds.CLUSTER_RUNTIME):
    scene.nodes(NODES)
    scene.provide(manifest(ACCOUNT, "kubeflow-trainer-cache-initializer", namespace))
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/unused"}}
    scene.cluster.create(manifest(VOLUME, namespace, spec=volume))
    workload = trainjob(namespace, "train", runtime, sum(stages[-1].values()), PER_NODE)
    workload["spec"]["runtimeRef"]["kind"] = kind.name
    soon(lambda: scene.cluster.create(workload))  # Trainer refuses it until it has seen the runtime.
    return workload


def _reach_training(scene, workload, stages):
    initializers = []
    for stage in stages[:-1]:
        pods = scene.running(workload, **stage)
        scene.kubelet.succeed(*pods)
        initializers += pods
    return initializers, scene.running(workload, **stages[-1])


def _finish(scene, workload, pods):
    """Under MPI only the launcher ends by itself."""
    scene.kubelet.succeed(*([pod for pod in pods if role_of(pod) == "launcher"] or pods))
    scene.completed(workload)


def _with_retention_policy(runtime, namespace):
    """A copy that Trainer can suspend. It keeps the name, from which Trainer reads the model."""
    (policy,) = runtime["spec"]["template"]["spec"]["volumeClaimPolicies"]
    written_out = [policy | {"retentionPolicy": {"whenDeleted": "Delete"}}]
    spec = put(runtime["spec"], ("template", "spec", "volumeClaimPolicies"), written_out)
    return manifest(kinds.RUNTIME, runtime["metadata"]["name"], namespace, labels=labels_of(runtime), spec=spec)


def _rendered(workload, runtime):
    """Each gang's pods and resources by `gangkeeper check`, which sees neither the cluster nor Trainer's JobSet."""
    command = [sys.executable, "-m", "webhook", "check", "-", "--output=json"]
    (result,) = json.loads(run(command, yaml.safe_dump_all([runtime, workload])).stdout)["results"]
    return {gang["name"]: (gang["members"], parse_all(gang["resources"])) for gang in result["gangs"]}


def _as_run(pods):
    """The same, from the pods that Trainer's JobSet made, with the requests that the API server filled in."""
    gangs = {}
    for pod in pods:
        name = pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
        members, resources = gangs.get(name, ({}, {}))
        requests = [(1, parse_all(dig(each, "resources", "requests"))) for each in pod["spec"]["containers"]]
        gangs[name] = members | {role_of(pod): members.get(role_of(pod), 0) + 1}, total([(1, resources), *requests])
    return gangs


def _ranks(pods):
    def rank(container):
        env = {each["name"]: each.get("value") for each in container["env"]}
        return env["JAX_PROCESS_ID"], env["JAX_NUM_PROCESSES"], container["resources"]["limits"][TPU]

    return sorted(rank(each) for pod in pods for each in pod["spec"]["containers"])
