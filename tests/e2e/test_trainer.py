"""A TrainJob on each runtime that Trainer ships, through Trainer's own controller."""

import json
import sys

import pytest
import yaml

from tests.cluster import unique
from tests.e2e.manifests import GPU, TPU, manifest, tpu7x_labels, trainjob
from tests.e2e.scene import role_of, soon
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.quantity import parse_all, total
from webhook.model.tree import dig
from webhook.sandbox.process import run

VOLUME = Kind("", ("v1",), "PersistentVolume", "persistentvolumes", namespaced=False)
ACCOUNT = Kind("", ("v1",), "ServiceAccount", "serviceaccounts")
PER_NODE = {GPU: 8, "cpu": "7500m", "memory": "100Gi"}
NODES = 3

# What runs at once, stage by stage.
PLAIN = [{"node": NODES}]
MPI = [{"node": NODES - 1, "launcher": 1}]
TORCHTUNE = [{"dataset-initializer": 1, "model-initializer": 1}, {"node": NODES}]
STAGES = {
    "torch-distributed": PLAIN,
    "jax-distributed": PLAIN,
    "xgboost-distributed": PLAIN,
    "deepspeed-distributed": MPI,
    "mlx-distributed": MPI,
    "torch-distributed-with-cache": [{"dataset-initializer": 1}, {"node": NODES}],
    "torchtune-llama3.2-1b": [*TORCHTUNE[:1], {"node": 1}],  # Trainer allows these models a single node.
    "torchtune-llama3.2-3b": [*TORCHTUNE[:1], {"node": 1}],
    "torchtune-qwen2.5-1.5b": [*TORCHTUNE[:1], {"node": 1}],
}


def test_every_shipped_runtime_is_covered(runtimes):
    assert sorted(runtimes) == sorted(STAGES)


@pytest.mark.parametrize("runtime", STAGES)
def test_a_trainjob_survives_suspension_and_completes_as_we_rendered_it(scene, runtimes, runtime):
    scene.nodes(NODES)
    namespace = scene.namespace()
    _provide_for_initializers(scene, namespace)
    *initializers, training = STAGES[runtime]
    workload = trainjob(namespace, "train", runtime, sum(training.values()), PER_NODE)
    scene.cluster.create(workload)

    pods = []
    for stage in initializers:
        pods += (running := scene.running(workload, **stage))
        scene.kubelet.succeed(*running)
    pods += scene.running(workload, **training)
    assert _rendered(workload, runtimes[runtime]) == _as_run(pods)

    scene.suspend(workload)
    scene.stopped(workload)
    scene.suspend(workload, False)

    resumed = scene.running(workload, **training)
    # Under MPI only the launcher ends by itself.
    scene.kubelet.succeed(*([pod for pod in resumed if role_of(pod) == "launcher"] or resumed))
    scene.completed(workload)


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
    pod = {"spec": {"template": {"spec": {"nodeSelector": tpu7x_labels()}}}}
    template = {"spec": {"replicatedJobs": [{"name": "node", "template": pod}]}}
    patches = [{"manager": "example.com/researcher", "trainingRuntimeSpec": {"template": template}}]
    workload = trainjob(scene.namespace(), "train", "jax-distributed", 2, {TPU: 4}, runtimePatches=patches)
    scene.cluster.create(workload)
    expected = [(str(rank), "4", "2") for rank in range(4)]
    assert _ranks(scene.running(workload, node=2)) == expected

    scene.suspend(workload)
    scene.stopped(workload)
    scene.suspend(workload, False)

    pods = scene.running(workload, node=2)
    assert _ranks(pods) == expected
    scene.kubelet.succeed(*pods)
    scene.completed(workload)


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


def _provide_for_initializers(scene, namespace):
    scene.provide(manifest(ACCOUNT, "kubeflow-trainer-cache-initializer", namespace))
    storage = {"driver": "example.com", "volumeHandle": namespace}
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "csi": storage}
    scene.cluster.create(manifest(VOLUME, namespace, spec=volume))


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
