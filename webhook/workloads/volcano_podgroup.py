"""A Volcano PodGroup that someone else made."""

from webhook.model import kinds
from webhook.model.quantity import parse_all
from webhook.model.shape import METADATA, QUANTITIES, Shape, count, fields, text
from webhook.model.tree import Json, labels_of
from webhook.model.view import View
from webhook.workloads.workload import Declared, Editable, Workload

_SPEC = fields(queue=text, priorityClassName=text, minMember=count, minResources=QUANTITIES)
SHAPE: Shape = fields("metadata", metadata=METADATA, spec=_SPEC)


def read(obj: Json, view: View) -> Workload:
    spec = obj.get("spec") or {}
    resources = {
        name: amount
        for name, amount in parse_all(spec.get("minResources")).items()
        if name != "pods" and not name.startswith(("requests.", "limits.", "count/"))  # Volcano ignores these.
    }
    declared = Declared(
        spec.get("queue") or "default", spec.get("priorityClassName") or "", spec.get("minMember") or 0, resources
    )
    return Workload(kinds.VOLCANO_GROUP, obj, labels_of(obj), (), Editable.NOTHING, declared=declared)
