"""The namespace's default priority class, which is for the pod templates that name none."""

from webhook.model import kinds
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Ref
from webhook.model.tree import Path, dig
from webhook.plan.pod_edits import apply_edits, with_pods
from webhook.schedulers.scheduler import PodEdits
from webhook.workloads.workload import Role, Workload

PRIORITY_CLASS: Path = ("spec", "priorityClassName")
# The API server refuses a pod in which these differ from its class's, and fills them in where they are absent.
FROM_THE_CLASS: PodEdits = {("spec", "priority"): None, ("spec", "preemptionPolicy"): None}


def class_edits(role: Role, name: str, cache: Cache) -> PodEdits:
    """Return the edits that give a default class to a role that names none."""
    if not name or names_a_class(role, cache):
        return {}
    # The API server wrote a Pod's priority itself, so `to_store` removes it and does not record that.
    return {PRIORITY_CLASS: name, **FROM_THE_CLASS} if role.path else {PRIORITY_CLASS: name}


def with_class(workload: Workload, name: str, cache: Cache) -> Workload:
    if not name:
        return workload
    return with_pods(workload, [apply_edits(role.pod, class_edits(role, name, cache)) for role in workload.roles])


def names_a_class(role: Role, cache: Cache) -> bool:
    """A Pod arrives with the cluster's default class filled in. Only managedFields tells whether a user wrote it."""
    managers = None if role.path else dig(role.pod, "metadata", "managedFields")
    if not role.priority_class or not isinstance(managers, list):
        return bool(role.priority_class)
    written = any(dig(manager, "fieldsV1", "f:spec", "f:priorityClassName") is not None for manager in managers)
    return written or not look_up(cache, Ref(kinds.PRIORITY_CLASS, role.priority_class)).get("globalDefault")
