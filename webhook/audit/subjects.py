"""Which stored objects are audited, and what the webhook would be shown for each."""

from typing import NamedTuple

from webhook import workloads
from webhook.audit import pod_controllers
from webhook.kueue.default_queue import with_default_local_queue
from webhook.model import keys, kinds
from webhook.model.cache import Cache
from webhook.model.kinds import Kind, kind_of
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, labels_of
from webhook.schedulers import GROUPS
from webhook.state.tree import has_finished
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds.pod import as_submitted
from webhook.workloads.workload import controller_of

_PODS = pod_controllers.TEMPLATE


class Subject(NamedTuple):
    kind: str  # These two name the object for the reader.
    name: str
    submitted_kind: Kind  # These two are what the webhook would be shown.
    submitted: Json
    template_field: str = ""  # Where that is in the stored object, if the stored object is only a template for it.


def list_audited_kinds(settings: Settings) -> list[Kind]:
    reviewed = workloads.reviewed_kinds(settings)
    return [*reviewed, *(pod_controllers.KINDS if _PODS.kind in reviewed else ())]


def subject_of(kind: Kind, obj: Json, cache: Cache, settings: Settings) -> Subject | None:
    """Return None for an object that is left out. Raise Invalid for one that is malformed."""
    if has_finished(kind, obj) or _is_a_child(kind, obj):
        return None
    name = obj["metadata"]["name"]
    if kind in pod_controllers.KINDS:
        require(obj, pod_controllers.SHAPE)
        return Subject(kind.name, name, _PODS.kind, _PODS.make(obj), _PODS.field)
    workloads.require_shape(kind, obj)
    if template := INTEGRATIONS[kind].template:
        made = with_default_local_queue(template.kind, template.make(obj), cache, settings)
        return Subject(kind.name, name, template.kind, made, template.field)
    if kind is _PODS.kind and (owner := controller_of(obj)):
        # The pods of a controller that Gangkeeper does not know, such as Spark's, are listed once, under its name.
        return Subject(owner["kind"], owner["name"], kind, as_submitted(obj))
    return Subject(name_of(kind), name, kind, as_submitted(obj))


def name_of(kind: Kind) -> str:
    """Volcano has a kind Job too, and several schedulers have a PodGroup. kubectl tells them apart by their group."""
    is_ambiguous = kind in GROUPS or INTEGRATIONS[kind].has_explicit_group
    return f"{kind.name}.{kind.group}" if is_ambiguous else kind.name


def _is_a_child(kind: Kind, obj: Json) -> bool:
    """Return whether some other audited object stands for this one."""
    if kind in GROUPS and keys.POD_GROUP in labels_of(obj):
        return True
    owners = obj["metadata"].get("ownerReferences") or ()
    # Some schedulers give a group an owner without calling that its controller.
    if not (owner := controller_of(obj) or (owners[0] if owners and kind in GROUPS else None)):
        return False
    owner_kind = kind_of(owner)
    if owner_kind is kinds.NODE:  # A Node's pods are only copies of those that its kubelet runs by itself.
        return True
    if not (integration := INTEGRATIONS.get(owner_kind) if owner_kind else None):
        return pod_controllers.is_made_by_one(obj, owner)
    is_a_part = kind in (_PODS.kind, *pod_controllers.KINDS, *GROUPS)
    return is_a_part or bool(integration.template or workloads.claim_of(kind, obj))
