"""Kubernetes' own controllers of long-running pods. The webhook never sees these objects, but it sees their pods."""

from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.shape import fields, resource
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.schedulers import GROUPS
from webhook.workloads.integration import Template
from webhook.workloads.template import POD_TEMPLATE

KINDS = tuple(Kind("apps", ("v1",), name, f"{name.lower()}s") for name in ("Deployment", "StatefulSet", "DaemonSet"))
SHAPE = resource("spec", spec=fields("template", template=POD_TEMPLATE))


def _pod_of(controller: Json) -> Json:
    """Return the pod that a controller would create next."""
    own, template = controller["metadata"], controller["spec"]["template"]
    owner = {"apiVersion": controller["apiVersion"], "kind": controller["kind"], "name": own["name"], "uid": own["uid"]}
    metadata = {
        "generateName": f"{own['name']}-",
        "namespace": own["namespace"],
        "labels": labels_of(template),
        "annotations": annotations_of(template),
        "ownerReferences": [owner | {"controller": True}],
    }
    return {"apiVersion": kinds.POD.api_version, "kind": kinds.POD.name, "metadata": metadata, "spec": template["spec"]}


TEMPLATE = Template(kinds.POD, "spec.template", _pod_of)


def is_made_by_one(obj: Json, owner: Json) -> bool:
    """Return whether an object with this controller comes from a Deployment, a StatefulSet or a DaemonSet."""
    if owner.get("apiVersion") != KINDS[0].api_version:
        return False
    if owner.get("kind") == "ReplicaSet":  # A Deployment gives its pods this label. A PodGroup follows its pods.
        return "pod-template-hash" in labels_of(obj) or kinds.kind_of(obj) in GROUPS
    return owner.get("kind") in {kind.name for kind in KINDS}
