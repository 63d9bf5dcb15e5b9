"""What a gang's pods tell Volcano about themselves: their role, and the order in which to place them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from webhook import kueue
from webhook.gangs.gang import Gang
from webhook.gangs.priority import priority_of
from webhook.gangs.submission import Submission
from webhook.model.cache import Cache
from webhook.model.placement import REQUIRED
from webhook.model.tree import annotations_of, dig, labels_of
from webhook.workloads.kinds.vcjob import TASK
from webhook.workloads.workload import Role

PRIORITY = "volcano.sh/task-priority"
_AFFINITY = ("spec", "affinity", "podAffinity", REQUIRED)
_LOWEST_PRIORITY = -(2**31)


def needs_names(gang: Gang | None, roles: Sequence[Role]) -> bool:
    """Roles are named only where the wrong pods could make up the minimum."""
    sizes = [size for role in roles if (size := role.most_pods)]
    return bool(gang and len(sizes) > 1 and gang.min_member < sum(sizes))


def choose_named_roles(submission: Submission, roles: Sequence[Role]) -> set[str]:
    """Return the roles that a name would not strand.

    Volcano takes the pods of one named role to be interchangeable, so a node that fails one of them is refused to the
    rest. That is untrue under a spread constraint, and where Kueue gives each pod nodes of its own.
    """
    several = [role for role in roles if role.most_pods > 1]
    is_placed_by_kueue = kueue.places_pods(submission.workload, several, submission.cache)
    unnamed = {role.name for role in several if is_placed_by_kueue or _is_spread(role)}
    return {role.name for role in roles} - unnamed


def count_by_name(gang: Gang) -> dict[str, int] | None:
    """Return `minTaskMember`, if a role is named. Volcano counts the pods that have no name under the empty one."""
    if not any(annotations_of(member.role.pod).get(TASK) == member.role.name for member in gang.members):
        return None
    counts: Counter[str] = Counter()
    for member in gang.members:
        counts[annotations_of(member.role.pod).get(TASK) or labels_of(member.role.pod).get(TASK) or ""] += member.count
    return dict(+counts)


def order_followers(roles: Sequence[Role], cache: Cache) -> dict[str, int]:
    """Return a priority for each role that must be placed after another, because it has a required affinity to it.

    Volcano tries a gang's pods in one fixed order, and gives up at the first that fits nowhere. A selector can use a
    label that only an operator adds, such as a Job's name. So the roles that select no other pods always come first.
    """
    wanted = {role.name: set(_selected_words(role)) - _label_words(role) for role in roles if dig(role.pod, *_AFFINITY)}
    if not any(wanted.values()):
        return {}
    depths = {role.name: 0 for role in roles if not wanted.get(role.name)}
    waiting = {role.name: _label_words(role) for role in roles if role.name not in depths}
    while waiting:
        unplaced = set().union(*waiting.values())
        ready = [name for name in waiting if unplaced.isdisjoint(wanted.get(name, ()))] or list(waiting)
        depths |= dict.fromkeys(ready, max(depths.values(), default=-1) + 1)
        waiting = {name: values for name, values in waiting.items() if name not in depths}
    lowest = min(priority_of(role.priority_class, cache) for role in roles)
    followers = (role.name for role in roles if depths[role.name] and PRIORITY not in annotations_of(role.pod))
    return {name: max(lowest - depths[name], _LOWEST_PRIORITY) for name in followers}


def _is_spread(role: Role) -> bool:
    constraints = _as_list(role.pod["spec"].get("topologySpreadConstraints"))
    return any(dig(constraint, "whenUnsatisfiable") != "ScheduleAnyway" for constraint in constraints)


def _label_words(role: Role) -> set[str]:
    """Return its labels' keys and values. Every operator adds the role's name, and KubeRay leaves out its ending."""
    return {role.name, role.name.removesuffix("-worker"), *chain.from_iterable(labels_of(role.pod).items())}


def _selected_words(role: Role) -> Iterator[str]:
    for term in _as_list(dig(role.pod, *_AFFINITY)):
        if type(labels := dig(term, "labelSelector", "matchLabels")) is dict:
            yield from map(str, labels.values())
        for expression in _as_list(dig(term, "labelSelector", "matchExpressions")):
            if dig(expression, "operator") == "In":
                yield from map(str, _as_list(expression.get("values")))
            elif dig(expression, "operator") == "Exists":
                yield str(expression.get("key"))


def _as_list(value: Any) -> list[Any]:
    """No shape vouches for these fields."""
    return value if type(value) is list else []
