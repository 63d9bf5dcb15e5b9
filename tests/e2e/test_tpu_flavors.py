"""Kueue adds its flavor's node selector to a TrainJob before or after Trainer makes the JobSet, to the same effect."""

from contextlib import contextmanager

import pytest

from tests.cluster import unique
from tests.e2e.manifests import KUEUE_QUEUE, TPU, jax_on_tpu7x, jobset, manifest, resource_group, role, tpu7x_labels
from tests.e2e.projects import DEFAULT_SCHEDULER, JOBSET, KUEUE, TRAINER
from tests.e2e.scene import holds, soon
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.tpu.hardware import ACCELERATOR

PROJECTS = (JOBSET, TRAINER, KUEUE, DEFAULT_SCHEDULER)
SELECTOR = ("spec", "replicatedJobs", 0, "template", "spec", "template", "spec", "nodeSelector")


def queue_of(scene, namespace, generations):
    """A stopped ClusterQueue with a flavor for each generation. Kueue will choose the first."""
    name, quotas = unique("tpus"), {}
    for generation in generations:
        scene.provide(manifest(kinds.FLAVOR, f"{name}-{generation}", spec={"nodeLabels": {ACCELERATOR: generation}}))
        quotas[f"{name}-{generation}"] = {TPU: 8}
    spec = {"namespaceSelector": {}, "stopPolicy": "Hold", "resourceGroups": [resource_group(quotas)]}
    queue = scene.provide(manifest(kinds.CLUSTER_QUEUE, name, spec=spec))
    scene.local_queue(namespace, name)
    return queue


@contextmanager
def refusing_jobsets(cluster, namespace):
    """Trainer keeps trying, so its JobSet appears only after the block."""
    name = unique("no-jobsets")
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    rule = {
        "apiGroups": [kinds.JOB_SET.group],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["jobsets"],
    }
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    made = [
        cluster.create(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy}),
        cluster.create(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding}),
    ]
    try:
        soon(lambda: name in cluster.refusal_of(jobset(namespace, "probe", role("main", 1))))
        yield
    finally:
        for obj in made:
            cluster.delete(obj)


@pytest.mark.parametrize("first", ["Kueue", "Trainer"])
@pytest.mark.parametrize(
    ("generations", "chips"),
    [(["tpu7x"], ["2", "2"]), (["tpu7x", "tpu-v5p-slice"], ["4"])],
    ids=["only TPU7x", "two generations"],
)
def test_the_pods_are_split_as_the_user_was_told_whoever_is_first(scene, cluster, runtimes, generations, chips, first):
    namespace = scene.namespace(scheduler="none")
    scene.nodes(2, {TPU: 4}, tpu7x_labels())
    queue = queue_of(scene, namespace, generations)
    workload = jax_on_tpu7x(namespace, "train", 2, labels={KUEUE_QUEUE: queue["metadata"]["name"]})
    del dig(workload, "spec", "runtimePatches", 0, "trainingRuntimeSpec", "template", *SELECTOR)[ACCELERATOR]
    child = Ref(kinds.JOB_SET, "train", namespace)

    def submit():
        soon(lambda: cluster.create(workload))  # Kueue's webhook refuses it until Kueue has seen the runtime.
        return any(warning.endswith("[TpuSplit]") for warning in cluster.warnings)

    def admit():
        cluster.patch(queue, {"spec": {"stopPolicy": "None"}})
        soon(lambda: holds(scene.kueue_workloads(namespace).get("train", {}), "Admitted"))
        soon(lambda: not cluster.get(workload)["spec"].get("suspend"))

    if first == "Kueue":
        with refusing_jobsets(cluster, namespace):
            was_told = submit()
            admit()
            assert not cluster.find(child)
        made = soon(lambda: cluster.find(child))
        assert (made["metadata"]["generation"], dig(made, *SELECTOR, ACCELERATOR)) == (1, "tpu7x")
    else:
        was_told = submit()
        assert ACCELERATOR not in dig(soon(lambda: cluster.find(child)), *SELECTOR)
        admit()

    pods = scene.running(workload, node=2)
    assert was_told is (len(chips) == 2)
    for pod in pods:
        assert pod["spec"]["nodeSelector"][ACCELERATOR] == "tpu7x"
        assert [container["resources"]["limits"][TPU] for container in pod["spec"]["containers"]] == chips
    env = [variable for pod in pods for container in pod["spec"]["containers"] for variable in container["env"]]
    assert {each["value"] for each in env if each["name"] == "JAX_NUM_PROCESSES"} == {str(2 * len(chips))}
    scene.kubelet.succeed(*pods)
    scene.completed(workload)
    assert len(scene.kubelet.started(namespace)) == 2  # Kueue evicted nothing.
