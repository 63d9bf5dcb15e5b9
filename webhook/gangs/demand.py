"""What must be running at one moment for a gang to start: the measure that every size check uses."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from webhook.gangs.gang import Gang, Member, least
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model.cache import Cache
from webhook.model.finding import counted
from webhook.model.quantity import Resources, render, total
from webhook.workloads.workload import ExplicitGroup, Role, Workload


class Demand(Struct, frozen=True):
    field: str
    pods: int
    requests: Resources
    members: tuple[Member, ...] = ()
    waits: bool = False  # It includes earlier roles that keep running.

    def measured(self, per_pod: Callable[[Role], Resources]) -> Resources:
        """Another sum over the same pods, such as their limits."""
        return least(((member.pods, per_pod(member.role)) for member in self.members), self.pods)

    def of_at_most(self, pods: int) -> "Demand":
        """For a group of the person's own that is content with fewer."""
        if pods >= self.pods:
            return self
        return Demand(
            self.field, pods, least(((each.pods, each.requests) for each in self.members), pods), self.members
        )

    def needs(self, resource: str, amount: int) -> str:
        """The start of a message: "8 pods need 64 nvidia.com/gpu together"."""
        what = f"{render(resource, amount)} {resource}"
        if self.pods <= 1:
            return f"the pod needs {what}"
        return f"{self.subject} need {what} together"

    @property
    def subject(self) -> str:
        return counted(self.pods, "pod") + (", counting those that start earlier and keep running," * self.waits)


def demands_of(gangs: Sequence[Gang], roles: Sequence[Role]) -> Iterator[Demand]:
    members = {member.role.name: member for gang in gangs for member in gang.members}
    running: dict[str, set[str]] = {}
    finished: dict[str, set[str]] = {}
    for role in roles:  # A role can only wait for earlier ones.
        finished[role.name], running[role.name] = set(), set()
        for earlier, keeps_running in role.after:
            finished[role.name] |= finished[earlier] if keeps_running else {earlier, *finished[earlier]}
            running[role.name] |= {earlier, *running[earlier]} if keeps_running else set()
    for gang in gangs:
        first = gang.members[0].role
        waited_on = running[first.name] - finished[first.name]
        others = tuple(member for name, member in members.items() if name in waited_on) if waited_on else ()
        requests = total([(1, gang.resources), *((member.pods, member.requests) for member in others)])
        everyone = gang.members + others
        yield Demand(_field(gang), sum(member.pods for member in everyone), requests, everyone, bool(others))


def explicit_demand(workload: Workload, explicit_group: ExplicitGroup, cache: Cache) -> Demand:
    """Volcano is free to pick which pods make up a minimum that differs from its tasks', so count the smallest."""
    if explicit_group.resources is not None:
        return Demand("spec.minResources", explicit_group.min_member, explicit_group.resources)
    defaults = defaults_in(cache, workload.namespace)
    by_task = explicit_group.min_member == sum(role.minimum for role in workload.roles)
    members = tuple(
        Member(role, role.minimum, role.minimum if by_task else role.pods, pod_requests(role.pod, defaults, cache))
        for role in workload.roles
    )
    pods = min(explicit_group.min_member, sum(member.pods for member in members))
    return Demand("spec.tasks", pods, least(((member.pods, member.requests) for member in members), pods), members)


def _field(gang: Gang) -> str:
    return max(gang.members, key=lambda member: member.pods).role.size_field
