"""Holding room for a job's later stages.

Workers that keep running until their launcher has started are a gang of their own. So two such jobs can each start
their workers, and leave no room for either launcher.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from webhook.gangs.demand import demands_of
from webhook.gangs.gang import Gang
from webhook.model.quantity import Resources, total
from webhook.workloads.workload import Role


def with_later_stages(
    live: Sequence[Gang], every: Sequence[Gang], roles: Sequence[Role], started: Collection[str]
) -> list[Gang]:
    """The `live` gangs. The last of those that a stage will run beside also asks for what has not `started` yet."""
    extra: dict[str, Resources] = {gang.name: {} for gang in live}
    for demand in demands_of(every, roles):
        names = {member.role.name for member in demand.members}
        to_come = total((each.pods, each.requests) for each in demand.members if each.role.name not in started)
        for holder in [gang for gang in live if not names.isdisjoint(gang.counts)][-1:]:
            freed = total((each.pods, each.requests) for each in holder.members if each.role.name not in names)
            held = extra[holder.name]
            held |= {name: max(amount - freed.get(name, 0), held.get(name, 0)) for name, amount in to_come.items()}
    return [replace(gang, resources=total([(1, gang.resources), (1, extra[gang.name])])) for gang in live]
