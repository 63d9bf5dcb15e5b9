"""A KAI PodGroup that someone else made. That is usually KAI's own pod-grouper."""

from webhook.model import kinds
from webhook.model.cache import ABSENT, Cache
from webhook.model.kinds import Kind, Ref, register
from webhook.model.shape import count, fields, resource, text
from webhook.model.tree import Json
from webhook.workloads.integration import Integration
from webhook.workloads.kinds.podgroup import build_workload
from webhook.workloads.workload import ExplicitGroup, Workload

KIND = register(Kind("scheduling.run.ai", ("v2alpha2",), "PodGroup", "podgroups"))

# The pod-grouper falls back on this queue and these classes, whether or not they exist.
DEFAULT_QUEUE = "default-queue"
_DEFAULT_CLASSES = ("train", "build", "inference")


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj.get("spec") or {}
    queue, priority_class = spec.get("queue") or "", spec.get("priorityClassName") or ""
    if priority_class in _DEFAULT_CLASSES and cache.get(Ref(kinds.PRIORITY_CLASS, priority_class)) is ABSENT:
        priority_class = ""  # Nobody asked for this class, and KAI runs the group at its default priority.
    group = ExplicitGroup(
        scheduler="kai",
        queue=queue,
        default_queue=DEFAULT_QUEUE if queue else "",
        priority_class=priority_class,
        min_member=spec.get("minMember") or 0,
        resources={},
    )
    return build_workload(KIND, obj, group, is_timed=False)


INTEGRATION = Integration(
    kind=KIND,
    names=("kaipodgroup",),
    operator="KAI",
    shape=resource(spec=fields(queue=text, priorityClassName=text, minMember=count)),
    read=read,
    has_explicit_group=True,
)
