"""Whether a Volcano queue can ever run a workload."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from webhook.gangs.claimed_devices import ClaimedDevices, has_claims
from webhook.gangs.other_queues import OtherQueues, most_tried
from webhook.gangs.submission import Submission
from webhook.kueue.mirror import has_mirror_label
from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, Cache, Missing, list_objects, look_up, names, scope_of
from webhook.model.finding import MOST_OF_ONE_CHECK, Finding, LazyFix, Suggestion, error, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse_all, render, total
from webhook.model.settings import Settings
from webhook.model.shape import fields, map_of, quantity, resource, text
from webhook.model.tree import Json, dig
from webhook.model.watch import Watch
from webhook.schedulers.volcano import devices as volcano_devices
from webhook.schedulers.volcano.hierarchy import CONFIG_MAP, is_hierarchical

_AMOUNTS = map_of(quantity)
_SPEC = fields(parent=text, capability=_AMOUNTS, deserved=_AMOUNTS, guarantee=fields(resource=_AMOUNTS))
WATCH = Watch(kinds.QUEUE, resource(spec=_SPEC, status=fields(state=text)))

_CLOSED = ("Closed", "Closing")
_ZERO_IS_NO_LIMIT = ("cpu", "memory")


class _Limit(NamedTuple):
    """The most of one resource that an ancestor leaves for a queue."""

    amount: int
    ancestor: str
    after_guarantees: bool


def check(submission: Submission) -> Iterator[Finding]:
    name, field, cache = submission.queue.name, submission.queue.field, submission.cache
    ref = Ref(kinds.QUEUE, name)
    queue = cache.get(ref)
    if queue is ABSENT and submission.queue.mirror:
        problem = f"queue {quoted(name)} has not been created yet."
        yield warning(codes.QUEUE_NOT_READY, field, problem, "The job will wait for it.")
    elif queue is ABSENT:
        fix = Suggestion(name, _usable(submission))
        yield error(codes.QUEUE_NOT_FOUND, field, f"queue {quoted(name)} does not exist.", fix, ref)
    if isinstance(queue, Missing):
        return
    others = OtherQueues("queue", partial(_that_would_hold, submission))
    yield from _check_state(queue, field, others)
    yield from _check_limits(submission, queue, others)


def usage(name: str, cache: Cache) -> tuple[Resources, Resources] | None:
    queue = look_up(cache, Ref(kinds.QUEUE, name))
    allocated = dig(queue, "status", "allocated") or {}
    return (_capability_of(queue), parse_all(allocated)) if queue and not _AMOUNTS.faults(allocated) else None


def read_share(name: str, cache: Cache) -> Resources:
    return parse_all(dig(look_up(cache, Ref(kinds.QUEUE, name)), "spec", "deserved"))


def shortage(name: str, needed: Resources, cache: Cache, settings: Settings) -> str | None:
    queue = look_up(cache, Ref(kinds.QUEUE, name))
    for holder in _lineage(queue, cache) if queue else ():
        allocated, capability = parse_all(dig(holder, "status", "allocated")), _capability_of(holder)
        for resource_name, amount in needed.items():
            used, limit = allocated.get(resource_name, 0), capability.get(resource_name)
            if amount <= 0 or limit is None or used + amount <= limit:
                continue
            if holder is not queue and is_hierarchical(cache, settings) is False:
                return None
            needs, in_use, most = (render(resource_name, number) for number in (amount, used, limit))
            whose = "the queue's" if holder is queue else f"parent queue {quoted(_name(holder))}'s"
            return f"needs {needs} {resource_name}; {in_use} of {whose} {most} are in use"
    return None


def _that_would_hold(submission: Submission) -> Iterator[str]:
    """Yield the other queues that the workload may use, and against which the same checks find nothing."""
    if submission.queue.mirror:
        return  # Its Kueue queue decides its Volcano queue.
    peak: Resources = {}
    for name, amount in (request for demand in submission.demands for request in demand.requests.items()):
        peak[name] = max(amount, peak.get(name, 0))
    usable = sorted(set(_usable(submission)) - {submission.queue.name})
    queues = (look_up(submission.cache, Ref(kinds.QUEUE, name)) for name in usable)
    # A mirror is left out because its quota is Kueue's to hand out.
    unmirrored = (queue for queue in queues if dig(queue, "status", "state") == "Open" and not has_mirror_label(queue))
    roomy = (
        child for child in unmirrored if all(peak.get(name, 0) <= most for name, most in _capability_of(child).items())
    )
    for queue in islice(roomy, most_tried(len(submission.workload.roles))):
        moved = replace(submission, queue=replace(submission.queue, name=_name(queue)))
        if not any(_check_limits(moved, queue, OtherQueues("queue", tuple))):
            yield _name(queue)


def _check_limits(submission: Submission, queue: Json, others: OtherQueues) -> Iterator[Finding]:
    yield from _check_capability(submission, queue, others)
    if findings := [*_check_leaf(submission), *islice(_check_ancestors(submission, queue, others), MOST_OF_ONE_CHECK)]:
        yield from _as_far_as_enforced(findings, submission, is_hierarchical, "Volcano's queues are hierarchical")
    if has_claims(submission) and (findings := list(_check_devices(submission, queue, others))):
        yield from _as_far_as_enforced(findings, submission, volcano_devices.are_counted, "Volcano counts devices")


def _check_state(queue: Json, field: str, others: OtherQueues) -> Iterator[Finding]:
    state = dig(queue, "status", "state")
    if state in _CLOSED:
        problem = f"queue {quoted(_name(queue))} is {state} and takes no new jobs."
        yield error(codes.QUEUE_CLOSED, field, problem, others.or_else("Have it opened"), Ref.to(kinds.QUEUE, queue))
    elif state != "Open":
        problem = f"queue {quoted(_name(queue))} {f'is in state {quoted(state)}' if state else 'has no state yet'}."
        yield warning(codes.QUEUE_NOT_READY, field, problem, "The job will wait until it is Open.")


def _check_capability(submission: Submission, queue: Json, others: OtherQueues) -> Iterator[Finding]:
    capability, mirror = _capability_of(queue), submission.queue.mirror
    based_on: tuple[Ref, ...] = (Ref.to(kinds.QUEUE, queue),)
    if not _exceeds(submission, capability):
        return
    if mirror and has_mirror_label(queue):  # It can be behind its ClusterQueue.
        capability, based_on = _binding(mirror()), (Ref(kinds.CLUSTER_QUEUE), Ref(kinds.COHORT))
    holder = f"queue {quoted(submission.queue.name)} can never hold"
    for name, limit in capability.items():
        yield from _above(submission, name, limit, holder, others, *based_on)


def _check_leaf(submission: Submission) -> Iterator[Finding]:
    name, field = submission.queue.name, submission.queue.field
    children = sorted(names(submission.cache, kinds.QUEUE, name))
    if children or name == kinds.QUEUE.root:
        allowed = [
            child for child in children if submission.allowed_queues is None or child in submission.allowed_queues
        ]
        fix = f"Use one below it: {listed(allowed)}." if allowed else Suggestion("", _usable(submission), guess=False)
        based_on = () if name == kinds.QUEUE.root else [Ref(kinds.QUEUE, child) for child in children[:4]]
        yield error(
            codes.QUEUE_NOT_A_LEAF, field, f"queue {quoted(name)} holds other queues, not jobs.", fix, *based_on
        )


def _check_ancestors(submission: Submission, queue: Json, others: OtherQueues) -> Iterator[Finding]:
    for name, limit in _inherited_limits(queue, submission.cache).items():
        if any(demand.requests.get(name, 0) > limit.amount for demand in submission.demands):
            ending = (
                ", after other queues' guarantees, can never give it" if limit.after_guarantees else " can never hold"
            )
            holder = f"queue {quoted(submission.queue.name)} is under {quoted(limit.ancestor)}, which{ending}"
            yield from _above(submission, name, limit.amount, holder, others, Ref(kinds.QUEUE))


def _check_devices(submission: Submission, queue: Json, others: OtherQueues) -> Iterator[Finding]:
    """Unlike for other resources, an ancestor's limit on devices is not reduced by its other queues' guarantees."""
    claimed, cache = ClaimedDevices(submission, volcano_devices.usage), submission.cache
    for holder in _lineage(queue, cache):
        limits = volcano_devices.limits_in(_capability_of(holder))
        under = "" if holder is queue else f" is under {quoted(_name(holder))}, which"
        for demand, key, amount in claimed.above(limits):
            if under and not is_hierarchical(cache, submission.settings):
                return
            needs = demand.needs(f"{key.removeprefix(volcano_devices.PREFIX)} devices", amount)
            holds = f"queue {quoted(_name(queue))}{under} can never hold more than {render(key, limits[key])}"
            based_on = Ref.to(kinds.QUEUE, holder), claimed.template_of(key)
            yield error(codes.QUEUE_TOO_SMALL, demand.field, f"{needs}, but {holds}.", _ask_for_less(others), *based_on)


def _inherited_limits(queue: Json, cache: Cache) -> dict[str, _Limit]:
    """Hand the tightest limits down from the root. At each level, the queue's siblings keep their guarantees."""
    limits: dict[str, _Limit] = {}
    for parent, child in pairwise(reversed(_lineage(queue, cache))):
        for name, amount in _capability_of(parent).items():
            if name not in limits or amount <= limits[name].amount:
                limits[name] = _Limit(amount, _name(parent), after_guarantees=False)
        if not limits:
            continue
        own = _guarantee_of(child)
        guaranteed = total((1, _guarantee_of(sibling)) for sibling in list_objects(cache, kinds.QUEUE, _name(parent)))
        for name in guaranteed.keys() & limits.keys():
            if (left := max(0, limits[name].amount - guaranteed[name]) + own.get(name, 0)) < limits[name].amount:
                limits[name] = _Limit(left, limits[name].ancestor, after_guarantees=True)
    return limits


def _as_far_as_enforced(
    findings: list[Finding], submission: Submission, applies: Callable[[Cache, Settings], bool | None], condition: str
) -> Iterator[Finding]:
    enforced, config = applies(submission.cache, submission.settings), submission.settings.config_map(CONFIG_MAP)
    for finding in findings if enforced is not False else ():
        if enforced:
            yield finding
        else:
            doubt = f"That applies only if {condition}, and {config} cannot be read to tell."
            yield replace(finding, severity="warning", problem=f"{finding.problem} {doubt}", based_on=())


def _above(
    submission: Submission, name: str, limit: int, holder: str, others: OtherQueues, *based_on: Ref
) -> Iterator[Finding]:
    for demand in submission.demands:
        if (amount := demand.requests.get(name, 0)) > limit:
            problem = f"{demand.needs(name, amount)}, but {holder} more than {render(name, limit)}."
            yield error(codes.QUEUE_TOO_SMALL, demand.field, problem, _ask_for_less(others), *based_on)


def _ask_for_less(others: OtherQueues) -> LazyFix:
    return others.or_else("Ask for less", "have the queue's capability raised")


def _usable(submission: Submission) -> Iterator[str]:
    """Yield the queues that this workload may be sent to."""
    cache, allowed = submission.cache, submission.allowed_queues
    queues = list_objects(cache, kinds.QUEUE)
    parents = {scope_of(kinds.QUEUE, queue) for queue in queues}
    if len(parents - {"", kinds.QUEUE.root}) and is_hierarchical(cache, submission.settings) is False:
        parents = set()
    for queue in queues:
        is_leaf = _name(queue) not in parents and _name(queue) != kinds.QUEUE.root
        if is_leaf and dig(queue, "status", "state") not in _CLOSED and (allowed is None or _name(queue) in allowed):
            yield _name(queue)


def _exceeds(submission: Submission, limits: Resources) -> bool:
    needs = (request for demand in submission.demands for request in demand.requests.items())
    return any(amount > limits.get(name, amount) for name, amount in needs)


def _lineage(queue: Json, cache: Cache) -> list[Json]:
    """List a queue and its ancestors, nearest first."""
    queues = {_name(queue): queue}
    while (parent := scope_of(kinds.QUEUE, queue)) and parent not in queues:
        if not (queue := look_up(cache, Ref(kinds.QUEUE, parent))):
            break
        queues[parent] = queue
    return list(queues.values())


def _capability_of(queue: Json) -> Resources:
    return _binding(parse_all(dig(queue, "spec", "capability")))


def _binding(limits: Resources) -> Resources:
    return {name: limit for name, limit in limits.items() if limit > 0 or name not in _ZERO_IS_NO_LIMIT}


def _guarantee_of(queue: Json) -> Resources:
    return parse_all(dig(queue, "spec", "guarantee", "resource"))


def _name(queue: Json) -> str:
    return str(queue["metadata"]["name"])
