"""A Volcano PodGroup that someone else made."""

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.quantity import parse_all
from webhook.model.shape import METADATA, QUANTITIES, Shape, count, fields, text
from webhook.model.tree import Json, labels_of
from webhook.workloads.workload import Editable, ExplicitGroup, Workload

_SPEC = fields(queue=text, priorityClassName=text, minMember=count, minResources=QUANTITIES)
SHAPE: Shape = fields("metadata", metadata=METADATA, spec=_SPEC)


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj.get("spec") or {}
    resources = {
        name: amount
        for name, amount in parse_all(spec.get("minResources")).items()
        if name != "pods" and not name.startswith(("requests.", "limits.", "count/"))  # Volcano ignores these.
    }
    explicit_group = ExplicitGroup(
        spec.get("queue") or "default", spec.get("priorityClassName") or "", spec.get("minMember") or 0, resources
    )
    return Workload(kinds.VOLCANO_GROUP, obj, labels_of(obj), (), Editable.NOTHING, explicit_group=explicit_group)
