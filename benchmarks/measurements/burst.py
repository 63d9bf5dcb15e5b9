"""How long a stored Job waits for its PodGroup, in a burst of 500.

For comparison, a "plain create" of the same Job in a namespace with no webhook follows each Job, from the same
client. That Job is suspended, so that it adds no pods to the load.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks import manifests
from benchmarks.api import Answer
from benchmarks.cluster import Cluster, new_cluster, require_admitted
from benchmarks.figures import Figure, Row, at_most, p99
from benchmarks.manifests import GOVERNED, PLAIN
from webhook.model import kinds

_JOBS = 500
_PODS_EACH = 2
_CLIENTS = 10


@dataclass(frozen=True, slots=True)
class Burst:
    """The 99th percentiles of one burst, in milliseconds."""

    wait: float
    plain_create: float
    reviewed_create: float


def measure(quick: bool) -> Iterator[Row]:
    with new_cluster() as cluster:
        bursts = [_burst(cluster, number) for number in range(1 if quick else 3)]
    what = f"Job stored → PodGroup exists, p99 of {_JOBS} from {_CLIENTS} clients"
    wait = Figure([each.wait for each in bursts], "ms")
    yield Row(what, wait, at_most(5), "plain create", Figure([each.plain_create for each in bursts], "ms"))
    yield Row(what, wait, None, "those Jobs' creates", Figure([each.reviewed_create for each in bursts], "ms"))


def _burst(cluster: Cluster, number: int) -> Burst:
    api = cluster.api

    def create_both(index: int) -> tuple[Answer, Answer]:
        name = f"burst-{number}-{index}"
        reviewed = api.create(manifests.job(name, GOVERNED, _PODS_EACH))
        return reviewed, api.create(manifests.job(name, PLAIN, _PODS_EACH, suspend=True))

    with (
        api.arrivals(kinds.JOB, GOVERNED) as jobs,
        api.arrivals(kinds.VOLCANO_GROUP, GOVERNED) as groups,
        ThreadPoolExecutor(_CLIENTS) as clients,
    ):
        reviewed, plain = zip(*clients.map(create_both, range(_JOBS)), strict=True)
        cluster.wait_until(lambda: min(len(jobs), len(groups)) >= _JOBS, "make a PodGroup for each Job")

    watched = {metadata["name"]: when for when, metadata in jobs}
    grouped = {metadata["ownerReferences"][0]["name"]: when for when, metadata in groups}
    waits = []
    for answer in reviewed:
        require_admitted(job := answer.obj)
        name = job["metadata"]["name"]
        # The response or the watch can lag. Take the earlier, so that the wait is never understated.
        stored = min(answer.received, watched[name])
        waits.append(1000 * (grouped[name] - stored))

    pods = (number + 1) * _JOBS * _PODS_EACH
    cluster.wait_until(lambda: api.count(kinds.POD, GOVERNED) >= pods, "see the burst's pods made")
    return Burst(p99(waits), p99([each.milliseconds for each in plain]), p99([each.milliseconds for each in reviewed]))
