"""A workload's gangs, and how far each has come.

They follow the record, as the controller does. Without one they follow what the pods say, never today's labels.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.groups import live_gangs, queue_now
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.load import declared_load
from webhook.gangs.names import name_groups
from webhook.model import keys
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.model.view import ABSENT, UNKNOWN, Missing
from webhook.schedulers import SCHEDULERS, Scheduler, volcano
from webhook.status.family import Family
from webhook.status.sight import Sight, name_of
from webhook.workloads import pod
from webhook.workloads.workload import MAIN, PodsLeft, Role


class Progress(Struct, frozen=True):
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


class Standing(Struct, frozen=True):
    scheduler: Scheduler | None
    queue: str | None
    gangs: tuple[Progress, ...]
    wanted: int  # The pods that it has yet to run.


def standing_of(family: Family, sight: Sight, settings: Settings) -> Standing:
    workload, record = family.workload, record_of(family.workload.obj)
    ahead = {role.name: {role.parallelism: role.replicas} for role in workload.roles} | dict(family.left)
    wanted = sum(pods * jobs for role in ahead.values() for pods, jobs in role.items())
    scheduler = _scheduler(family, settings)
    gangs = tuple(_declared(family, sight) if workload.declared else _gangs(family, scheduler, ahead, sight))
    if not scheduler or not scheduler.HAS_QUEUES:
        return Standing(scheduler, None, gangs, wanted)

    queues = [dig(each.group, "spec", "queue") or "default" for each in gangs if isinstance(each.group, dict)]
    if workload.declared:
        queues.append(workload.declared.queue)
    elif record:
        queues.append(queue_now(record.choices, workload.namespace, workload.labels, sight, settings))
    elif not any(each.gang.name for each in gangs):  # Volcano will make it a group.
        queues += [annotations_of(role.pod).get(keys.QUEUE_NAME) or "default" for role in workload.roles]
    return Standing(scheduler, next(iter(queues), None), gangs, wanted)


def _scheduler(family: Family, settings: Settings) -> Scheduler | None:
    workload, record = family.workload, record_of(family.workload.obj)
    if workload.declared:
        return volcano
    if record and record.choices.scheduler in SCHEDULERS:
        return SCHEDULERS[record.choices.scheduler]
    for role in workload.roles:
        name = role.pod["spec"].get("schedulerName") or "default-scheduler"
        for scheduler in SCHEDULERS.values():
            joins = name != "default-scheduler" and scheduler.named_group(role.pod)
            if scheduler.GROUPS and (joins or name == scheduler.scheduler_name(settings, "")):
                return scheduler
    return None


def _gangs(family: Family, scheduler: Scheduler | None, ahead: PodsLeft, sight: Sight) -> Iterator[Progress]:
    workload, record = family.workload, record_of(family.workload.obj)
    named = {role.name: name for role in workload.roles if (name := _named_group(family, role, scheduler))}
    ours = {name: role.group for name, role in record.roles.items() if role.group} if record else {}
    if record and scheduler and not record.roles and not named:  # A TrainJob: these will be its JobSet's.
        ours = name_groups(workload.namespace, record.workload, workload.roles, record.choices.gang)
    theirs = {role: name for role, name in named.items() if role not in ours}
    loose = {role.name: role.name for role in workload.roles if role.name not in ours | theirs}

    made = gangs_of(workload, ours, bool(record and record.choices.gang), sight, ahead)
    if record and workload.group and family.pods:  # A group's Pods need not be alike, so each is measured.
        made = tuple(live_gangs(workload, record, family.pods[MAIN], sight)) or made
    gangs = [
        *((gang, True) for gang in made),
        *((gang, False) for gang in gangs_of(workload, theirs, True, sight, ahead)),
        *((replace(gang, name=""), False) for gang in gangs_of(workload, loose, False, sight, ahead)),
    ]
    groups = scheduler.GROUPS if scheduler else None
    for gang, is_ours in gangs:
        group = _find(Ref(groups.kind, gang.name, workload.namespace), sight) if groups and gang.name else None
        progress = _progress(family, gang, is_ours, group)
        if not is_ours and (least_pods := dig(group, "spec", "minMember")):
            resources = least(((each.pods, each.requests) for each in gang.members), least_pods)
            progress = replace(progress, min_member=least_pods, resources=resources)
        yield progress


def _declared(family: Family, sight: Sight) -> Iterator[Progress]:
    workload = family.workload
    assert workload.declared
    load = declared_load(workload, workload.declared, sight)
    name = dig(family.group, "metadata", "name") or f"{workload.name}-{workload.obj['metadata']['uid']}"
    members = tuple(replace(each, count=each.pods) for each in load.members if each.pods)
    if members:
        progress = _progress(family, Gang(name, members, load.requests, ""), False, family.group or UNKNOWN)
        yield replace(progress, min_member=load.pods)


def _progress(family: Family, gang: Gang, ours: bool, group: Json | Missing | None) -> Progress:
    pods = [each for member in gang.members for each in (family.pods or {}).get(member.role.name, ())]
    return Progress(
        gang,
        gang.min_member,
        gang.resources,
        live=not family.suspended and gang.members[0].role.name in family.left,
        ours=ours,
        group=group,
        pods=tuple(each for each in pods if not (pod.has_ended(each) or each["metadata"].get("deletionTimestamp"))),
        succeeded=sum(dig(each, "status", "phase") == "Succeeded" for each in pods),
    )


def _named_group(family: Family, role: Role, scheduler: Scheduler | None) -> str | None:
    """Volcano makes a group for pods that name none, and writes its name only on the pods."""
    if not scheduler or not scheduler.GROUPS:
        return None
    candidates = (role.pod, *(family.pods or {}).get(role.name, ())[:1])
    return next(filter(None, map(scheduler.named_group, candidates)), None)


def _find(ref: Ref, sight: Sight) -> Json | Missing:
    """Never by name, which would be one call for each gang."""
    matches = sight.where(ref.kind, ref.namespace, name_of, ref.name)
    return UNKNOWN if matches is None else matches[0] if matches else ABSENT
