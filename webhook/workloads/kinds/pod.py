"""The Pod. It is a gang of one, or it forms a gang with all the Pods that share its `group` label."""

from collections.abc import Sequence

from webhook.model import codes, keys, kinds
from webhook.model.cache import Cache
from webhook.model.finding import error, quoted
from webhook.model.record import record_of
from webhook.model.shape import CONDITIONS, fields, resource, text
from webhook.model.tree import Json, dig, labels_of, put
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, Pods
from webhook.workloads.min_member import min_member
from webhook.workloads.template import POD_SPEC
from webhook.workloads.workload import MAIN, POD_GROUP, Editable, PodsLeft, Role, Workload, controller_of

KUEUE_GATE = "kueue.x-k8s.io/admission"
_SIZE_FIELD = f"metadata.annotations[{keys.MIN_MEMBER}]"


def read(obj: Json, cache: Cache) -> Workload:
    labels = labels_of(obj)
    if controller_of(obj):
        role = Role(MAIN, obj, (), "spec")
        return Workload(kinds.POD, obj, labels, (role,), Editable.CONTAINERS, controlled=True, is_timed=False)
    group = _group_of(obj)
    size, problems = min_member(obj, (), None if labels.get(keys.GROUP) or group else 1)
    if group and not size and not problems:
        fix = "Set this annotation to the number of Pods in it."
        problems.append(error(codes.GROUP_SIZE_MISSING, _SIZE_FIELD, f"group {quoted(group)} has no size.", fix))
    size = size if group and size else 1
    role = Role(MAIN, obj, (), _SIZE_FIELD if group else "spec", parallelism=size, minimum=size, slice_hosts=size)
    return Workload(kinds.POD, obj, labels, (role,), Editable.CONTAINERS, group=group, problems=tuple(problems))


def _group_of(pod: Json) -> str | None:
    """A stored Pod stays in the group that it was admitted to, whatever has happened to its label since."""
    if record := record_of(pod):
        kind, _, group = record.workload.partition("/")
        return group if kind == POD_GROUP else None
    return labels_of(pod).get(keys.GROUP) or None


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    """The parts of a Pod `group` are its Pods."""
    waiting_or_running = [pod for pod in parts or [workload.obj] if is_active(pod)]
    if not waiting_or_running:
        return {}
    size = workload.roles[0].parallelism
    if any(pod["spec"].get("nodeName") for pod in waiting_or_running):  # Nothing replaces a Pod that ends.
        return {MAIN: {min(size, len(waiting_or_running)): 1}}
    succeeded = sum(dig(pod, "status", "phase") == "Succeeded" for pod in parts) % size  # Leave out earlier runs.
    return {MAIN: {max(size - succeeded, min(size, len(waiting_or_running))): 1}}


def has_ended(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_active(pod: Json) -> bool:
    """Return whether a pod is waiting or running. A pod behind Kueue's gate counts as suspended."""
    gated = dig(pod, "spec", "schedulingGates", KUEUE_GATE)
    return not (has_ended(pod) or gated or pod["metadata"].get("deletionTimestamp"))


def as_submitted(obj: Json) -> Json:
    """Take out what Kubernetes has added to a Pod since. Only managedFields tells whether its author wrote a field."""
    authors = [author for author in obj["metadata"].get("managedFields") or () if not author.get("subresource")]
    for field in ("nodeName", "priority", "preemptionPolicy", "ephemeralContainers"):
        if all(dig(author, "fieldsV1", "f:spec", f"f:{field}") is None for author in authors):
            obj = put(obj, ("spec", field), None)
    return obj


INTEGRATION = Integration(
    kind=kinds.POD,
    names=("pod", "po"),
    operator="the API server",
    shape=resource("spec", spec=POD_SPEC, status=fields(phase=text, conditions=CONDITIONS)),
    read=read,
    has_finished=has_ended,
    failure=lambda pod: pod["status"] if dig(pod, "status", "phase") == "Failed" else None,
    pods=Pods(can_split=True, left=pods_left),
    api_fields=ApiFields("PodSpec"),
)
