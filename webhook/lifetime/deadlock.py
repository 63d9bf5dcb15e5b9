"""Recognises gangs that each hold part of one quota, so that none of them can start.

A ResourceQuota keeps pods from being created. The bounds of a queue keep the pods of a later stage from being placed.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webhook.gangs.requests import defaults_in, pod_limits, pod_requests
from webhook.lifetime.broken import Break, count_minimum
from webhook.lifetime.pods import created_at, is_unfinished, list_pods
from webhook.lifetime.stages import find_waiting_stage, is_stalled
from webhook.model.cache import Cache
from webhook.model.finding import quoted
from webhook.model.kinds import Kind
from webhook.model.quantity import ONE, Resources, parse_all, total
from webhook.model.tree import Json, dig
from webhook.quotas.scopes import covers, terms_of
from webhook.schedulers.scheduler import Quota
from webhook.state.gang import GangState
from webhook.state.tree import WorkloadTree
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Role

_Pods = Sequence[tuple[int, Role, Json]]  # A number of pods for each role, and in a queue also their PodGroup.


class Contender(NamedTuple):
    """A workload that has some pods, and a gang that waits for the rest of its own to be created or placed."""

    created: int
    name: str  # Such as "job/train".
    holds: _Pods
    lacks: _Pods
    queue: str = ""  # The queue in which its later stage waits. It is empty if the pods have not been created.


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
        return _describe_staged_contender(kind, head, state)
    existing = {role.name: _count_pods(state.tree, role) for role in state.tree.workload.roles}
    holds: _Pods = [(existing[role.name], role, {}) for role in state.tree.workload.roles if existing[role.name]]
    lacks: _Pods = [(max(member.pods - existing[member.role.name], 0), member.role, {}) for member in gang.gang.members]
    return Contender(created_at(head), name_workload(kind, head), holds, lacks) if holds else None


def find_deadlock(contenders: Iterable[Contender], quotas: Sequence[Json], cache: Cache) -> list[Contender]:
    """Return the oldest contender and then those in its way, or nothing if they wait for something else.

    The quotas are the ResourceQuotas of their namespace, and must have their status.
    """
    return _find_deadlock(contenders, [_read_resource_quota(quota, cache) for quota in quotas])


def find_queue_deadlock(contenders: Sequence[Contender], quota: Quota | None) -> list[Contender]:
    """Do the same for the contenders in one queue.

    A queue's status can be late or missing. So they must block each other by what they hold themselves, and the status
    can only show that jobs which run are in the way too.
    """
    if not quota:
        return []
    held = _measure([pods for contender in contenders for pods in contender.holds], quota)
    if not all(_find_excess(contender, quota._replace(used=held)) for contender in contenders):
        return []
    used = {key: max(amount, held.get(key, 0)) for key, amount in quota.used.items()}
    return _find_deadlock(contenders, [quota._replace(used=used)])


def _find_deadlock(contenders: Iterable[Contender], quotas: Sequence[Quota]) -> list[Contender]:
    ordered = sorted(contenders, key=lambda contender: (contender.created, contender.name))
    if len(ordered) < 2:
        return []
    oldest, *younger = ordered
    stuck = [other for other in younger if any(_find_excess(other, quota) for quota in quotas)]
    in_the_way: dict[str, Contender] = {}
    for quota in quotas:
        holdings = [(other, _measure(other.holds, quota)) for other in stuck]
        for key, excess in _find_excess(oldest, quota).items():
            if sum(held.get(key, 0) for _, held in holdings) < excess:
                return []  # It waits behind jobs that run.
            in_the_way |= {other.name: other for other, held in holdings if held.get(key)}
    return [oldest, *in_the_way.values()] if in_the_way else []


def describe_deadlock(state: WorkloadState, oldest: str) -> Break | None:
    """Return the break of a workload in a deadlock, unless it has got what it waited for since."""
    is_oldest = oldest == name_workload(state.tree.kind, state.tree.head)
    others = "younger jobs hold" if is_oldest else f"the older {oldest} holds"
    if gang := find_incomplete_gang(state):
        problem = (
            f"{gang.counts.existing} of the {count_minimum(gang)} pods that it needs exist, and {others} another part "
            "of the namespace's ResourceQuota, so none of them can start"
        )
    elif (gang := find_waiting_stage(state)) and is_stalled(state):
        problem = (
            f"it holds part of queue {quoted(state.queue or '')} and {others} another part, so none of them has room "
            "for its next stage"
        )
    else:
        return None
    return Break(gang, problem, rival=oldest)


def _describe_staged_contender(kind: Kind, head: Json, state: WorkloadState) -> Contender | None:
    if not state.queue or not (stage := find_waiting_stage(state)):
        return None
    holds = [pods for gang in state.gangs if gang.running for pods in _list_members(gang)]
    return Contender(created_at(head), name_workload(kind, head), holds, _list_members(stage), state.queue)


def _list_members(gang: GangState) -> _Pods:
    return [(role.pods, role, gang.group) for role in gang.roles if isinstance(gang.group, dict)]


def _count_pods(tree: WorkloadTree, role: Role) -> int:
    if tree.counting_jobs is not None:
        return sum(dig(job, "status", "active") or 0 for job in tree.counting_jobs.get(role.name, ()))
    return sum(map(is_unfinished, list_pods(tree, [role.name])))


def _find_excess(contender: Contender, quota: Quota) -> Resources:
    """Return by how much the pods that it lacks would exceed each limit of a quota."""
    needed = _measure(contender.lacks, quota)
    excess = {key: quota.used.get(key, 0) + needed[key] - limit for key, limit in quota.hard.items() if needed.get(key)}
    return {key: amount for key, amount in excess.items() if amount > 0}


def _measure(pods: _Pods, quota: Quota) -> Resources:
    """Return what some pods use of a quota, by the quota's own names for its limits."""
    return total((count, quota.charge(role, group)) for count, role, group in pods)


def _read_resource_quota(quota: Json, cache: Cache) -> Quota:
    defaults, terms = defaults_in(cache, quota["metadata"]["namespace"]), terms_of(quota)

    def charge(role: Role, group: Json) -> Resources:
        if not covers(terms, role, defaults, cache):
            return {}
        requests, limits = pod_requests(role.full_pod, defaults, cache), pod_limits(role.full_pod, defaults, cache)
        usage = {name: amount for name, amount in requests.items() if "/" not in name}
        usage |= {f"requests.{name}": amount for name, amount in requests.items()}
        usage |= {f"limits.{name}": amount for name, amount in limits.items() if "/" not in name}
        return usage | {"pods": ONE, "count/pods": ONE}

    return Quota(parse_all(dig(quota, "status", "hard")), parse_all(dig(quota, "status", "used")), charge)
