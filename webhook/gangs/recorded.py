"""What was decided at CREATE about how a workload's gangs are counted. The counts themselves are read each time."""

from collections.abc import Collection

from msgspec.structs import replace

from webhook.gangs.priority import priority_of
from webhook.model.cache import Cache
from webhook.model.record import FIRST_RULES, Policy
from webhook.workloads.workload import Named, Role, Workload


def apply_policy(
    workload: Workload, policy: Policy, cache: Cache, with_default_class: Collection[str] = ()
) -> Workload:
    """Return the workload as `gangs_of` is to count it. `with_default_class` are the roles that named no class."""
    roles, classes = workload.roles, workload.classes
    if policy.rules == FIRST_RULES:
        roles = tuple(_with_minimum(role, role.first_rules_minimum) for role in roles)
        # Then a gang had the highest class that it named anywhere.
        highest = max((priority_of(role.priority_class, cache) for role in roles if role.priority_class), default=None)
        classes = tuple(own for own in classes if highest is None or priority_of(own.name, cache) > highest)
    if policy.starts_small:
        roles = tuple(_with_minimum(role, role.fewest) for role in roles)
    if policy.independent:
        roles = tuple(replace(role, is_independent=role.name in policy.independent) for role in roles)
    if 0 < len(with_default_class) < len(roles):
        roles = tuple(replace(role, has_default_class=role.name in with_default_class) for role in roles)
    if policy.group_class and not classes:
        classes = (Named(policy.group_class, ""),)
    is_unchanged = roles is workload.roles and classes is workload.classes
    return workload if is_unchanged else replace(workload, roles=roles, classes=classes)


def _with_minimum(role: Role, minimum: int | None) -> Role:
    return role if minimum is None else replace(role, minimum=minimum)
