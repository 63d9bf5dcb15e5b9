"""A demand is what must be running at one moment for a gang to start. Every size check measures demands."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.gangs.gang import Gang, Member, least
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.gangs.stages import Stages, has_stages
from webhook.model.cache import Cache
from webhook.model.finding import counted
from webhook.model.quantity import Resources, render, total
from webhook.workloads.workload import ExplicitGroup, Role, Workload


class Demand(Struct, frozen=True):
    field: str
    pods: int
    requests: Resources
    members: tuple[Member, ...] = ()
    waits: bool = False  # Whether it includes earlier roles that keep running.

    def of_at_most(self, pods: int) -> "Demand":
        """Reduce the demand, for a user's own PodGroup that needs only `pods` pods."""
        if pods >= self.pods:
            return self
        requests = least(((member.pods, member.requests) for member in self.members), pods)
        return Demand(self.field, pods, requests, self.members)

    def of_roles(self, names: Collection[str]) -> "Demand | None":
        """Return the part of the demand that only these roles can make up, or None if they need no pods."""
        members = tuple(member for member in self.members if member.role.name in names)
        spare = sum(member.pods for member in self.members) - self.pods
        pods = sum(member.pods for member in members) - spare
        requests = least(((member.pods, member.requests) for member in members), max(pods, 0))
        return Demand(self.field, pods, requests, members, self.waits) if pods > 0 else None

    def at_full_size(self) -> "Demand":
        """Return the demand of the same roles with all of their pods, and not only those that must start together."""
        members = tuple(replace(member, pods=member.role.pods) for member in self.members)
        requests = total((member.pods, member.requests) for member in members)
        return Demand(self.field, sum(member.pods for member in members), requests, members, self.waits)

    def needs(self, resource: str, amount: int) -> str:
        """Return the start of a message, such as "8 pods need 64 nvidia.com/gpu together"."""
        what = f"{render(resource, amount)} {resource}"
        if self.pods <= 1:
            return f"the pod needs {what}"
        return f"{self.subject} need {what} together"

    @property
    def subject(self) -> str:
        return counted(self.pods, "pod") + (", counting those that start earlier and keep running," * self.waits)


def demands_of(gangs: Sequence[Gang], roles: Sequence[Role]) -> Iterator[Demand]:
    """Yield one demand for each gang."""
    stages = Stages(gangs, roles) if has_stages(roles) else None
    for index, gang in enumerate(gangs):
        field = max(gang.members, key=lambda member: member.pods).role.size_field
        if stages and (together := stages.together[index]).bit_count() > len(gang.members):
            yield Demand(field, stages.pods(together), stages.resources(together), stages.members(together), True)
        else:
            yield Demand(field, sum(member.pods for member in gang.members), gang.resources, gang.members)


def measure(demands: Sequence[Demand], resource: str, per_pod: Callable[[Role], Resources]) -> Iterator[int]:
    """Yield another sum over the pods of each demand, such as that of their limits."""
    members = {id(member): member for demand in demands for member in demand.members}
    amounts = {key: per_pod(member.role).get(resource, 0) for key, member in members.items()}
    totals = {key: member.pods * amounts[key] for key, member in members.items()}
    for demand in demands:
        if demand.waits:
            yield sum(map(totals.__getitem__, map(id, demand.members)))
        else:
            parts = ((member.pods, {resource: amounts[id(member)]}) for member in demand.members)
            yield least(parts, demand.pods).get(resource, 0)


def explicit_demand(workload: Workload, group: ExplicitGroup, cache: Cache) -> Demand:
    """If the group's minimum differs from the sum of its roles', any pods may make it up. So count the smallest."""
    if group.resources is not None:
        return Demand("spec.minResources", group.min_member, group.resources)
    defaults = defaults_in(cache, workload.namespace)
    by_role = group.min_member == sum(role.minimum for role in workload.roles)
    members = tuple(
        Member(role, role.minimum, role.minimum if by_role else role.pods, pod_requests(role.pod, defaults, cache))
        for role in workload.roles
    )
    pods = min(group.min_member, sum(member.pods for member in members))
    return Demand("spec.tasks", pods, least(((member.pods, member.requests) for member in members), pods), members)
