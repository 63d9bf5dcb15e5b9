"""Minimal stand-ins for the CRDs of JobSet, Trainer, Volcano, Kueue and scheduler-plugins.

They accept any field. They match upstream only where the API server's own behaviour depends on it: which kinds have
a status subresource, and how server-side apply merges a JobSet's replicated jobs.
"""

from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.tree import Json

JOB_SET = (kinds.JOB_SET,)
TRAINER = (kinds.TRAIN_JOB, kinds.RUNTIME, kinds.CLUSTER_RUNTIME)
VOLCANO = (kinds.QUEUE, kinds.VOLCANO_GROUP, kinds.VOLCANO_JOB)
COSCHEDULING = (kinds.COSCHEDULING_GROUP, kinds.ELASTIC_QUOTA)
KUEUE = (
    kinds.LOCAL_QUEUE,
    kinds.CLUSTER_QUEUE,
    kinds.COHORT,
    kinds.FLAVOR,
    kinds.WORKLOAD_PRIORITY_CLASS,
    kinds.KUEUE_WORKLOAD,
)
ALL = (*JOB_SET, *TRAINER, *VOLCANO, *COSCHEDULING, *KUEUE)

_NO_STATUS = {kinds.VOLCANO_GROUP, kinds.RUNTIME, kinds.CLUSTER_RUNTIME, kinds.FLAVOR, kinds.WORKLOAD_PRIORITY_CLASS}
_SHORT_NAMES = {kinds.VOLCANO_JOB: ["vcjob"], kinds.VOLCANO_GROUP: ["pg"], kinds.QUEUE: ["q"]}


def minimal_crd(kind: Kind) -> Json:
    version: Json = {
        "name": kind.versions[0],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _job_set() if kind == kinds.JOB_SET else _anything()},
        "subresources": {} if kind in _NO_STATUS else {"status": {}},
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": _SHORT_NAMES.get(kind, [])},
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def _anything(**properties: Json) -> Json:
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def _job_set() -> Json:
    containers = _by_name(_anything())
    pod = _anything(spec=_anything(containers=containers, initContainers=containers))
    replicated_job = _anything(
        replicas={"type": "integer", "default": 1}, template=_anything(spec=_anything(template=pod))
    )
    return _anything(spec=_anything(replicatedJobs=_by_name(replicated_job)))


def _by_name(item: Json) -> Json:
    return {
        "type": "array",
        "items": {**item, "required": ["name"], "properties": {"name": {"type": "string"}, **item["properties"]}},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    }
