"""A workload's gangs, and how far each has come.

The gangs come from the record, as they do in the controller. For a workload with no record they come from its pods.
The namespace's current labels are never used.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.gangs.demand import explicit_demand
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.names import name_groups
from webhook.model import keys
from webhook.model.cache import ABSENT, UNKNOWN, Missing
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources
from webhook.model.record import Record, RoleRecord, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.podgroups.wanted import StoredWorkload, pods_left, queue_now, wanted_gangs, was_moved
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Scheduler
from webhook.status.user_cache import UserCache, name_of
from webhook.status.workload_tree import WorkloadTree
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import pod
from webhook.workloads.workload import PodsLeft, Role


class GangProgress(Struct, frozen=True):
    gang: Gang  # It has no name if its pods are in no group.
    min_member: int
    resources: Resources
    live: bool  # Whether the stages that it waits for have been reached.
    ours: bool  # Whether Gangkeeper makes its group.
    group: Json | Missing | None  # This is None if the gang needs no group.
    pods: tuple[Json, ...]  # These are its pods that have not ended.
    succeeded: int

    @property
    def roles(self) -> list[Role]:
        return [member.role for member in self.gang.members]

    @property
    def needed(self) -> int:
        """Count the pods that must run. Our groups shrink as pods succeed, but other groups keep their size."""
        return max(min(self.gang.min_member, self.min_member - (0 if self.ours else self.succeeded)), 1)

    @property
    def bound(self) -> list[Json]:
        return [each for each in self.pods if each["spec"].get("nodeName")]

    @property
    def unbound(self) -> list[Json]:
        return [each for each in self.pods if not each["spec"].get("nodeName")]

    @property
    def placed(self) -> bool:
        return self._suffice(self.bound)

    @property
    def running(self) -> bool:
        return self._suffice([each for each in self.pods if dig(each, "status", "phase") == "Running"])

    def _suffice(self, pods: Sequence[Json]) -> bool:
        """Under exclusive placement the minimum counts only each Job's first pod, but the job needs all of its pods."""
        if any(role.exclusive for role in self.roles) and len(pods) < len(self.pods):
            return False
        return len(pods) >= self.needed


class WorkloadProgress(Struct, frozen=True):
    scheduler: Scheduler | None
    queue: str | None
    gangs: tuple[GangProgress, ...]
    wanted: int  # The pods that it has yet to run.


def progress_of(tree: WorkloadTree, cache: UserCache, settings: Settings) -> WorkloadProgress:
    workload, record = tree.workload, record_of(tree.workload.obj)
    left = _pods_left(tree)
    ahead = {**workload.all_pods, **left}
    wanted = workload.copies * sum(pods * jobs for role in ahead.values() for pods, jobs in role.items())
    scheduler = _scheduler(tree, settings)
    gangs = tuple(
        _explicit_group(tree, left, cache)
        if workload.explicit_group
        else _gangs(tree, scheduler, left, cache, settings)
    )
    if not scheduler or not scheduler.queues:
        return WorkloadProgress(scheduler, None, gangs, wanted)

    default = settings[scheduler.queues.default] if scheduler.queues.default else "default"
    queues = [dig(each.group, "spec", "queue") or default for each in gangs if isinstance(each.group, dict)]
    if workload.explicit_group:
        queues.append(workload.explicit_group.queue)
    elif record:
        queues.append(queue_now(record.policy, workload.namespace, workload.labels, cache, settings))
    elif not any(each.gang.name for each in gangs):  # The scheduler will make it a group.
        pods = [role.pod for role in workload.roles]
        queues += [name for holder in (workload.obj, *pods) for _, name in scheduler.queues.named_in(holder)]
        queues += [annotations_of(each).get(keys.QUEUE_NAME) or default for each in pods]
    return WorkloadProgress(scheduler, next(iter(queues), None), gangs, wanted)


def _pods_left(tree: WorkloadTree) -> PodsLeft:
    """Return the roles whose turn has come. That includes a first stage whose pods have not been created yet."""
    workload, record = tree.workload, record_of(tree.workload.obj)
    count = INTEGRATIONS[workload.kind].pods_left
    if not count:
        return workload.all_pods
    left = pods_left(StoredWorkload(workload, record, tree.parts)) if record else count(workload, tree.parts)
    return left or {role.name: {role.parallelism: role.replicas} for role in workload.roles if not role.after}


def _scheduler(tree: WorkloadTree, settings: Settings) -> Scheduler | None:
    workload, record = tree.workload, record_of(tree.workload.obj)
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


def _gangs(
    tree: WorkloadTree, scheduler: Scheduler | None, left: PodsLeft, cache: UserCache, settings: Settings
) -> Iterator[GangProgress]:
    workload, record = tree.workload, record_of(tree.workload.obj)
    named = {role.name: name for role in workload.roles if (name := _named_group(tree, role, scheduler))}
    if record and any(was_moved(each, record) for pods in (tree.pods or {}).values() for each in pods[:1]):
        record = None  # Its operator makes the groups, so those in the record will never exist.
    if record and scheduler and not record.roles and not named:
        record = _as_its_child_will_have_it(record, tree)
    ours = record.groups if record else {}
    theirs = {role: name for role, name in named.items() if role not in ours}
    loose = {role.name: role.name for role in workload.roles if role.name not in ours and role.name not in theirs}

    ahead = {**workload.all_pods, **left}
    wanted = wanted_gangs(StoredWorkload(workload, record, tree.parts), cache, settings) if record else ()
    gangs = [
        *((each.gang, True) for each in wanted),
        *((gang, False) for gang in gangs_of(workload, theirs, True, cache, ahead)),
        *((replace(gang, name=""), False) for gang in gangs_of(workload, loose, False, cache, ahead)),
    ]
    groups = scheduler.groups if scheduler else None
    for gang, is_ours in gangs:
        group = _find(Ref(groups.kind, gang.name, workload.namespace), cache) if groups and gang.name else None
        progress = _progress(tree, left, gang, is_ours, group)
        if not is_ours and (least_pods := dig(group, "spec", "minMember")):
            resources = least(((each.pods, each.requests) for each in gang.members), least_pods)
            progress = replace(progress, min_member=least_pods, resources=resources)
        yield progress


def _as_its_child_will_have_it(record: Record, tree: WorkloadTree) -> Record:
    """A TrainJob's record names no groups, but those of its JobSet will be named after it."""
    groups = name_groups(tree.workload.namespace, record.workload, tree.workload.roles, record.policy.gang)
    return replace(record, roles={role: RoleRecord(group) for role, group in groups.items()})


def _explicit_group(tree: WorkloadTree, left: PodsLeft, cache: UserCache) -> Iterator[GangProgress]:
    workload = tree.workload
    assert workload.explicit_group
    demand = explicit_demand(workload, workload.explicit_group, cache)
    name = dig(tree.group, "metadata", "name") or f"{workload.name}-{workload.obj['metadata']['uid']}"
    members = tuple(replace(each, count=each.pods) for each in demand.members if each.pods)
    if members:
        progress = _progress(tree, left, Gang(name, members, demand.requests, ""), False, tree.group or UNKNOWN)
        yield replace(progress, min_member=demand.pods)


def _progress(tree: WorkloadTree, left: PodsLeft, gang: Gang, ours: bool, group: Json | Missing | None) -> GangProgress:
    pods = [each for member in gang.members for each in (tree.pods or {}).get(member.role.name, ())]
    return GangProgress(
        gang,
        gang.min_member,
        gang.resources,
        live=not tree.suspended and gang.members[0].role.name in left,
        ours=ours,
        group=group,
        pods=tuple(each for each in pods if not (pod.has_ended(each) or each["metadata"].get("deletionTimestamp"))),
        succeeded=sum(dig(each, "status", "phase") == "Succeeded" for each in pods),
    )


def _named_group(tree: WorkloadTree, role: Role, scheduler: Scheduler | None) -> str | None:
    """Volcano makes a group for pods that name none, and writes its name only on the pods."""
    if not scheduler or not scheduler.groups:
        return None
    candidates = (*(tree.pods or {}).get(role.name, ())[:1], role.pod)
    return next(filter(None, map(scheduler.named_group, candidates)), None)


def _find(ref: Ref, cache: UserCache) -> Json | Missing:
    """Search the list of groups, because getting each one by name could cost a call for each gang."""
    matches = cache.where(ref.kind, ref.namespace, name_of, ref.name)
    return UNKNOWN if matches is None else matches[0] if matches else ABSENT
