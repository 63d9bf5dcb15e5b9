"""The real Kueue admits exactly the jobs that the table of flavors says it does."""

from tests.cluster import unique
from tests.e2e.manifests import GPU, KUEUE_QUEUE, job, manifest, pod_spec, resource_group
from tests.e2e.projects import KUEUE
from tests.e2e.scene import soon
from tests.quotas.test_kueue_flavors import VERDICTS
from webhook.model import kinds
from webhook.model.tree import condition

PROJECTS = (KUEUE,)


def submit(scene, flavors, spec):
    """Return a namespace that Gangkeeper leaves alone, with one Job in a ClusterQueue of its own."""
    namespace, name, quotas = scene.namespace(mode="disabled"), unique("pool"), {}
    for index, (flavor, gpus) in enumerate(flavors):
        scene.provide(manifest(kinds.FLAVOR, f"{name}-{index}", spec=flavor))
        quotas[f"{name}-{index}"] = {GPU: gpus}
    pool = {"namespaceSelector": {}, "resourceGroups": [resource_group(quotas)]}
    scene.provide(manifest(kinds.CLUSTER_QUEUE, name, spec=pool))
    scene.local_queue(namespace, name)
    scene.cluster.create(job(namespace, "train", 2, pod_spec(**spec), labels={KUEUE_QUEUE: name}))
    return namespace


def verdict(scene, namespace):
    """Return the refusal that fits Kueue's answer, in a list. The list is empty until Kueue has tried the flavors."""
    for workload in scene.cluster.list(kinds.KUEUE_WORKLOAD, namespace):
        reserved = condition(workload, "QuotaReserved")
        if reserved.get("status") == "True":
            return [None]
        if "couldn't assign flavors" in reserved.get("message", ""):
            return ["AboveKueueQuota" if "insufficient quota" in reserved["message"] else "NoKueueFlavor"]
    return []


def test_kueue_comes_to_the_same_verdicts(scene):
    namespaces = {name: submit(scene, flavors, spec) for name, (flavors, spec, _) in VERDICTS.items()}
    verdicts = {name: soon(lambda each=each: verdict(scene, each))[0] for name, each in namespaces.items()}
    assert verdicts == {name: code for name, (_, _, code) in VERDICTS.items()}
