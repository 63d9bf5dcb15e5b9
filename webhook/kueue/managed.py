"""Which workloads are Kueue's. Its label alone does not say, because it ignores the kinds that it is not set up for."""

from msgspec import Struct
from msgspec.structs import replace

from webhook import workloads
from webhook.kueue import QUEUE_FIELD, QUEUE_LABEL, local_queue_of
from webhook.kueue.config import CONFIG_MAP, explain_ignored, read_config
from webhook.model import codes
from webhook.model.cache import Cache, look_up
from webhook.model.finding import warning
from webhook.model.settings import Settings
from webhook.model.tree import Json, labels_of
from webhook.workloads.workload import Workload

_MOST_OWNERS = 2  # Ray's clean-up Job belongs to a RayCluster, which belongs to a RayJob.


class Admission(Struct, frozen=True):
    """How Kueue admits a workload."""

    local_queue: str = ""  # This is empty if it does not.
    obj: Json = {}  # The workload itself, or the owner through which Kueue admits it.


def find_admission(workload: Workload, cache: Cache, settings: Settings) -> Admission:
    """Kueue admits the topmost object that has its label and is of a kind that it manages."""
    kind, obj, labels = workload.kind, workload.obj, workload.labels
    admission = Admission()
    for _ in range(_MOST_OWNERS + 1):
        if name := local_queue_of(labels, cache):
            config = read_config(cache, settings)
            if not explain_ignored(config, kind, obj, cache, is_controlled=workload.controlled):
                admission = Admission(name, obj)
        if not (claim := workloads.claim_of(kind, obj)) or not (obj := look_up(cache, claim.owner.ref)):
            break
        kind, labels = claim.owner.ref.kind, labels_of(obj)
    return admission


def is_managed(workload: Workload, cache: Cache, settings: Settings) -> bool:
    """Return whether Kueue suspends and resumes the workload, so that Gangkeeper never may."""
    if workload.explicit_group or workload.skipped_by_kueue:
        return False
    return bool(find_admission(workload, cache, settings).local_queue)


def drop_ignored_label(workload: Workload, cache: Cache, settings: Settings) -> Workload:
    """Return a workload that Kueue would ignore as if it did not have Kueue's label, with a warning about that."""
    if not local_queue_of(workload.labels, cache) or find_admission(workload, cache, settings).local_queue:
        return workload
    config = read_config(cache, settings)
    reason = explain_ignored(config, workload.kind, workload.obj, cache, is_controlled=workload.controlled)
    assert reason  # Otherwise Kueue would have admitted the workload itself.
    problem, fix = f"{reason[0]}, so this job will not wait for its quota.", f"{reason[1]}, or remove this label."
    note = warning(codes.KUEUE_IGNORES_KIND, QUEUE_FIELD, problem, fix, settings.config_map(CONFIG_MAP))
    labels = {key: value for key, value in workload.labels.items() if key != QUEUE_LABEL}
    return replace(workload, labels=labels, problems=(*workload.problems, note))
