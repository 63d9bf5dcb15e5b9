"""KAI's Queues. They form trees, and a queue is bound by the limit and the quota of each of its ancestors."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from webhook.model.cache import ABSENT, Cache, Missing
from webhook.model.kinds import Kind, Ref, register
from webhook.model.objects import Objects
from webhook.model.quantity import ONE, parse
from webhook.model.settings import Setting, Settings
from webhook.model.shape import Faults, Shape, fields, flag, map_of, number, quantity, resource, text, wrong
from webhook.model.tree import Json, dig
from webhook.model.watch import Watch
from webhook.schedulers.kai.resources import GPU

QUEUE = register(Kind("scheduling.run.ai", ("v2",), "Queue", "queues", False, ("parentQueue",)))
HIERARCHICAL = Setting(
    ("kai", "hierarchicalQueues"),
    True,
    flag,
    "Set this to false if KAI runs with --full-hierarchy-fairness=false, which makes it ignore parent queues.",
)

# No gang may be above a `limit`. A gang that cannot be preempted may not be above a `quota` either.
Bound = Literal["limit", "quota"]

# What 1 stands for in a queue, in the thousandths of model/quantity.py: a GPU, a millicore, and 10^6 bytes.
UNITS = {GPU: ONE, "cpu": 1, "memory": 10**6 * ONE}


@Shape
def _finite(value: Any) -> Faults:
    return number.faults(value) or (() if abs(value) < 1e60 else wrong(value, "a smaller number"))


_RESOURCES = fields(**dict.fromkeys(UNITS, fields(limit=_finite, quota=_finite)))
_STATUS = fields(allocated=map_of(quantity), allocatedNonPreemptible=map_of(quantity))
WATCH = Watch(QUEUE, resource(spec=fields(parentQueue=text, resources=_RESOURCES), status=_STATUS))


class Ceiling(NamedTuple):
    amount: int
    queue: str  # The queue that sets it.


class Lineage(NamedTuple):
    queues: list[Json]  # A queue and its ancestors, nearest first.
    missing: str = ""  # An ancestor that does not exist.
    repeated: str = ""  # An ancestor that is its own ancestor.


def lineage_of(queue: Json, cache: Objects | Cache, settings: Settings) -> Lineage:
    queues = {name_of(queue): queue}
    while settings[HIERARCHICAL] and (name := parent_of(queue)):
        if name in queues:
            return Lineage(list(queues.values()), repeated=name)
        if isinstance(parent := cache.get(Ref(QUEUE, name)), Missing):
            return Lineage(list(queues.values()), missing=name if parent is ABSENT else "")
        queue = queues[name] = parent
    return Lineage(list(queues.values()))


def bounds_of(queue: Json, bound: Bound) -> Iterator[tuple[str, int]]:
    """Yield each resource that a queue bounds. -1 is no bound, and a value that is not set allows nothing."""
    for name, unit in UNITS.items():
        if (value := dig(queue, "spec", "resources", name, bound) or 0) >= 0:
            yield name, parse(value) * unit // ONE


def ceilings_of(queues: Iterable[Json], bound: Bound) -> dict[str, Ceiling]:
    """Return the tightest bound on each resource."""
    ceilings: dict[str, Ceiling] = {}
    for queue in queues:
        for name, amount in bounds_of(queue, bound):
            if name not in ceilings or amount < ceilings[name].amount:
                ceilings[name] = Ceiling(amount, name_of(queue))
    return ceilings


def parent_of(queue: Json) -> str:
    return str(dig(queue, "spec", "parentQueue") or "")


def name_of(queue: Json) -> str:
    return str(queue["metadata"]["name"])
