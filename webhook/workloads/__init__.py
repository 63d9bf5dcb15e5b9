"""One reader for each kind of workload. Nothing outside this package asks which kind it has."""

from collections.abc import Sequence
from typing import Protocol

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.kinds import Kind
from webhook.model.shape import Shape, require
from webhook.model.tree import Json
from webhook.workloads import job, jobset, pod, trainjob, volcano_job, volcano_podgroup
from webhook.workloads.workload import PodsLeft, Workload


class Reader(Protocol):
    SHAPE: Shape

    def read(self, obj: Json, cache: Cache) -> Workload: ...


class Runner(Protocol):
    """A kind that we make groups for."""

    def pods_left(self, workload: Workload, parts: Sequence[Json]) -> PodsLeft:
        """The pods that a stored workload has to run now. `parts` are a JobSet's Jobs, or all of a group's Pods."""


READERS: dict[Kind, Reader] = {
    kinds.POD: pod,
    kinds.JOB: job,
    kinds.JOB_SET: jobset,
    kinds.TRAIN_JOB: trainjob,
    kinds.VOLCANO_JOB: volcano_job,
    kinds.VOLCANO_GROUP: volcano_podgroup,
}
RUNNERS: dict[Kind, Runner] = {kinds.POD: pod, kinds.JOB: job, kinds.JOB_SET: jobset}


def require_shape(kind: Kind, obj: Json) -> None:
    """Raises Invalid unless the object is fit to `read`."""
    require(obj, READERS[kind].SHAPE)


def read(kind: Kind, obj: Json, cache: Cache) -> Workload:
    return READERS[kind].read(obj, cache)
