"""A workload's gangs, and how far each has come.

The gangs come from the record. For a workload with no record they come from its pods. The namespace's current labels
are never used.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webhook.gangs.demand import explicit_demand
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.names import name_groups
from webhook.model import keys
from webhook.model.cache import UNKNOWN, Cache, Missing
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, total
from webhook.model.record import Record, RoleRecord, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.podgroups.queue import queue_of
from webhook.podgroups.wanted import StoredWorkload, WantedGang, WantedGroup, pods_left, wanted_gangs, was_moved
from webhook.policy.accelerators import count_accelerators
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Scheduler
from webhook.state.gang import GangState, measure_gang
from webhook.state.tree import WorkloadTree, has_finished, says_it_runs
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import PodsLeft, Role

Phase = Literal["Pending", "Running", "Finished"]
FindGroup = Callable[[Ref], Json | Missing]


class WorkloadState(Struct, frozen=True):
    tree: WorkloadTree
    scheduler: Scheduler | None
    queue: str | None
    gangs: tuple[GangState, ...]
    groups: dict[Ref, WantedGroup]  # The PodGroups that Gangkeeper should have made for it now.
    wanted: int  # The pods that it has yet to run.
    phase: Phase  # A workload whose present stage runs is Running, even if a later stage waits.
    asks: Resources  # The requests of all the pods of its present stage, with a node or without.
    spare: tuple[GangState, ...] = ()  # One for each role that no gang needs, such as Ray's workers at minReplicas 0.
    starved: tuple[GangState, ...] = ()  # The spare roles that want accelerators, if it runs on no accelerator at all.

    @property
    def waiting(self) -> tuple[GangState, ...]:
        """The gangs that do not run. That includes those whose turn has not come."""
        return tuple(gang for gang in self.gangs if not (gang.live and gang.running)) or self.starved

    @property
    def runs_whole(self) -> bool:
        """Whether there is no doubt that it runs, and that nothing is wrong with its pods."""
        live = [gang for gang in self.gangs if gang.live]
        return self.phase == "Running" and bool(live) and all(gang.whole for gang in live)

    @property
    def holds(self) -> Resources:
        return total((1, gang.holds) for gang in (*self.gangs, *self.spare))


def state_of(tree: WorkloadTree, cache: Cache, settings: Settings, find_group: FindGroup) -> WorkloadState:
    workload, record = tree.workload, record_of(tree.workload.obj)
    left, scheduler = _pods_left(tree, record), _scheduler_of(tree, record, settings)
    ahead = {**workload.all_pods, **left}
    recorded = wanted_gangs(StoredWorkload(workload, record, tree.parts), cache, settings) if record else []
    if workload.explicit_group:
        gangs = tuple(_measure_explicit_group(tree, left, cache))
    else:
        listed = _list_gangs(tree, record, recorded, scheduler, ahead, cache, settings)
        kind = scheduler.groups.kind if scheduler and scheduler.groups else None
        gangs = tuple(
            _measure(tree, left, gang, ours, cache, find_group(Ref(kind, gang.name, workload.namespace)))
            if kind and gang.name
            else _measure(tree, left, gang, ours, cache, None)
            for gang, ours in listed
        )
    spare = _measure_spare_roles(tree, left, ahead, gangs, cache)
    phase, starved = _phase_of(tree, gangs), _find_starved(gangs, spare, settings) if spare else ()
    members = [member for gang in (*gangs, *spare) for member in gang.gang.members]
    return WorkloadState(
        tree,
        scheduler,
        _queue_of(tree, record, scheduler, gangs, cache, settings),
        gangs,
        groups={wanted.group.ref: wanted.group for wanted in recorded if wanted.live and wanted.group},
        wanted=workload.copies * sum(pods * jobs for role in ahead.values() for pods, jobs in role.items()),
        phase="Pending" if starved and phase == "Running" and tree.pods is not None else phase,
        asks=total(
            (workload.copies * pods * jobs, member.requests)
            for member in members
            for pods, jobs in left.get(member.role.name, {}).items()
        ),
        spare=spare,
        starved=starved,
    )


def _measure_spare_roles(
    tree: WorkloadTree, left: PodsLeft, ahead: PodsLeft, gangs: Sequence[GangState], cache: Cache
) -> tuple[GangState, ...]:
    ganged = {member.role.name for gang in gangs for member in gang.gang.members}
    if not (roles := {role.name: role.name for role in tree.workload.roles if role.name not in ganged}):
        return ()
    singles = gangs_of(tree.workload, roles, False, cache, ahead)
    return tuple(_measure(tree, left, replace(gang, name=""), False, cache, None) for gang in singles)


def _find_starved(gangs: Sequence[GangState], spare: Sequence[GangState], settings: Settings) -> tuple[GangState, ...]:
    if any(gang.counts.running and count_accelerators(gang.resources, settings) for gang in (*gangs, *spare)):
        return ()
    return tuple(gang for gang in spare if gang.live and count_accelerators(gang.resources, settings))


def _phase_of(tree: WorkloadTree, gangs: Sequence[GangState]) -> Phase:
    workload = tree.workload
    if has_finished(tree.kind, tree.head) or has_finished(workload.kind, workload.obj):
        return "Finished"
    if workload.elsewhere or (tree.pods is None and tree.counting_jobs is None):
        runs = says_it_runs(tree.head) and not tree.suspended
    elif gangs:
        runs = any(gang.live for gang in gangs) and all(gang.running for gang in gangs if gang.live)
    else:  # With nothing left to run, its pods have succeeded and its controller is about to say so.
        runs = any((tree.pods or {}).values())
    return "Running" if runs else "Pending"


def _queue_of(
    tree: WorkloadTree,
    record: Record | None,
    scheduler: Scheduler | None,
    gangs: Sequence[GangState],
    cache: Cache,
    settings: Settings,
) -> str | None:
    workload = tree.workload
    if not scheduler or not scheduler.queues:
        return None
    default = settings[scheduler.queues.default] if scheduler.queues.default else "default"
    if group := next((gang.group for gang in gangs if isinstance(gang.group, dict)), None):
        return str(dig(group, "spec", "queue") or default)
    if workload.explicit_group:
        return workload.explicit_group.queue
    if record:
        return queue_of(record.policy, workload, cache, settings).name
    if any(gang.gang.name for gang in gangs):
        return None
    pods = [role.pod for role in workload.roles]  # The scheduler will make them a group.
    queues = [name for holder in (workload.obj, *pods) for _, name in scheduler.queues.named_in(holder)]
    queues += [annotations_of(pod).get(keys.QUEUE_NAME) or default for pod in pods]
    return next(iter(queues), None)


def _pods_left(tree: WorkloadTree, record: Record | None) -> PodsLeft:
    """Return the roles whose turn has come. That includes a first stage whose pods have not been created yet."""
    workload = tree.workload
    count = INTEGRATIONS[workload.kind].pods.left
    if not count:
        return workload.all_pods
    left = pods_left(StoredWorkload(workload, record, tree.parts)) if record else count(workload, tree.parts)
    return left or {role.name: {role.parallelism: role.replicas} for role in workload.roles if not role.after}


def _scheduler_of(tree: WorkloadTree, record: Record | None, settings: Settings) -> Scheduler | None:
    workload = tree.workload
    if workload.explicit_group:
        return SCHEDULERS[workload.explicit_group.scheduler]
    if record and record.policy.scheduler in SCHEDULERS:
        return SCHEDULERS[record.policy.scheduler]
    for role in workload.roles:
        name = role.pod["spec"].get("schedulerName") or "default-scheduler"
        for scheduler in SCHEDULERS.values():
            joins = name != "default-scheduler" and scheduler.named_group(role.pod)
            if scheduler.groups and (joins or name == scheduler.scheduler_name(settings, "")):
                return scheduler
    return None


def _list_gangs(
    tree: WorkloadTree,
    record: Record | None,
    recorded: Sequence[WantedGang],
    scheduler: Scheduler | None,
    ahead: PodsLeft,
    cache: Cache,
    settings: Settings,
) -> list[tuple[Gang, bool]]:
    """List the gangs that its pods really form, each with whether Gangkeeper makes its group."""
    workload = tree.workload
    named = {role.name: name for role in workload.roles if (name := _named_group(tree, role, scheduler))}
    if record and any(was_moved(pod, record) for pods in (tree.pods or {}).values() for pod in pods[:1]):
        record, recorded = None, ()  # Its operator makes the groups, so those in the record will never exist.
    if record and scheduler and not record.roles and not named:
        record = _as_its_child_will_have_it(record, tree)
        recorded = wanted_gangs(StoredWorkload(workload, record, tree.parts), cache, settings)
    ours = record.groups if record else {}
    gangs = [(wanted.gang, True) for wanted in recorded]
    if theirs := {role: name for role, name in named.items() if role not in ours}:
        gangs += ((gang, False) for gang in gangs_of(workload, theirs, True, cache, ahead))
    if loose := {role.name: role.name for role in workload.roles if role.name not in ours and role.name not in theirs}:
        gangs += ((replace(gang, name=""), False) for gang in gangs_of(workload, loose, False, cache, ahead))
    return gangs


def _as_its_child_will_have_it(record: Record, tree: WorkloadTree) -> Record:
    """A TrainJob's record names no groups, but those of its JobSet will be named after it."""
    groups = name_groups(tree.workload.namespace, record.workload, tree.workload.roles, record.policy.gang)
    return replace(record, roles={role: RoleRecord(group) for role, group in groups.items()})


def _named_group(tree: WorkloadTree, role: Role, scheduler: Scheduler | None) -> str | None:
    """Volcano makes a group for pods that name none, and writes its name only on the pods."""
    if not scheduler or not scheduler.groups:
        return None
    candidates = (*(tree.pods or {}).get(role.name, ())[:1], role.pod)
    return next(filter(None, map(scheduler.named_group, candidates)), None)


def _measure_explicit_group(tree: WorkloadTree, left: PodsLeft, cache: Cache) -> Iterator[GangState]:
    workload = tree.workload
    assert workload.explicit_group
    demand = explicit_demand(workload, workload.explicit_group, cache)
    name = dig(tree.group, "metadata", "name") or f"{workload.name}-{workload.obj['metadata']['uid']}"
    if members := tuple(replace(member, count=member.pods) for member in demand.members if member.pods):
        gang = Gang(name, members, demand.requests, "")
        live = _is_live(tree, left, gang)
        state = measure_gang(tree, gang, cache, live=live, ours=False, group=tree.group or UNKNOWN)
        yield replace(state, min_member=demand.pods)


def _measure(
    tree: WorkloadTree, left: PodsLeft, gang: Gang, ours: bool, cache: Cache, group: Json | Missing | None
) -> GangState:
    state = measure_gang(tree, gang, cache, live=_is_live(tree, left, gang), ours=ours, group=group)
    if ours or not (least_pods := dig(group, "spec", "minMember")):
        return state
    resources = least(((member.pods, member.requests) for member in gang.members), least_pods)
    return replace(state, min_member=least_pods, resources=resources)


def _is_live(tree: WorkloadTree, left: PodsLeft, gang: Gang) -> bool:
    return not tree.suspended and gang.members[0].role.name in left
