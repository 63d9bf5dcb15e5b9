"""A workload together with what has been worked out about it. This is all that a scheduler or a quota needs to see."""

from collections.abc import Callable

from msgspec import Struct

from webhook.gangs.demand import Demand
from webhook.gangs.gang import Gang
from webhook.model.cache import Cache
from webhook.model.quantity import Resources
from webhook.model.record import Policy
from webhook.model.settings import Settings
from webhook.workloads.workload import Workload


class Queue(Struct, frozen=True):
    name: str
    field: str  # The field that names it.
    is_own: bool = False  # Whether the workload names it, and not its namespace or the chart.
    # If the queue mirrors a Kueue ClusterQueue, it may not be up to date. This returns the capability it will have.
    mirror: Callable[[], Resources] | None = None


class Submission(Struct, frozen=True):
    workload: Workload
    policy: Policy
    gangs: tuple[Gang, ...]
    demands: tuple[Demand, ...]
    queue: Queue
    cache: Cache
    settings: Settings
    allowed_queues: frozenset[str] | None = None  # The queues that a fix may suggest. None means any.
