"""Which pods start together, and what they need."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from webhook.gangs.priority import class_of_gang
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model.cache import Cache
from webhook.model.quantity import Resources, total
from webhook.workloads.workload import PodsLeft, Role, Workload


class Member(Struct, frozen=True):
    """One role's part in a gang."""

    role: Role
    count: int  # How many pods must be placed together.
    pods: int  # How many pods it needs room for. Under exclusive placement this is more than `count`.
    requests: Resources  # The requests of one pod.


class Gang(Struct, frozen=True):
    name: str
    members: tuple[Member, ...]
    resources: Resources
    priority_class: str

    @property
    def min_member(self) -> int:
        return sum(member.count for member in self.members)

    @property
    def first_resources(self) -> Resources:
        """What the pods that exist before the gang is placed need. Only late pods make this less than `resources`."""
        return total((member.count, member.requests) for member in self.members)

    @property
    def counts(self) -> dict[str, int]:
        return {member.role.name: member.count for member in self.members if member.count}


def gangs_of(
    workload: Workload, groups: Mapping[str, str], ganged: bool, cache: Cache, left: PodsLeft | None = None
) -> tuple[Gang, ...]:
    """Return the gangs that have pods to run, counting all pods or only those `left`. `groups` is keyed by role."""
    defaults = defaults_in(cache, workload.namespace)
    members: dict[str, list[Member]] = {}
    for role in workload.roles:
        jobs = {role.parallelism: role.replicas} if left is None else left.get(role.name, {})
        is_alone = role.is_independent or not ganged  # Even an optional pod then needs a group, as it has no other.
        pods = sum(
            replicas * min(1 if is_alone else role.minimum, parallelism) for parallelism, replicas in jobs.items()
        )
        if not pods or role.name not in groups:
            continue
        if is_alone:
            count = pods = 1
        elif role.first_pods is not None:
            count = sum(replicas * min(role.first_pods, parallelism) for parallelism, replicas in jobs.items())
        else:
            count = pods
        member = Member(role, count, pods, pod_requests(role.full_pod, defaults, cache))
        members.setdefault(groups[role.name], []).append(member)
    return tuple(
        Gang(
            name,
            tuple(parts),
            total((member.pods, member.requests) for member in parts),
            class_of_gang(workload, [member.role for member in parts], cache),
        )
        for name, parts in members.items()
    )


def least(parts: Iterable[tuple[int, Resources]], pods: int) -> Resources:
    """Return a lower bound on what any `pods` of some pods need. Each part is a count, and one such pod's requests."""
    parts = list(parts)
    needed: Resources = {}
    for name in {name for _, resources in parts for name in resources}:
        wanted = pods
        for amount, count in sorted((resources.get(name, 0), count) for count, resources in parts):
            needed[name] = needed.get(name, 0) + amount * min(count, wanted)
            wanted -= min(count, wanted)
    return {name: amount for name, amount in sorted(needed.items()) if amount}
