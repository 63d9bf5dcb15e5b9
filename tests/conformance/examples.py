"""An example of each kind in the table, and the pods that its operator would make."""

import yaml

from tests.core import cache_of
from tests.manifests import manifest, runtime, template
from tests.operator_manifests import KUBEFLOW
from webhook import workloads
from webhook.model import kinds
from webhook.model.kinds import kind_of
from webhook.model.tree import dig, put
from webhook.sandbox.bundled import EXAMPLES

EVERY_KIND = list(workloads.INTEGRATIONS.values())


def name_of(entry):
    return entry.name


def example(integration, name="train", namespace="ml", pod=None, **fields):
    """The manifest in examples/kinds, with one pod template in place of each of its own."""
    obj = yaml.safe_load((EXAMPLES / "kinds" / f"{integration.name}.yaml").read_text())
    pod = pod or template(**fields)
    if integration.name == "leaderworkerset":  # A StatefulSet's pods always restart.
        pod = put(pod, ("spec", "restartPolicy"), None)
    elif integration.operator == "the training-operator":  # It looks for a container with the framework's name.
        pod = put(pod, ("spec", "containers", 0, "name"), KUBEFLOW[integration.kind.name][2])
    return manifest(integration.kind, name, namespace, spec=_with_pod(obj["spec"], pod))


def _with_pod(node, pod):
    if isinstance(node, list):
        return [_with_pod(item, pod) for item in node]
    if not isinstance(node, dict):
        return node
    if "containers" in node:
        return pod["spec"]
    return pod if dig(node, "spec", "containers") else {key: _with_pod(value, pod) for key, value in node.items()}


def read(obj):
    return workloads.read(kind_of(obj), obj, cache_of(runtime()))


def first_roles(obj):
    return [role for role in read(obj).roles if not role.after]


def first_pods(obj):
    """One pod for each role that starts at once, with none of the labels that the operator itself would add."""
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    return [
        manifest(kinds.POD, f"{name}-{index}", namespace, **role.pod.get("metadata", {}), spec=role.pod["spec"])
        for index, role in enumerate(first_roles(obj))
    ]
