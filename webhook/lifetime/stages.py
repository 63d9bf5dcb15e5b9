"""Recognises a job whose first stages hold room in a queue, and can do nothing until a later stage gets room too."""

from webhook.lifetime.broken import explain_unschedulable
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.objects import Objects
from webhook.model.settings import Settings
from webhook.model.tree import dig, labels_of
from webhook.policy.fault_tolerance import find_fault_tolerance
from webhook.schedulers.scheduler import Quota
from webhook.state.gang import GangState
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS


def find_waiting_stage(state: WorkloadState) -> GangState | None:
    """Return a later stage with all its pods and none on a node, if the rest of the job is stages that it runs beside.

    The state can come from the watches. Those do not show that a Job's pod has a node until the pod is ready.
    """
    queues = state.scheduler.queues if state.scheduler else None
    if state.phase == "Finished" or not queues or not queues.read_quota:
        return None
    gangs = [gang for gang in (*state.gangs, *state.spare) if gang.counts.existing]
    if any(dig(gang.group, "spec", "queue") != state.queue for gang in gangs):
        return None
    waiting, running = ([gang for gang in gangs if gang.running is runs] for runs in (False, True))
    if len(waiting) != 1 or waiting[0].counts.placed or not running or not all(map(_is_rigid, gangs)):
        return None
    awaited = _list_awaited_roles(state, waiting[0])
    return waiting[0] if all(role.name in awaited for gang in running for role in gang.roles) else None


def is_stalled(state: WorkloadState) -> bool:
    """Return whether the scheduler has turned a later stage down, and the job does no work without it.

    The state must come from a live read. A trainer may well go on while the evaluator that depends on it waits, so the
    order of the stages is not enough.
    """
    if not (stage := find_waiting_stage(state)) or not stage.pods or not all(map(explain_unschedulable, stage.pods)):
        return False
    workload = state.tree.workload
    if labels_of(state.tree.head).get(keys.RECOVERY_TIMEOUT, "never").lower() != "never":
        return True
    if find_fault_tolerance(workload, workload.roles, sum(gang.counts.running for gang in state.gangs)):
        return False
    targets = dig(workload.obj, "spec", "successPolicy", "targetReplicatedJobs")
    names = [role.name for role in stage.roles]
    ends_with_stage = type(targets) is list and bool(targets) and all(target in names for target in targets)
    return ends_with_stage or INTEGRATIONS[workload.kind].pods.need_each_other


def read_queue_quota(state: WorkloadState, queues: Objects | Cache, cache: Cache, settings: Settings) -> Quota | None:
    """Return the bounds on a workload's queue, which is looked up in `queues`."""
    read = state.scheduler.queues.read_quota if state.scheduler and state.scheduler.queues else None
    return read(state.queue, queues, cache, settings) if read and state.queue else None


def _is_rigid(gang: GangState) -> bool:
    """Return whether it is a gang of ours that needs every one of its pods, and has them all."""
    if not (gang.live and gang.ours) or gang.counts.succeeded:
        return False
    pods = sum(role.pods for role in gang.roles)
    return gang.needed == pods == gang.counts.existing and not any(role.is_independent for role in gang.roles)


def _list_awaited_roles(state: WorkloadState, stage: GangState) -> set[str]:
    """Return the roles of a stage, and those that must be ready before it. A role can depend only on earlier ones."""
    names = {role.name for role in stage.roles}
    for role in reversed(state.tree.workload.roles):
        if role.name in names:
            names |= {dependency.role for dependency in role.after if dependency.keeps_running}
    return names
