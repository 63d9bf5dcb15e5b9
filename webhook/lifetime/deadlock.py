"""Recognises gangs that each hold part of one ResourceQuota, so that none of them can get all of its pods."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webhook.gangs.requests import defaults_in, pod_limits, pod_requests
from webhook.lifetime.broken import Break, count_minimum
from webhook.lifetime.pods import created_at, is_unfinished, list_pods
from webhook.model.cache import Cache
from webhook.model.kinds import Kind
from webhook.model.quantity import ONE, Resources, parse_all, total
from webhook.model.tree import Json, dig
from webhook.quotas.scopes import covers, terms_of
from webhook.state.gang import GangState
from webhook.state.tree import WorkloadTree
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Role

_Pods = Sequence[tuple[int, Role]]  # A number of pods for each role.


class Contender(NamedTuple):
    """A workload that has some pods, and a gang that waits for the rest of its own to be created."""

    created: int
    name: str  # Such as "job/train".
    holds: _Pods
    lacks: _Pods


def name_workload(kind: Kind, head: Json) -> str:
    return f"{INTEGRATIONS[kind].name}/{head['metadata']['name']}"


def find_incomplete_gang(state: WorkloadState) -> GangState | None:
    """Return a gang with no pod on a node and too few pods to be placed."""
    if state.phase == "Finished":
        return None
    waiting = (gang for gang in state.gangs if gang.live and gang.ours and not gang.counts.placed)
    return next((gang for gang in waiting if gang.counts.existing < gang.needed and not gang.counts.succeeded), None)


def describe_contender(kind: Kind, head: Json, state: WorkloadState) -> Contender | None:
    """`head` is the object that the user applied. The state can come from the watches."""
    if not (gang := find_incomplete_gang(state)):
        return None
    existing = {role.name: _count_pods(state.tree, role) for role in state.tree.workload.roles}
    holds = [(existing[role.name], role) for role in state.tree.workload.roles if existing[role.name]]
    lacks = [(max(member.pods - existing[member.role.name], 0), member.role) for member in gang.gang.members]
    return Contender(created_at(head), name_workload(kind, head), holds, lacks) if holds else None


def find_deadlock(contenders: Iterable[Contender], quotas: Sequence[Json], cache: Cache) -> list[Contender]:
    """Return the oldest contender and then those in its way, or nothing if they wait for something else.

    The quotas are those of their namespace, and must have their status.
    """
    ordered = sorted(contenders, key=lambda contender: (contender.created, contender.name))
    if len(ordered) < 2:
        return []
    oldest, *younger = ordered
    stuck = [other for other in younger if any(_find_excess(other, quota, cache) for quota in quotas)]
    in_the_way: dict[str, Contender] = {}
    for quota in quotas:
        holdings = [(other, _measure(other.holds, quota, cache)) for other in stuck]
        for key, excess in _find_excess(oldest, quota, cache).items():
            if sum(held.get(key, 0) for _, held in holdings) < excess:
                return []  # It waits behind jobs that run.
            in_the_way |= {other.name: other for other, held in holdings if held.get(key)}
    return [oldest, *in_the_way.values()] if in_the_way else []


def describe_deadlock(state: WorkloadState, oldest: str) -> Break | None:
    """Return the break of a workload in a deadlock, unless it has got all of its pods since."""
    if not (gang := find_incomplete_gang(state)):
        return None
    is_oldest = oldest == name_workload(state.tree.kind, state.tree.head)
    others = "younger jobs hold" if is_oldest else f"the older {oldest} holds"
    problem = (
        f"{gang.counts.existing} of the {count_minimum(gang)} pods that it needs exist, and {others} another part of "
        "the namespace's ResourceQuota, so none of them can start"
    )
    return Break(gang, problem, rival=oldest)


def _count_pods(tree: WorkloadTree, role: Role) -> int:
    if tree.counting_jobs is not None:
        return sum(dig(job, "status", "active") or 0 for job in tree.counting_jobs.get(role.name, ()))
    return sum(map(is_unfinished, list_pods(tree, [role.name])))


def _find_excess(contender: Contender, quota: Json, cache: Cache) -> Resources:
    """Return by how much the pods that it lacks would exceed each limit of a quota."""
    hard, used = (parse_all(dig(quota, "status", part)) for part in ("hard", "used"))
    needed = _measure(contender.lacks, quota, cache)
    excess = {key: used.get(key, 0) + needed[key] - limit for key, limit in hard.items() if needed.get(key)}
    return {key: amount for key, amount in excess.items() if amount > 0}


def _measure(pods: _Pods, quota: Json, cache: Cache) -> Resources:
    """Return what some pods use of a quota, by the quota's own names for its limits."""
    defaults, terms, usages = defaults_in(cache, quota["metadata"]["namespace"]), terms_of(quota), []
    for count, role in pods:
        if covers(terms, role, defaults, cache):
            requests, limits = pod_requests(role.full_pod, defaults, cache), pod_limits(role.full_pod, defaults, cache)
            usage = {name: amount for name, amount in requests.items() if "/" not in name}
            usage |= {f"requests.{name}": amount for name, amount in requests.items()}
            usage |= {f"limits.{name}": amount for name, amount in limits.items() if "/" not in name}
            usages.append((count, usage | {"pods": ONE, "count/pods": ONE}))
    return total(usages)
