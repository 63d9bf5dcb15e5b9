"""The Pod: a gang of one, or of all the Pods that share its `group` label."""

from collections.abc import Sequence

from webhook.model import keys, kinds
from webhook.model.cache import Cache
from webhook.model.finding import error, quoted
from webhook.model.shape import METADATA, Shape, fields
from webhook.model.tree import Json, dig, labels_of, put
from webhook.workloads.min_member import min_member
from webhook.workloads.template import POD_SPEC
from webhook.workloads.workload import MAIN, POD_GROUP, Editable, PodsLeft, Role, Workload, controller_of

KUEUE_GATE = "kueue.x-k8s.io/admission"
_SIZE_FIELD = f"metadata.annotations[{keys.MIN_MEMBER}]"

SHAPE: Shape = fields("metadata", "spec", metadata=METADATA, spec=POD_SPEC)


def read(obj: Json, cache: Cache) -> Workload:
    labels = labels_of(obj)
    if controller_of(obj):
        return Workload(kinds.POD, obj, labels, (Role(MAIN, obj, (), "spec"),), Editable.CONTAINERS, controlled=True)
    group = labels.get(keys.GROUP) or None
    size, problems = min_member(obj, (), None if group else 1)
    if group and not size and not problems:
        message = f"group {quoted(group)} has no size. Set this annotation to the number of Pods in it."
        problems.append(error("GroupSizeMissing", _SIZE_FIELD, message))
    role = Role(MAIN, obj, (), _SIZE_FIELD if group else "spec", parallelism=size or 1, minimum=size or 1)
    return Workload(kinds.POD, obj, labels, (role,), Editable.CONTAINERS, group=group, problems=tuple(problems))


def in_recorded_group(pod: Json, identity: str) -> Json:
    """A stored Pod with the `group` label that it was admitted with, whatever has become of that since."""
    kind, _, group = identity.partition("/")
    return put(pod, ("metadata", "labels", keys.GROUP), group if kind == POD_GROUP else None)


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    waiting_or_running = [pod for pod in parts if is_active(pod)]
    if not waiting_or_running:
        return {}
    size = workload.roles[0].parallelism
    if any(pod["spec"].get("nodeName") for pod in waiting_or_running):  # It has started: nothing replaces a Pod.
        return {MAIN: {min(size, len(waiting_or_running)): 1}}
    succeeded = sum(dig(pod, "status", "phase") == "Succeeded" for pod in parts) % size  # Less whole earlier runs.
    return {MAIN: {max(size - succeeded, min(size, len(waiting_or_running))): 1}}


def has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_active(pod: Json) -> bool:
    """Kueue's gate is a Pod's way of being suspended."""
    gated = dig(pod, "spec", "schedulingGates", KUEUE_GATE)
    return not (has_ended(pod) or gated or pod["metadata"].get("deletionTimestamp"))
