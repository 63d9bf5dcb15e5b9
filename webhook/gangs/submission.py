"""A workload together with what has been worked out about it: all that a scheduler or a quota needs to see."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from webhook.gangs.demand import Demand
from webhook.gangs.gang import Gang
from webhook.model.cache import Cache
from webhook.model.quantity import Resources
from webhook.model.settings import Settings
from webhook.workloads.workload import Workload


class Queue(NamedTuple):
    name: str
    field: str  # Where it was named.
    # For the mirror of a Kueue ClusterQueue, which may not have been made yet: the capability that it is due.
    mirror: Callable[[], Resources] | None = None


class Submission(Struct, frozen=True):
    workload: Workload
    ganged: bool
    gangs: tuple[Gang, ...]
    demands: tuple[Demand, ...]
    queue: Queue
    cache: Cache
    settings: Settings
