"""Gangkeeper's own edits in a pod template that was copied from an admitted workload."""

from typing import Any

from webhook.model import keys
from webhook.model.tree import Json, Path, annotations_of, dig, labels_of
from webhook.plan.pod_edits import apply_edits, with_pods
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import PodEdits
from webhook.workloads.workload import Workload

# A Job's pods skip the webhook, so a record in their template would reach the controller as if it were real.
NO_RECORD: PodEdits = {("metadata", "labels", keys.ADMITTED): None, ("metadata", "annotations", keys.DECISION): None}
_OUR_KEYS = (*NO_RECORD, ("metadata", "labels", keys.MEMBER), ("metadata", "annotations", keys.WORKLOAD))
_OUR_NAMES = frozenset(path[-1] for path in _OUR_KEYS)


def pasted_edits(pod: Json) -> PodEdits:
    """Return the edits that undo Gangkeeper's in a template that was copied from an admitted workload."""
    given = {*labels_of(pod), *annotations_of(pod)}
    edits: dict[Path, Any] = (
        {path: None for path in _OUR_KEYS if dig(pod, *path) is not None} if given & _OUR_NAMES else {}
    )
    for scheduler in SCHEDULERS.values():
        if not scheduler.groups or scheduler.groups.marker[-1] in given:
            edits |= scheduler.pasted_edits(pod)
    return edits


def without_pasted_edits(workload: Workload) -> Workload:
    edits = [pasted_edits(role.pod) for role in workload.roles]
    if not any(edits):
        return workload
    return with_pods(
        workload, [apply_edits(role.pod, role_edits) for role, role_edits in zip(workload.roles, edits, strict=True)]
    )
