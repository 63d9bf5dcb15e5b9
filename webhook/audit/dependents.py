"""What a stored workload still needs Gangkeeper for. Only the objects are read, so this works after an uninstall."""

from collections.abc import Iterator

from webhook import workloads
from webhook.admission.hold import HOLD, TIME_LIMIT
from webhook.audit.effects import Effect
from webhook.gangs.names import is_ours
from webhook.kueue.managed import is_managed
from webhook.model import keys
from webhook.model.cache import ABSENT, Cache, look_up
from webhook.model.duration import render_duration
from webhook.model.kinds import Kind, Ref
from webhook.model.record import Record, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.plan.pod_edits import CONTAINERS
from webhook.policy.time_limit import read_time_limit
from webhook.schedulers import SCHEDULERS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Editable, Workload

_MOST_OWNERS = 2  # A Job belongs to a JobSet, which belongs to a TrainJob.
_RESUBMIT = "delete it and submit its original file again."
_FINISH = f"Let it finish before you uninstall, or {_RESUBMIT}"
_KEEP_FILE = f"Do not apply or edit it until it has finished, or {_RESUBMIT}"

GROUP_LEFT = Effect(
    "depends",
    "PodGroupLeft",
    "",
    "no unfinished workload uses it, but it may hold room in its queue. Delete it once its pods have ended.",
)


def find_applied(kind: Kind, obj: Json, cache: Cache) -> Ref:
    """Return the object that the user applied, which is the one to act on."""
    ref = Ref.to(kind, obj)
    for _ in range(_MOST_OWNERS):
        if not obj or not (claim := workloads.claim_of(ref.kind, obj)):
            break
        ref, obj = claim.owner.ref, look_up(cache, claim.owner.ref)
    return ref


def find_named_groups(workload: Workload) -> set[Ref]:
    """Orphans have no record, so Gangkeeper's groups are told by their names."""
    return {
        Ref(scheduler.groups.kind, name, workload.namespace)
        for role in workload.roles
        for scheduler in SCHEDULERS.values()
        if scheduler.groups and (name := scheduler.named_group(role.pod)) and is_ours(name)
    }


def find_dependencies(workload: Workload, cache: Cache, settings: Settings) -> Iterator[Effect]:
    record = record_of(workload.obj)
    messages = [
        *_describe_hold(workload),
        *(_describe_groups(workload, cache) if record or not workloads.claim_of(workload.kind, workload.obj) else ()),
        *(_describe_edits(workload, record) if record else ()),
        *(_describe_time_limit(workload, record, cache, settings) if record else ()),
        *_describe_ranks(workload),
    ]
    return (Effect("depends", code, "", message) for code, message in messages)


def _describe_hold(workload: Workload) -> Iterator[tuple[str, str]]:
    if (reason := dig(workload.obj, *HOLD)) is None:
        return
    why, release = "to requeue its gang", f"set its label {keys.RECOVERY_TIMEOUT}=never"
    if reason == TIME_LIMIT:
        why, release = "at its time limit", f"raise its label {keys.TIME_LIMIT}"
    fix = f"Before you uninstall, {release}. Otherwise {_RESUBMIT}"
    yield "HeldSuspended", f"Gangkeeper suspended it {why}, and nothing else will resume it. {fix}"


def _describe_groups(workload: Workload, cache: Cache) -> Iterator[tuple[str, str]]:
    groups = find_named_groups(workload)
    if any(cache.get(group) is ABSENT for group in groups):
        why = "it is suspended, and" if workload.suspended else "some of"
        problem = f"{why} its pods name a PodGroup that does not exist now. Nobody else will make it"
        yield "PodGroupMissing", f"{problem}, so those pods would never start. {_FINISH}"
    elif groups:
        problem = "nobody else will resize its PodGroup, so a pod that is replaced after others have ended may wait"
        yield "PodGroupInUse", f"{problem} for ever. {_FINISH}"
    if groups and any("[]" in pattern for pattern in INTEGRATIONS[workload.kind].pods.templates):
        problem = "applying its file again would take its pods out of their group, or be refused."
        yield "FileDropsGroup", f"{problem} {_KEEP_FILE}"


def _describe_edits(workload: Workload, record: Record) -> Iterator[tuple[str, str]]:
    scheduler, edits_children = SCHEDULERS.get(record.policy.scheduler), workload.editable is not Editable.CONTAINERS
    if record.split_roles or any(role.split for role in record.roles.values()):
        problem = "its new Jobs would not be split" if edits_children else "its file would no longer apply"
        yield "TpuSplit", f"{problem}, and nobody would fail a pod in which one TPU container has crashed. {_FINISH}"
    if scheduler and scheduler.container_edits:
        needs = f"the changes to its containers that {scheduler.name} needs"
        if edits_children:
            yield "ContainersEdited", f"its new Jobs would lack {needs}, also after a restart. {_FINISH}"
        elif any(change.path[:2] == CONTAINERS for role in record.roles.values() for change in role.changes):
            yield "ContainersEdited", f"its file would no longer apply, because it lacks {needs}. {_KEEP_FILE}"


def _describe_time_limit(
    workload: Workload, record: Record, cache: Cache, settings: Settings
) -> Iterator[tuple[str, str]]:
    """Kueue and the kubelet go on keeping the limits that were handed to them. A child runs on its owner's clock."""
    is_child = workloads.claim_of(workload.kind, workload.obj)
    if is_child or INTEGRATIONS[workload.kind].is_pod or is_managed(workload, cache, settings):
        return
    if seconds := read_time_limit(workload, record.policy, cache, settings):
        problem = f"only Gangkeeper stops it at its time limit of {render_duration(seconds)}."
        yield "TimeLimit", f"{problem} Let it finish before you uninstall, or stop it yourself in time."


def _describe_ranks(workload: Workload) -> Iterator[tuple[str, str]]:
    if any(role.job and keys.RANKED in annotations_of(role.pod) for role in workload.roles):
        yield "JaxRanks", f"a pod that is replaced would have the same JAX rank in both of its containers. {_FINISH}"
