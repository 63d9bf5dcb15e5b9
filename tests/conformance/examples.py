"""An example of each kind in the table, and the pods that its operator would make."""

from tests.core import cache_of
from tests.manifests import manifest, runtime, template
from webhook import workloads
from webhook.model import kinds
from webhook.model.kinds import kind_of

EVERY_KIND = list(workloads.INTEGRATIONS.values())


def name_of(entry):
    return entry.name


def example(integration, name="train", namespace="ml", **pod):
    return manifest(integration.kind, name, namespace, spec=integration.example(template(**pod)))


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
