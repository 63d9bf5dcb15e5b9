"""A workload together with what has been worked out about it: all that a scheduler or a quota needs to see."""

from dataclasses import dataclass
from typing import NamedTuple

from webhook.gangs.gang import Gang
from webhook.gangs.load import Load
from webhook.model.settings import Settings
from webhook.model.view import View
from webhook.workloads.workload import Workload


class Queue(NamedTuple):
    name: str
    field: str  # Where it was named.
    mirrored: bool = False  # It is the mirror of a Kueue ClusterQueue, and may not have been made yet.


@dataclass(frozen=True, slots=True)
class Submission:
    workload: Workload
    ganged: bool
    gangs: tuple[Gang, ...]
    loads: tuple[Load, ...]
    queue: Queue
    view: View
    settings: Settings
