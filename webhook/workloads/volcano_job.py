"""Volcano's own Job, which makes its own PodGroup."""

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.shape import METADATA, Shape, count, fields, list_of, text
from webhook.model.tree import Json, labels_of
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import Editable, ExplicitGroup, Role, Workload

_TASK = fields("template", name=text, replicas=count, minAvailable=count, template=POD_TEMPLATE)
_SPEC = fields(queue=text, priorityClassName=text, minAvailable=count, tasks=list_of(_TASK))
SHAPE: Shape = fields("metadata", "spec", metadata=METADATA, spec=_SPEC)


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    roles = tuple(_role(index, task) for index, task in enumerate(spec.get("tasks") or ()))
    min_member = spec.get("minAvailable") or sum(role.minimum for role in roles)
    explicit_group = ExplicitGroup(spec.get("queue") or "default", spec.get("priorityClassName") or "", min_member)
    return Workload(kinds.VOLCANO_JOB, obj, labels_of(obj), roles, Editable.NOTHING, explicit_group=explicit_group)


def _role(index: int, task: Json) -> Role:
    replicas = task.get("replicas") or 0
    return Role(
        task.get("name") or f"default{index}",
        pod=task["template"],
        path=("spec", "tasks", index, "template"),
        size_field="spec.tasks",
        parallelism=replicas,
        minimum=replicas if task.get("minAvailable") is None else min(task["minAvailable"], replicas),
    )
