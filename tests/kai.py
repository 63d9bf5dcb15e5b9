"""Builders for KAI's objects."""

from tests.manifests import manifest, namespace
from webhook.model import keys
from webhook.schedulers.kai.queue_tree import QUEUE
from webhook.schedulers.kai.topology import TOPOLOGY
from webhook.workloads.kinds import kai as kai_podgroup

UNBOUNDED = {"quota": -1, "limit": -1}


def kai_namespace(labels=None, annotations=None):
    return namespace({keys.SCHEDULER: "kai", **(labels or {})}, annotations)


def kai_queue(name="default-queue", parent=None, labels=None, **resources):
    """Each keyword, such as `gpu={"limit": 8}`, is laid over no bounds at all. None leaves the resource out."""
    given = {"gpu": {}, "cpu": {}, "memory": {}} | resources
    spec = {"resources": {name: UNBOUNDED | bounds for name, bounds in given.items() if bounds is not None}}
    return manifest(QUEUE, name, labels=labels, spec=spec | ({"parentQueue": parent} if parent else {}))


def kai_topology(name, *levels):
    return manifest(TOPOLOGY, name, spec={"levels": list(levels)})


def kai_group(name="own", namespace="ml", **spec):
    return manifest(kai_podgroup.KIND, name, namespace, spec={"minMember": 2, **spec})
