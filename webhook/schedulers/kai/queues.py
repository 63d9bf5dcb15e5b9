"""Whether a KAI queue can ever run a workload, and whether it has room for one now."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from webhook.gangs.demand import Demand, measure
from webhook.gangs.gang import Gang
from webhook.gangs.other_queues import OtherQueues, most_tried
from webhook.gangs.priority import global_default, priority_of
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Submission
from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, Cache, Missing, list_objects, look_up, names
from webhook.model.finding import Finding, Suggestion, error, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.objects import Objects
from webhook.model.quantity import ONE, Resources, parse_all, render
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.schedulers.kai.options import (
    NODE_POOL,
    NON_PREEMPTIBLE,
    PREEMPTIBILITY,
    PREEMPTIBLE,
    node_pool_of,
    recorded,
)
from webhook.schedulers.kai.queue_tree import (
    HIERARCHICAL,
    QUEUE,
    UNITS,
    Bound,
    Lineage,
    bounds_of,
    ceilings_of,
    lineage_of,
    name_of,
    parent_of,
)
from webhook.schedulers.kai.resources import GPU, as_kai_counts, usage_of
from webhook.schedulers.scheduler import Quota
from webhook.workloads.workload import Role

_NON_PREEMPTIBLE_FROM = 100  # KAI does not preempt a gang of this priority or higher, unless its group allows that.
_USED_OF: dict[Bound, str] = {"limit": "allocated", "quota": "allocatedNonPreemptible"}  # Fields of a queue's status.


class _Need(NamedTuple):
    """How much of one resource a demand counts for against one kind of bound."""

    demand: Demand
    bound: Bound
    resource: str
    amount: int


def check(submission: Submission) -> Iterator[Finding]:
    name, field, cache = submission.queue.name, submission.queue.field, submission.cache
    ref = Ref(QUEUE, name)
    queue = cache.get(ref)
    if queue is ABSENT:
        fix = Suggestion(name, map(name_of, _usable(submission)))
        yield error(codes.QUEUE_NOT_FOUND, field, f"queue {quoted(name)} does not exist.", fix, ref)
    if isinstance(queue, Missing):
        return
    protected = _non_preemptible(submission)
    lineage, needs = lineage_of(queue, cache, submission.settings), list(_needs(submission, protected))
    others = OtherQueues("queue", partial(_that_would_hold, submission, needs))
    yield from _check_place(submission, lineage, others)
    yield from _check_size(submission, lineage, needs, protected, others)
    yield from _check_node_pool(submission, queue)


def usage(name: str, cache: Cache) -> tuple[Resources, Resources] | None:
    if not (queue := look_up(cache, Ref(QUEUE, name))):
        return None
    return dict(bounds_of(queue, "limit")), as_kai_counts(parse_all(dig(queue, "status", "allocated")))


def read_share(name: str, cache: Cache) -> Resources:
    return dict(bounds_of(look_up(cache, Ref(QUEUE, name)), "quota"))


def read_quota(name: str, queues: Objects | Cache, cache: Cache, settings: Settings) -> Quota | None:
    """Return the bounds of a queue and its ancestors. Only KAI's queue controller reports what is used of them."""
    if isinstance(queue := queues.get(Ref(QUEUE, name)), Missing):
        return None
    lineage = lineage_of(queue, queues, settings).queues
    if settings[HIERARCHICAL] and parent_of(lineage[-1]):
        return None
    hard: Resources = {}
    used: Resources = {}
    for holder, (bound, field) in product(lineage, _USED_OF.items()):
        allocated = as_kai_counts(parse_all(dig(holder, "status", field)))
        for resource, amount in bounds_of(holder, bound):
            key = f"{name_of(holder)}/{bound}/{resource}"
            hard[key], used[key] = amount, allocated.get(resource, 0)

    def charge(role: Role, group: Json) -> Resources:
        chosen, priority_class = (dig(group, "spec", field) or "" for field in ("preemptibility", "priorityClassName"))
        is_protected = (
            chosen == NON_PREEMPTIBLE if chosen else priority_of(priority_class, cache) >= _NON_PREEMPTIBLE_FROM
        )
        amounts = usage_of(role, defaults_in(cache, group["metadata"]["namespace"]), cache)
        return {key: amounts.get(key.rpartition("/")[2], 0) for key in hard if is_protected or "/limit/" in key}

    return Quota(hard, used, charge)


def shortage(name: str, needed: Resources, cache: Cache, settings: Settings) -> str | None:
    queue, counted = look_up(cache, Ref(QUEUE, name)), as_kai_counts(needed)
    for holder in lineage_of(queue, cache, settings).queues if queue else ():
        allocated = as_kai_counts(parse_all(dig(holder, "status", "allocated")))
        for resource, limit in bounds_of(holder, "limit"):
            amount, used = counted.get(resource, 0), allocated.get(resource, 0)
            if amount > 0 and used + amount > limit:
                whose = "the queue's" if holder is queue else f"parent queue {quoted(name_of(holder))}'s"
                in_use = f"{_number(resource, used)} of {whose} {_number(resource, limit)} are in use"
                return f"needs {_amount(resource, amount)}; {in_use}"
    return None


def _non_preemptible(submission: Submission) -> dict[str, Gang]:
    """Return the gang of each role that KAI will not preempt."""
    chosen = recorded(submission.policy).get("preemptibility")
    if chosen == PREEMPTIBLE or submission.workload.controlled:  # The pod-grouper also asks a pod's owners.
        return {}
    return {
        member.role.name: gang
        for gang in submission.gangs
        if chosen or priority_of(gang.priority_class, submission.cache) >= _NON_PREEMPTIBLE_FROM
        for member in gang.members
    }


def _needs(submission: Submission, protected: Mapping[str, Gang]) -> Iterator[_Need]:
    workload, demands, cache = submission.workload, submission.demands, submission.cache
    defaults = defaults_in(cache, workload.namespace)
    usage = {role.name: usage_of(role, defaults, cache) for role in workload.roles}
    counted: dict[Bound, dict[str, Resources]] = {"limit": usage, "quota": {name: usage[name] for name in protected}}
    for bound, by_role in counted.items():
        for resource in (name for name in UNITS if any(name in amounts for amounts in by_role.values())):
            amounts = _measure(demands, resource, by_role)
            yield from (_Need(demand, bound, resource, amount) for demand, amount in zip(demands, amounts, strict=True))


def _measure(demands: Sequence[Demand], resource: str, by_role: Mapping[str, Resources]) -> Iterator[int]:
    return measure(demands, resource, lambda role: by_role.get(role.name, {}))


def _check_place(submission: Submission, lineage: Lineage, others: OtherQueues) -> Iterator[Finding]:
    """KAI runs jobs only in the leaves of a tree that is complete."""
    name, field, queue = submission.queue.name, submission.queue.field, lineage.queues[0]
    subject, fix = f"queue {quoted(name)}", others.or_else("Have its parentQueue corrected")
    if not submission.settings[HIERARCHICAL]:
        if not parent_of(queue):
            problem = f"{subject} has no parent, and without hierarchical queues KAI ignores such a queue."
            yield error(codes.BROKEN_QUEUE_TREE, field, problem, fix, Ref(QUEUE, name))
    elif lineage.missing:
        problem = f"{subject} is under {quoted(lineage.missing)}, which does not exist, so KAI ignores it."
        yield error(codes.BROKEN_QUEUE_TREE, field, problem, fix, Ref(QUEUE))
    elif lineage.repeated:
        problem = f"{subject} is under {quoted(lineage.repeated)}, which is its own ancestor."
        yield error(codes.BROKEN_QUEUE_TREE, field, problem, fix, Ref(QUEUE))
    elif children := sorted(names(submission.cache, QUEUE, name)):
        usable = set(map(name_of, _usable(submission)))
        problem = f"{subject} takes no jobs, because it is the parent of {listed(children, 'and')}."
        advice = Suggestion("", usable.intersection(children) or usable, guess=False)
        based_on = (Ref(QUEUE, child) for child in children[:4])
        yield error(codes.QUEUE_NOT_A_LEAF, field, problem, advice, *based_on)


def _check_size(
    submission: Submission, lineage: Lineage, needs: Sequence[_Need], protected: Mapping[str, Gang], others: OtherQueues
) -> Iterator[Finding]:
    name = submission.queue.name
    ceilings = {bound: ceilings_of(lineage.queues, bound) for bound in {need.bound for need in needs}}
    for demand, bound, resource, amount in needs:
        if not (ceiling := ceilings[bound].get(resource)) or amount <= ceiling.amount:
            continue
        what = _amount(resource, amount)
        need = f"{demand.subject} need {what} together" if demand.pods > 1 else f"the pod needs {what}"
        holder = f"queue {quoted(name)}" + (f" is under {quoted(ceiling.queue)}, which" * (ceiling.queue != name))
        problem = f"{need}, but {holder} has a {bound} of {_number(resource, ceiling.amount)}."
        problem += f" A {bound} that is not set also counts as 0." * (not ceiling.amount)
        remedy, based_on = "Ask for less", [Ref(QUEUE, name) if ceiling.queue == name else Ref(QUEUE)]
        if bound == "quota":
            gang = next(
                protected[member.role.name] for member in reversed(demand.members) if member.role.name in protected
            )
            problem += f" A job that cannot be preempted must fit in the quota, and {_why_protected(gang, submission)}."
            remedy = f"Ask for less, label the job {PREEMPTIBILITY}: {PREEMPTIBLE}"
            based_on.append(Ref(kinds.PRIORITY_CLASS, gang.priority_class))
        fix = others.or_else(remedy, f"have the {bound} raised")
        yield error(codes.QUEUE_TOO_SMALL, demand.field, problem, fix, *based_on)


def _why_protected(gang: Gang, submission: Submission) -> str:
    if chosen := recorded(submission.policy).get("preemptibility"):
        return f"the whole job is labelled {quoted(chosen)}"
    which = "priority class" if gang.priority_class else "the cluster's default priority class"
    name = gang.priority_class or global_default(submission.cache)
    return f"KAI does not preempt {which} {quoted(name)}, because its value is {_NON_PREEMPTIBLE_FROM} or more"


def _check_node_pool(submission: Submission, queue: Json) -> Iterator[Finding]:
    """A shard of KAI sees only the queues of its own pool. The label's key is a flag of KAI, so this is not certain."""
    theirs = labels_of(queue).get(NODE_POOL, "")
    for ours in sorted({node_pool_of(gang, submission.policy) for gang in submission.gangs} - {theirs}):
        problem = f"queue {quoted(name_of(queue))} is in {_pool(theirs)}, but the job is in {_pool(ours)}."
        fix = f"The job may never start. Give it the same label {NODE_POOL} as the queue has, or use another queue."
        yield warning(codes.QUEUE_IN_OTHER_NODE_POOL, submission.queue.field, problem, fix)


def _that_would_hold(submission: Submission, needs: Sequence[_Need]) -> Iterator[str]:
    """Yield the other queues that the workload may use, and against which the same checks find nothing."""
    peaks: dict[Bound, Resources] = {"limit": {}, "quota": {}}
    for need in needs:
        peaks[need.bound][need.resource] = max(need.amount, peaks[need.bound].get(need.resource, 0))

    def has_room(queue: Json) -> bool:
        return all(peak.get(name, 0) <= most for bound, peak in peaks.items() for name, most in bounds_of(queue, bound))

    pools = {node_pool_of(gang, submission.policy) for gang in submission.gangs}
    usable = (candidate for candidate in _usable(submission) if pools <= {labels_of(candidate).get(NODE_POOL, "")})
    for queue in islice(filter(has_room, sorted(usable, key=name_of)), most_tried(1)):
        lineage = lineage_of(queue, submission.cache, submission.settings)
        if not (lineage.missing or lineage.repeated) and all(map(has_room, lineage.queues)):
            yield name_of(queue)


def _usable(submission: Submission) -> Iterator[Json]:
    """Yield the queues that this workload may be sent to."""
    queues, allowed = list_objects(submission.cache, QUEUE), submission.allowed_queues
    parents = set(map(parent_of, queues))
    for queue in queues:
        takes_jobs = name_of(queue) not in parents if submission.settings[HIERARCHICAL] else parent_of(queue)
        if takes_jobs and (allowed is None or name_of(queue) in allowed):
            yield queue


def _pool(name: str) -> str:
    return f"node pool {quoted(name)}" if name else "the default node pool"


def _amount(resource: str, amount: int) -> str:
    return f"{_number(resource, amount)} {'GPU' + 's' * (amount != ONE) if resource == GPU else resource}"


def _number(resource: str, amount: int) -> str:
    """Write a share of a GPU as users do, such as 1.5, and not as the quantity 1500m."""
    if resource == GPU and amount % ONE:
        return f"{amount // ONE}.{amount % ONE:03}".rstrip("0")
    return render(resource, amount)
