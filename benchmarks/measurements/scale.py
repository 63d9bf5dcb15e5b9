"""Memory, review CPU and API writes with 10,000 workloads and 1,000 queues stored.

One workload in four is a running two-role JobSet, with its PodGroup, and the rest are suspended Jobs. An empty
cluster runs beside the full one, so that their reviews can be interleaved.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import manifests
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.contenders import cpu, dry_runs, gangkeeper
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, interleaved
from benchmarks.manifests import GOVERNED
from benchmarks.usage import is_idle, rss_megabytes
from webhook.cluster.store import WATCH_SECONDS
from webhook.model import kinds

_CLIENTS = 4
_JOBSET_EVERY = 4  # A JobSet costs the API server several times what a Job does, and filling is most of the run.
_QUIET_SECONDS = 3  # The work has ended when nothing is written for this many seconds.
_MOST_QUIET_WAITS = 40
# Every workload here is new, and waits for ever. At their bounded rates, the Events for those would take two hours.
_NO_WORKLOAD_EVENTS = {"events": {"warnings": False, "waitingSeconds": 0}}


def measure(quick: bool) -> Iterator[Row]:
    workloads, queues = (1000, 100) if quick else (10_000, 1000)
    stored = f"{workloads:,} workloads and {queues:,} queues"
    with new_cluster(values=_NO_WORKLOAD_EVENTS) as full:
        _fill(full, workloads, queues)
        with new_cluster() as empty:
            _settle(full)
            quiet_since, writes_before = time.monotonic(), full.writes()
            trials = {"empty": gangkeeper(empty), "full": gangkeeper(full)}
            batches = interleaved(
                {name: partial(dry_runs, each, 2, 50) for name, each in trials.items()}, 3 if quick else 11
            )
            yield Row("RSS, idle", _rss(empty), at_most(100))
        yield Row(f"RSS, {stored}", _rss(full), at_most(200), to_scale=not quick)
        ours, theirs = cpu(batches["full"]), cpu(batches["empty"])
        yield Row(f"Review CPU, 2 roles, {stored}", ours, at_most(1.2), "empty cluster", theirs, to_scale=not quick)

        # Dry runs store nothing, so the cluster has been quiet all along. A full run outlasts every watch.
        time.sleep(max(_QUIET_SECONDS, quiet_since + (10 if quick else WATCH_SECONDS + 5) - time.monotonic()))
        seconds = time.monotonic() - quiet_since
        yield Row(f"API writes in {seconds:.0f} quiet seconds", _writes_since(full, writes_before), at_most(0))

        writes_before = full.writes()
        full.replica.stop()
        full.replica.start()
        full.wait_until_leading()
        _settle(full)
        yield Row("API writes on restart", _writes_since(full, writes_before), at_most(0))
        yield Row(f"Peak RSS on restart, {stored}", _rss(full, peak=True), at_most(200), to_scale=not quick)


def _fill(cluster: Cluster, workloads: int, queues: int) -> None:
    def submit(index: int) -> None:
        name, queue = f"stored-{index}", f"team-{index // _JOBSET_EVERY % queues}"
        if index % _JOBSET_EVERY:
            cluster.submit(manifests.job(name, GOVERNED, 4, queue, suspend=True))
        else:
            cluster.submit(manifests.jobset(name, GOVERNED, 2, queue))

    with ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(cluster.add, (manifests.queue(f"team-{index}") for index in range(queues))))
        list(clients.map(submit, range(workloads)))
    groups = workloads // _JOBSET_EVERY
    cluster.wait_until(lambda: cluster.api.count(kinds.VOLCANO_GROUP, GOVERNED) == groups, "make every PodGroup")


def _settle(cluster: Cluster) -> None:
    """Wait for pending work, such as queued Events. If the writes never stop, return so that they are counted."""
    cluster.wait_until(lambda: is_idle(cluster.pid), "fall idle")
    for _ in range(_MOST_QUIET_WAITS):
        before = _count_except_leases(cluster.writes())
        time.sleep(_QUIET_SECONDS)
        if _count_except_leases(cluster.writes()) == before:
            return


def _writes_since(cluster: Cluster, before: list[str]) -> Figure:
    since = cluster.writes()[len(before) :]
    if kinds.LEASE.plural not in since:
        raise InvalidMeasurement(
            "the audit log shows no renewal of the Lease, so it would not show other writes either"
        )
    return Figure([_count_except_leases(since)])


def _count_except_leases(writes: list[str]) -> int:
    return len(writes) - writes.count(kinds.LEASE.plural)


def _rss(cluster: Cluster, *, peak: bool = False) -> Figure:
    return Figure([rss_megabytes(cluster.pid, peak=peak)], "MB")
