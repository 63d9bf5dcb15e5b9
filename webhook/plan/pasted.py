"""Gangkeeper's own edits in a pod template that was copied from an admitted workload."""

from typing import Any

from webhook.model import keys
from webhook.model.tree import Json, Path
from webhook.plan.pod_edits import apply_edits, with_pods
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import PodEdits
from webhook.workloads.workload import Workload

# A Job's pods skip the webhook, so a record in their template would reach the controller as if it were real.
NO_RECORD: PodEdits = {("metadata", "labels", keys.ADMITTED): None, ("metadata", "annotations", keys.DECISION): None}
_OUR_KEYS = (*NO_RECORD, ("metadata", "labels", keys.MEMBER), ("metadata", "annotations", keys.WORKLOAD))


def pasted_edits(pod: Json) -> PodEdits:
    """Return the edits that undo Gangkeeper's in a template that was copied from an admitted workload."""
    if not (metadata := pod.get("metadata")):
        return {}
    edits: dict[Path, Any] = {path: None for path in _OUR_KEYS if path[2] in (metadata.get(path[1]) or ())}
    for scheduler in SCHEDULERS.values():
        edits |= scheduler.pasted_edits(pod)
    return edits


def without_pasted_edits(workload: Workload) -> Workload:
    edits = [pasted_edits(role.pod) for role in workload.roles]
    if not any(edits):
        return workload
    return with_pods(
        workload, [apply_edits(role.pod, role_edits) for role, role_edits in zip(workload.roles, edits, strict=True)]
    )
