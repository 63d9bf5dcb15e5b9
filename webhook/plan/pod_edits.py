"""The way in which every edit of a pod template is made and noted."""

from msgspec.structs import replace

from webhook.model import keys
from webhook.model.record import Change
from webhook.model.tree import Json, Path, dig, put
from webhook.schedulers.scheduler import PodEdits
from webhook.workloads.workload import Workload

EDIT_LABEL: Path = ("metadata", "labels", keys.EDIT)
SPLIT_LABEL: Path = ("metadata", "labels", keys.SPLIT)
CONTAINERS: Path = ("spec", "containers")


def apply_edits(pod: Json, edits: PodEdits, changes: dict[Path, Change] | None = None) -> Json:
    """Apply edits to a pod template. `changes` then holds each field that differs from how it first was."""
    for path, value in edits.items():
        if (before := dig(pod, *path)) == value:
            continue
        pod = put(pod, path, value)
        if changes is not None:
            before = changes.pop(path).before if path in changes else before
            changes |= {path: Change(path, before, value)} if before != value else {}
    return pod


def with_pods(workload: Workload, pods: list[Json]) -> Workload:
    pairs = zip(workload.roles, pods, strict=True)
    return replace(workload, roles=tuple([role if pod is role.pod else replace(role, pod=pod) for role, pod in pairs]))
