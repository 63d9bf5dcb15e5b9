"""A workload's gangs, and how far each has come.

They follow the record, as the controller does. Without one they follow what the pods say, never today's labels.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.groups import live_gangs, queue_now
from webhook.gangs.demand import explicit_demand
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.names import name_groups
from webhook.model import keys
from webhook.model.cache import ABSENT, UNKNOWN, Missing
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.schedulers import SCHEDULERS, Scheduler, volcano
from webhook.status.user_cache import UserCache, name_of
from webhook.status.workload_tree import WorkloadTree
from webhook.workloads import pod
from webhook.workloads.workload import MAIN, PodsLeft, Role


class GangProgress(Struct, frozen=True):
    gang: Gang  # It has no name if its pods are in no group.
    min_member: int
    resources: Resources
    live: bool  # Its turn has come.
    ours: bool  # Gangkeeper makes its group.
    group: Json | Missing | None  # None if it needs none.
    pods: tuple[Json, ...]  # All that have not ended.
    succeeded: int

    @property
    def roles(self) -> list[Role]:
        return [member.role for member in self.gang.members]

    @property
    def needed(self) -> int:
        """Our groups shrink as pods succeed. Others do not, and may be shared with other workloads."""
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
        """Under exclusive placement the minimum counts only leaders, who can do nothing without their followers."""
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
    ahead = {role.name: {role.parallelism: role.replicas} for role in workload.roles} | dict(tree.left)
    wanted = sum(pods * jobs for role in ahead.values() for pods, jobs in role.items())
    scheduler = _scheduler(tree, settings)
    gangs = tuple(_explicit_group(tree, cache) if workload.explicit_group else _gangs(tree, scheduler, ahead, cache))
    if not scheduler or not scheduler.HAS_QUEUES:
        return WorkloadProgress(scheduler, None, gangs, wanted)

    queues = [dig(each.group, "spec", "queue") or "default" for each in gangs if isinstance(each.group, dict)]
    if workload.explicit_group:
        queues.append(workload.explicit_group.queue)
    elif record:
        queues.append(queue_now(record.policy, workload.namespace, workload.labels, cache, settings))
    elif not any(each.gang.name for each in gangs):  # Volcano will make it a group.
        queues += [annotations_of(role.pod).get(keys.QUEUE_NAME) or "default" for role in workload.roles]
    return WorkloadProgress(scheduler, next(iter(queues), None), gangs, wanted)


def _scheduler(tree: WorkloadTree, settings: Settings) -> Scheduler | None:
    workload, record = tree.workload, record_of(tree.workload.obj)
    if workload.explicit_group:
        return volcano
    if record and record.policy.scheduler in SCHEDULERS:
        return SCHEDULERS[record.policy.scheduler]
    for role in workload.roles:
        name = role.pod["spec"].get("schedulerName") or "default-scheduler"
        for scheduler in SCHEDULERS.values():
            joins = name != "default-scheduler" and scheduler.named_group(role.pod)
            if scheduler.GROUPS and (joins or name == scheduler.scheduler_name(settings, "")):
                return scheduler
    return None


def _gangs(
    tree: WorkloadTree, scheduler: Scheduler | None, ahead: PodsLeft, cache: UserCache
) -> Iterator[GangProgress]:
    workload, record = tree.workload, record_of(tree.workload.obj)
    named = {role.name: name for role in workload.roles if (name := _named_group(tree, role, scheduler))}
    ours = {name: role.group for name, role in record.roles.items() if role.group} if record else {}
    if record and scheduler and not record.roles and not named:  # A TrainJob: these will be its JobSet's.
        ours = name_groups(workload.namespace, record.workload, workload.roles, record.policy.gang)
    theirs = {role: name for role, name in named.items() if role not in ours}
    loose = {role.name: role.name for role in workload.roles if role.name not in ours | theirs}

    made = gangs_of(workload, ours, bool(record and record.policy.gang), cache, ahead)
    if record and workload.group and tree.pods:  # A group's Pods need not be alike, so each is measured.
        made = tuple(live_gangs(workload, record, tree.pods[MAIN], cache)) or made
    gangs = [
        *((gang, True) for gang in made),
        *((gang, False) for gang in gangs_of(workload, theirs, True, cache, ahead)),
        *((replace(gang, name=""), False) for gang in gangs_of(workload, loose, False, cache, ahead)),
    ]
    groups = scheduler.GROUPS if scheduler else None
    for gang, is_ours in gangs:
        group = _find(Ref(groups.kind, gang.name, workload.namespace), cache) if groups and gang.name else None
        progress = _progress(tree, gang, is_ours, group)
        if not is_ours and (least_pods := dig(group, "spec", "minMember")):
            resources = least(((each.pods, each.requests) for each in gang.members), least_pods)
            progress = replace(progress, min_member=least_pods, resources=resources)
        yield progress


def _explicit_group(tree: WorkloadTree, cache: UserCache) -> Iterator[GangProgress]:
    workload = tree.workload
    assert workload.explicit_group
    demand = explicit_demand(workload, workload.explicit_group, cache)
    name = dig(tree.group, "metadata", "name") or f"{workload.name}-{workload.obj['metadata']['uid']}"
    members = tuple(replace(each, count=each.pods) for each in demand.members if each.pods)
    if members:
        progress = _progress(tree, Gang(name, members, demand.requests, ""), False, tree.group or UNKNOWN)
        yield replace(progress, min_member=demand.pods)


def _progress(tree: WorkloadTree, gang: Gang, ours: bool, group: Json | Missing | None) -> GangProgress:
    pods = [each for member in gang.members for each in (tree.pods or {}).get(member.role.name, ())]
    return GangProgress(
        gang,
        gang.min_member,
        gang.resources,
        live=not tree.suspended and gang.members[0].role.name in tree.left,
        ours=ours,
        group=group,
        pods=tuple(each for each in pods if not (pod.has_ended(each) or each["metadata"].get("deletionTimestamp"))),
        succeeded=sum(dig(each, "status", "phase") == "Succeeded" for each in pods),
    )


def _named_group(tree: WorkloadTree, role: Role, scheduler: Scheduler | None) -> str | None:
    """Volcano makes a group for pods that name none, and writes its name only on the pods."""
    if not scheduler or not scheduler.GROUPS:
        return None
    candidates = (role.pod, *(tree.pods or {}).get(role.name, ())[:1])
    return next(filter(None, map(scheduler.named_group, candidates)), None)


def _find(ref: Ref, cache: UserCache) -> Json | Missing:
    """Never by name, which would be one call for each gang."""
    matches = cache.where(ref.kind, ref.namespace, name_of, ref.name)
    return UNKNOWN if matches is None else matches[0] if matches else ABSENT
