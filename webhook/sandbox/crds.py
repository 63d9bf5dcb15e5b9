"""Minimal stand-ins for the CRDs of every custom kind that Gangkeeper reads. They accept any field."""

from webhook.config import watches
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.tree import Json
from webhook.model.watch import Crd, any_object
from webhook.workloads.kinds import kai as kai_podgroup

# `gangkeeper status` also reads Kueue's Workloads.
_CRDS = {kinds.KUEUE_WORKLOAD: Crd()} | {watch.kind: watch.crd for watch in watches.EVERY if watch.kind.is_custom}

ALL = tuple(_CRDS)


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
    crd = _CRDS.get(kind, Crd())
    version: Json = {
        "name": kind.versions[0],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": any_object(**crd.properties)},
        "subresources": {"status": {}} if crd.has_status else {},
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group,
            "names": {"kind": kind.name, "plural": kind.plural, "shortNames": list(crd.short_names)},
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }
