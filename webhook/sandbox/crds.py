"""Minimal stand-ins for the CRDs of every custom kind that Gangkeeper reads. They accept any field."""

from webhook.config import watches
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.tree import Json
from webhook.schedulers.kai.topology import TOPOLOGY
from webhook.workloads.kinds import kai as kai_podgroup

# `gangkeeper status` also reads Kueue's Workloads.
ALL = tuple(dict.fromkeys((kinds.KUEUE_WORKLOAD, *(watch.kind for watch in watches.EVERY if watch.kind.is_custom))))

# What a stand-in must share with the real CRD for the API server and kubectl to behave the same.
_NO_STATUS_SUBRESOURCE = (
    kinds.VOLCANO_GROUP,
    kinds.RUNTIME,
    kinds.CLUSTER_RUNTIME,
    kinds.FLAVOR,
    kinds.WORKLOAD_PRIORITY_CLASS,
    TOPOLOGY,
)
_SHORT_NAMES = {kinds.QUEUE: ["q"], kinds.VOLCANO_GROUP: ["pg"], kinds.VOLCANO_JOB: ["vcjob"]}


def of_groups(*groups: str) -> tuple[Kind, ...]:
    return tuple(kind for kind in ALL if kind.group in groups)


JOB_SET = of_groups(kinds.JOB_SET.group)
TRAINER = of_groups(kinds.TRAIN_JOB.group)
VOLCANO = of_groups(kinds.QUEUE.group, kinds.VOLCANO_JOB.group)
COSCHEDULING = of_groups(kinds.COSCHEDULING_GROUP.group)
KUEUE = of_groups(kinds.LOCAL_QUEUE.group)
KAI = of_groups(kai_podgroup.KIND.group)
# With KAI's CRDs, `kubectl get queues` and `kubectl get podgroups` would show KAI's kinds instead of Volcano's.
FOR_DEMO = tuple(kind for kind in ALL if kind not in KAI)


def minimal_crd(kind: Kind) -> Json:
    version: Json = {
        "name": kind.versions[0],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _any_object(spec=_job_set_spec()) if kind is kinds.JOB_SET else _any_object()},
        "subresources": {} if kind in _NO_STATUS_SUBRESOURCE else {"status": {}},
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": _SHORT_NAMES.get(kind, [])},
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def _job_set_spec() -> Json:
    """Server-side apply merges these lists by their items' names."""
    containers = _list_by_name()
    pod = _any_object(spec=_any_object(containers=containers, initContainers=containers))
    job = _any_object(spec=_any_object(template=pod))
    return _any_object(replicatedJobs=_list_by_name(replicas={"type": "integer", "default": 1}, template=job))


def _any_object(**properties: Json) -> Json:
    """The schema of a map that accepts any field beside `properties`."""
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def _list_by_name(**properties: Json) -> Json:
    item = _any_object(name={"type": "string"}, **properties) | {"required": ["name"]}
    return {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
