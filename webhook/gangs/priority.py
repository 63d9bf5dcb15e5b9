"""The priority that pods and their gang will have."""

from collections.abc import Iterable, Sequence

from webhook.model import kinds
from webhook.model.cache import Cache, list_objects, look_up
from webhook.model.kinds import Ref
from webhook.workloads.workload import Role, Workload


def global_default(cache: Cache) -> str:
    """Return the class that Kubernetes gives to a pod that names none. Of several defaults, it takes the lowest."""
    defaults = (obj for obj in list_objects(cache, kinds.PRIORITY_CLASS) if obj.get("globalDefault"))
    return min(
        ((default.get("value") or 0, str(default["metadata"]["name"])) for default in defaults), default=(0, "")
    )[1]


def priority_of(priority_class: str, cache: Cache) -> int:
    name = priority_class or global_default(cache)
    return (look_up(cache, Ref(kinds.PRIORITY_CLASS, name)).get("value") or 0) if name else 0


def classes_of(roles: Iterable[Role], cache: Cache) -> list[str]:
    """List the different classes of some roles. An empty name stands for pods that get no class at all."""
    classes = dict.fromkeys(role.priority_class for role in roles)
    if len(classes) > 1 and "" in classes:
        return list(dict.fromkeys(name or global_default(cache) for name in classes))
    return list(classes)


def class_of_gang(workload: Workload, roles: Sequence[Role], cache: Cache) -> str:
    """Return the class that the workload gives its groups, or else the highest that these roles name."""
    if workload.classes:
        return workload.classes[0].name
    classes = classes_of([role for role in roles if not role.has_default_class] or roles, cache)
    if len(classes) == 1:
        return classes[0]
    return max(classes, key=lambda name: (priority_of(name, cache), bool(name)))
