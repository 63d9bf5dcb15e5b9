"""Which pods start together, and what they need."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model import kinds
from webhook.model.cache import Cache, found
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, total
from webhook.workloads.workload import PodsLeft, Role, Workload


class Member(Struct, frozen=True):
    """One role's part in a gang."""

    role: Role
    count: int  # The pods that must be placed together.
    pods: int  # The pods that it needs room for. Under exclusive placement these are more.
    requests: Resources  # Of one pod.


class Gang(Struct, frozen=True):
    name: str
    members: tuple[Member, ...]
    resources: Resources
    priority_class: str

    @property
    def min_member(self) -> int:
        return sum(member.count for member in self.members)

    @property
    def counts(self) -> dict[str, int]:
        return {member.role.name: member.count for member in self.members}


def gangs_of(
    workload: Workload, groups: Mapping[str, str], ganged: bool, cache: Cache, left: PodsLeft | None = None
) -> tuple[Gang, ...]:
    """The gangs that have pods to run: all of the workload's pods, or only those that are `left`."""
    defaults = defaults_in(cache, workload.namespace)
    members: dict[str, list[Member]] = {}
    for role in workload.roles:
        jobs = {role.parallelism: role.replicas} if left is None else left.get(role.name, {})
        pods = sum(replicas * min(role.minimum, each) for each, replicas in jobs.items())
        if not pods or role.name not in groups:
            continue
        if not ganged:
            count = pods = 1
        elif role.exclusive:
            count = sum(replicas for each, replicas in jobs.items() if each)
        else:
            count = pods
        member = Member(role, count, pods, pod_requests(role.pod, defaults, cache))
        members.setdefault(groups[role.name], []).append(member)
    return tuple(
        Gang(
            name,
            tuple(parts),
            total((member.pods, member.requests) for member in parts),
            max(classes_of(parts), key=lambda each: priority_of(each, cache), default=""),
        )
        for name, parts in members.items()
    )


def classes_of(members: Iterable[Member]) -> list[str]:
    return list(dict.fromkeys(name for member in members if (name := member.role.priority_class)))


def priority_of(priority_class: str, cache: Cache) -> int:
    if not priority_class:
        return 0
    return found(cache, Ref(kinds.PRIORITY_CLASS, priority_class)).get("value") or 0


def least(parts: Iterable[tuple[int, Resources]], pods: int) -> Resources:
    """A lower bound on what any `pods` of these pods need. `parts` are counts of pods, and what each one asks for."""
    parts = list(parts)
    needed: Resources = {}
    for name in {name for _, resources in parts for name in resources}:
        wanted = pods
        for amount, count in sorted((resources.get(name, 0), count) for count, resources in parts):
            needed[name] = needed.get(name, 0) + amount * min(count, wanted)
            wanted -= min(count, wanted)
    return {name: amount for name, amount in sorted(needed.items()) if amount}
