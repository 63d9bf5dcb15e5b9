"""A Volcano PodGroup that someone else made."""

from msgspec.structs import replace

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.kinds import Kind
from webhook.model.quantity import parse_all
from webhook.model.shape import count, fields, map_of, quantity, resource, text
from webhook.model.tree import Json, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration
from webhook.workloads.workload import Editable, ExplicitGroup, Workload

_AMOUNTS = map_of(quantity, 256)  # Volcano writes each resource under several names.
_FIELDS = {
    "PodGroupSpec": """minMember minResources minTaskMember networkTopology:NetworkTopology priorityClassName queue
        subGroupPolicy""",
    "NetworkTopology": "highestTierAllowed highestTierName mode",
}


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj.get("spec") or {}
    resources = {
        name: amount
        for name, amount in parse_all(spec.get("minResources")).items()
        if name != "pods" and not name.startswith(("requests.", "limits.", "count/"))  # Volcano ignores these.
    }
    group = ExplicitGroup(
        scheduler="volcano",
        queue=spec.get("queue") or "default",
        priority_class=spec.get("priorityClassName") or "",
        min_member=spec.get("minMember") or 0,
        resources=resources,
    )
    return build_workload(kinds.VOLCANO_GROUP, obj, group, is_timed=False)


def build_workload(kind: Kind, obj: Json, group: ExplicitGroup, *, is_timed: bool) -> Workload:
    """This serves every kind that specifies its own group."""
    workload = Workload(kind, obj, labels_of(obj), (), Editable.NOTHING, explicit_group=group, is_timed=is_timed)
    return replace(workload, queues=group.queues, classes=group.classes)


INTEGRATION = Integration(
    kind=kinds.VOLCANO_GROUP,
    names=("podgroup",),
    operator="Volcano",
    shape=resource(spec=fields(queue=text, priorityClassName=text, minMember=count, minResources=_AMOUNTS)),
    read=read,
    has_explicit_group=True,
    api_fields=ApiFields("PodGroupSpec", _FIELDS),
)
