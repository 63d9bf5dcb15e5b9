"""The most that a Volcano queue can ever hold."""

from collections.abc import Iterator
from itertools import pairwise

from webhook.gangs.submission import Submission
from webhook.model import keys, kinds
from webhook.model.cache import Cache, found, scope_of
from webhook.model.finding import Finding, error, quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse, parse_all, render
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of

_ZERO_IS_NO_LIMIT = ("cpu", "memory")


def lineage(queue: Json, cache: Cache, settings: Settings) -> list[Json]:
    """A queue and the ancestors that limit it, nearest first."""
    queues = {_name(queue): queue}
    while settings.hierarchical_queues and (parent := scope_of(kinds.QUEUE, queue)) and parent not in queues:
        if not (queue := found(cache, Ref(kinds.QUEUE, parent))):
            break
        queues[parent] = queue
    return list(queues.values())


def capability_of(queue: Json) -> Resources:
    return _binding(parse_all(dig(queue, "spec", "capability")))


def check_capability(submission: Submission, queue: Json) -> Iterator[Finding]:
    findings = list(_check_own(submission, capability_of(queue), Ref(kinds.QUEUE, _name(queue))))
    if findings and submission.queue.mirror and (labels_of(queue).get(keys.MIRROR) or "").lower() == "true":
        due = _binding(submission.queue.mirror())  # Even read live, a mirror can be behind its ClusterQueue.
        findings = list(_check_own(submission, due, Ref(kinds.CLUSTER_QUEUE), Ref(kinds.COHORT)))
    yield from findings
    line = lineage(queue, submission.cache, submission.settings)
    for height in range(1, len(line)):
        yield from _check_ancestor(submission, line[height::-1])


def _check_own(submission: Submission, capability: Resources, *based_on: Ref) -> Iterator[Finding]:
    holder = f"queue {quoted(submission.queue.name)} can never hold"
    for resource, limit in capability.items():
        yield from _above(submission, resource, limit, holder, *based_on)


def _check_ancestor(submission: Submission, line: list[Json]) -> Iterator[Finding]:
    """`line` leads from the ancestor down to the queue."""
    holder = f"queue {quoted(submission.queue.name)} is under {quoted(_name(line[0]))}, which"
    for resource, limit in capability_of(line[0]).items():
        if (left := _handed_down(resource, limit, line, submission.cache)) < limit:
            after = f"{holder}, after other queues' guarantees, can never give it"
            yield from _above(submission, resource, left, after, Ref(kinds.QUEUE))
        else:
            based_on = (Ref(kinds.QUEUE, _name(each)) for each in line)
            yield from _above(submission, resource, limit, f"{holder} can never hold", *based_on)


def _handed_down(resource: str, limit: int, line: list[Json], cache: Cache) -> int:
    """What is left of an ancestor's limit at the end of a line, as each queue's siblings keep their guarantees."""
    for parent, child in pairwise(line):
        guaranteed = sum(_guarantee(each, resource) for each in cache.list(kinds.QUEUE, _name(parent)))
        limit = max(0, limit - guaranteed) + _guarantee(child, resource)
    return limit


def _above(submission: Submission, resource: str, limit: int, holder: str, *based_on: Ref) -> Iterator[Finding]:
    for demand in submission.demands:
        if (amount := demand.requests.get(resource, 0)) > limit:
            message = f"{demand.needs(resource, amount)}, but {holder} more than {render(resource, limit)}."
            yield error("QueueTooSmall", demand.field, f"{message} Ask for less, or use another queue.", *based_on)


def _binding(limits: Resources) -> Resources:
    return {name: limit for name, limit in limits.items() if limit > 0 or name not in _ZERO_IS_NO_LIMIT}


def _guarantee(queue: Json, resource: str) -> int:
    return parse(dig(queue, "spec", "guarantee", "resource", resource) or 0)


def _name(queue: Json) -> str:
    return str(queue["metadata"]["name"])
