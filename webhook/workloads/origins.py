"""The workload that an ownerless Pod or Job was made for, as far as its own metadata tells.

Backup tools restore objects without their owner references. Anyone can write this metadata, so it proves nothing.
"""

from collections.abc import Iterator

from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import RoleChild
from webhook.workloads.kinds import job, jobset, leaderworkerset, ray
from webhook.workloads.workload import Workload

_JOB_NAME = "batch.kubernetes.io/job-name"
_WITH_MEMBER_PODS = {kind.name: kind for kind, integration in INTEGRATIONS.items() if integration.pods.are_watched}
# These operators take any pod that has this label for one of the workload's, and replace or delete it as such.
_CLAIMING_LABELS = {
    ray.CLUSTER: ray.RAY_CLUSTER.pods.name_labels[kinds.POD],
    leaderworkerset.KIND: leaderworkerset.INTEGRATION.pods.label,
}


def find_origins(workload: Workload) -> Iterator[Ref]:
    """Yield the workloads that it may have come from, the outermost first."""
    if workload.controlled or workload.group or workload.kind not in (kinds.POD, kinds.JOB):
        return
    is_pod, pod, labels = workload.kind is kinds.POD, workload.roles[0].pod, labels_of(workload.obj)
    kind_name, _, name = annotations_of(pod).get(keys.WORKLOAD, "").partition("/")
    if keys.MEMBER in labels_of(pod) and name and (kind := _WITH_MEMBER_PODS.get(kind_name)):
        role_jobs = (child for child in INTEGRATIONS[kind].children if isinstance(child, RoleChild))
        if is_pod or any(workload.name == f"{name}-{child.role_of(workload.obj, name)}" for child in role_jobs):
            yield Ref(kind, name, workload.namespace)
    name = labels.get(jobset.NAME_LABEL, "")
    if name and (is_pod or jobset.has_a_childs_name(workload.obj, name)):  # A renamed copy is a Job of its own.
        yield Ref(kinds.JOB_SET, name, workload.namespace)
    if is_pod and (name := labels.get(_JOB_NAME) or _read_job_name(pod)):
        yield Ref(kinds.JOB, name, workload.namespace)


def guess_role(workload: Workload) -> str:
    return labels_of(workload.obj).get(jobset.ROLE_LABEL, "")


def is_claimed_by(workload: Workload, origin: Ref) -> bool:
    """Return whether it is a Pod that the origin's operator runs, although it has no owner."""
    label = _CLAIMING_LABELS.get(origin.kind)
    return workload.kind is kinds.POD and label is not None and labels_of(workload.obj).get(label) == origin.name


def is_selected_by(pod: Workload, origin: Workload) -> bool:
    """Return whether a Job will adopt a Pod. A new Job has a new UID in its selector, unless that is manual."""
    return labels_of(origin.roles[0].pod).items() <= labels_of(pod.obj).items()


def _read_job_name(pod: Json) -> str:
    """The pods of a Job with a `manualSelector` have no label with its name, but their own names start with it."""
    prefix, index = pod["metadata"].get("generateName") or "", annotations_of(pod).get(job.COMPLETION_INDEX)
    return prefix.removesuffix(f"-{index}-" if index else "-")
