"""The webhooks that are compared, and a timed batch of dry runs through one of them.

Each webhook has its own namespace, and is selected only by `namespaceSelector`. The API server tests that before any
`matchConditions`, so no request pays for the CEL expressions or the calls of another webhook.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from uuid import uuid4

from benchmarks import manifests
from benchmarks.api import Api
from benchmarks.cluster import Cluster, is_admitted, is_for_volcano
from benchmarks.figures import Figure, InvalidMeasurement
from benchmarks.usage import cpu_seconds
from webhook.model import keys
from webhook.model.tree import Json

_CREATES_FOR_EACH_CHANGE = 10
_ROUTES = (
    (),
    ("mutate",),
    ("mutate", "validate"),
    ("validate",),
)  # The hooks that a second replica gets, if there is one.


@dataclass(frozen=True, slots=True)
class Contender:
    name: str
    api: Api
    namespace: str
    pids: tuple[int, ...]  # Its replicas.
    did_its_work: Callable[[Json], bool]  # Checks the JobSet that the API server returned.
    queue_label: str = keys.QUEUE
    misses_claims: bool = False  # Whether each JobSet names three claims that do not exist, and so gets warnings.

    def jobset(self, roles: int) -> Json:
        jobset = manifests.jobset("decoder", self.namespace, roles, queue_label=self.queue_label)
        jobset = manifests.as_one_run(jobset, uuid4().hex[:8])
        return manifests.with_missing_claims(jobset) if self.misses_claims else jobset


@dataclass(frozen=True, slots=True)
class Batch:
    """The cost of one create, in milliseconds."""

    cpu: float  # The mean, so that garbage collection counts.
    latency: float  # The median.


def gangkeeper(cluster: Cluster, *other_pids: int) -> Contender:
    return Contender("Gangkeeper", cluster.api, manifests.GOVERNED, (cluster.pid, *other_pids), is_admitted)


def no_webhook(cluster: Cluster) -> Contender:
    def untouched(jobset: Json) -> bool:
        return not is_for_volcano(jobset) and not jobset["spec"].get("suspend")

    return Contender("no webhook", cluster.api, manifests.PLAIN, (), untouched)


def dry_runs(contender: Contender, roles: int, count: int, change_a_job: Callable[[], None] = lambda: None) -> Batch:
    jobsets = [manifests.for_second_replica(contender.jobset(roles), hooks) for hooks in islice(cycle(_ROUTES), count)]
    answers = []
    before = sum(map(cpu_seconds, contender.pids))
    for index, jobset in enumerate(jobsets):
        if index % _CREATES_FOR_EACH_CHANGE == 0:
            change_a_job()
        answers.append(contender.api.create(jobset, dry_run=True))
    spent = sum(map(cpu_seconds, contender.pids)) - before
    if not all(contender.did_its_work(answer.obj) for answer in answers):
        raise InvalidMeasurement(f"a JobSet did not come back as {contender.name} should leave it")
    if any(answer.has_warnings != contender.misses_claims for answer in answers):
        raise InvalidMeasurement(f"a JobSet did not get the warnings that {contender.name} should give it")
    return Batch(1000 * spent / count, statistics.median(answer.milliseconds for answer in answers))


def cpu(batches: list[Batch]) -> Figure:
    return Figure([batch.cpu for batch in batches], "ms")


def latency(batches: list[Batch]) -> Figure:
    return Figure([batch.latency for batch in batches], "ms")
