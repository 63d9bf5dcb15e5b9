"""Events, memory, review CPU, API writes and commands, with 10,000 workloads and 1,000 queues stored.

The chart has its default values. One workload in four is a two-role JobSet, with its PodGroup, and the rest are
suspended Jobs. Each has a warning and waits for ever, so the leader is busy with their Events from start to end. An
empty cluster runs beside the full one, so that their reviews can be interleaved. Afterwards it gets the Jobs on which
`status`, `audit` and the API are timed.
"""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks import commands, manifests
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.contenders import cpu, dry_runs, gangkeeper
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, below, interleaved
from benchmarks.manifests import GOVERNED
from benchmarks.usage import rss_megabytes
from webhook.cluster.store import WATCH_SECONDS
from webhook.config.events import WAITING_SECONDS
from webhook.model import keys, kinds
from webhook.model.tree import Json, put

_CLIENTS = 4
_JOBSET_EVERY = 4  # A JobSet costs the API server several times what a Job does, and filling is most of the run.
_OTHER = "other-team"
_MISSPELT = ("metadata", "labels", "gangkeeper.io/queu")
_GIVE_UP_AFTER = 600
_RETRY_SECONDS = 20  # Retries have a steady rate. A shorter time only gives their first burst more weight.
_NO_KUBELETS = "--controllers=*,-node-lifecycle-controller"

Writes = list[tuple[str, int]]  # The resource and the status code of each.


def measure(quick: bool) -> Iterator[Row]:
    workloads, queues = (1000, 100) if quick else (10_000, 1000)
    stored, seconds = f"{workloads:,} workloads and {queues:,} queues", 10 if quick else WATCH_SECONDS + 5
    small, large = commands.Size(20, 4), commands.Size(300 if quick else 3000, 64)
    with ExitStack() as outliving:
        with new_cluster(_NO_KUBELETS) as full:
            _fill(full, workloads, queues)
            warning, reason, writes = _watch_another_namespace(full, seconds)  # A full run outlasts every watch.
            behind = f"behind {workloads:,} new, waiting workloads"
            yield Row(f"Another namespace's warning, {behind}", warning, at_most(10), to_scale=not quick)
            yield Row(f"Its reason for waiting, after it is due, {behind}", reason, at_most(30), to_scale=not quick)
            yield Row(f"API writes other than Events in {seconds} quiet seconds", _count_changes(writes), at_most(0))
            yield Row(f"Peak RSS, {stored}", _rss(full, peak=True), at_most(200), to_scale=not quick)

            _set_lease_holder(full, "the-benchmark")  # Or the leader's own work would count as the cost of the reviews.
            other = outliving.enter_context(new_cluster(_NO_KUBELETS))
            full.wait_until(lambda: not full.metric("gangkeeper_leader"), "give up the Lease")
            trials = {name: partial(dry_runs, gangkeeper(it), 2, 50) for name, it in (("empty", other), ("full", full))}
            batches = interleaved(trials, 3 if quick else 11)
            ours, theirs = cpu(batches["full"]), cpu(batches["empty"])
            yield Row("RSS, idle", _rss(other), at_most(100))
            yield Row(f"Review CPU, 2 roles, {stored}", ours, at_most(1.2), "empty cluster", theirs, to_scale=not quick)

            full.replica.stop()
            commands.grow(other, small)
            small_rows = list(commands.measure(other, small, 2 if quick else 5, quick=quick))

            with _recording_writes(full, seconds, on_start=True) as writes:
                commands.grow(other, large)  # Nothing is timed meanwhile.
            yield Row("API writes other than Events on restart", _count_changes(writes), at_most(0))
            yield Row("Events written twice on restart", Figure([writes.count((kinds.EVENT.plural, 409))]), at_most(0))
            yield Row(f"Peak RSS on restart, {stored}", _rss(full, peak=True), at_most(200), to_scale=not quick)

            full.replica.stop()
            what = f"Refused calls a second, with a quota that stops {workloads // _JOBSET_EVERY:,} PodGroups"
            yield Row(what, _count_refusals(full, min(seconds, _RETRY_SECONDS)), below(10))
        yield from small_rows
        yield from commands.measure(other, large, 2 if quick else 3, below(3), quick=quick)


def _fill(cluster: Cluster, workloads: int, queues: int) -> None:
    def submit(index: int) -> None:
        name, queue = f"stored-{index}", f"team-{index // _JOBSET_EVERY % queues}"
        if index % _JOBSET_EVERY:
            workload = manifests.job(name, GOVERNED, 4, queue, suspend=True)
        else:
            workload = manifests.jobset(name, GOVERNED, 2, queue)
        cluster.submit(put(workload, _MISSPELT, queue))

    cluster.add(manifests.manifest(kinds.NAMESPACE, _OTHER, labels={keys.MODE: "enforce"}))
    with ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(cluster.add, (manifests.queue(f"team-{index}") for index in range(queues))))
        list(clients.map(submit, range(workloads)))
    groups = workloads // _JOBSET_EVERY
    cluster.wait_until(lambda: cluster.api.count(kinds.VOLCANO_GROUP, GOVERNED) == groups, "make every PodGroup")


def _watch_another_namespace(cluster: Cluster, seconds: float) -> tuple[Figure, Figure, Writes]:
    """Time a new Job's Events. Once it has its PodGroup nothing changes, so the wait for its reason is a quiet time."""

    def seconds_until(prefix: str) -> float:
        while time.perf_counter() < submitted + _GIVE_UP_AFTER:
            if arrived := next((at for at, metadata in events if metadata["name"].startswith(prefix)), None):
                return arrived - submitted
            time.sleep(0.1)
        raise InvalidMeasurement(f"no Event named {prefix}... came in {_GIVE_UP_AFTER} s")

    with cluster.api.arrivals(kinds.EVENT, _OTHER) as events:
        submitted = time.perf_counter()
        cluster.submit(put(manifests.job("theirs", _OTHER, 4), _MISSPELT, manifests.QUEUE))
        warning = seconds_until("gangkeeper-warning-")
        cluster.wait_until(lambda: cluster.api.count(kinds.VOLCANO_GROUP, _OTHER), "make the PodGroup")
        time.sleep(1)  # The audit log gets its entry after the write can be seen.
        with _recording_writes(cluster, seconds) as writes:
            reason = seconds_until("gangkeeper-waiting-")
    # A creation time is in whole seconds, so the reason can come a moment before it is due.
    return Figure([warning], "s"), Figure([max(reason - WAITING_SECONDS.default, 0.0)], "s"), writes


@contextmanager
def _recording_writes(cluster: Cluster, seconds: float, *, on_start: bool = False) -> Iterator[Writes]:
    """Yield a list that gets the writes of the block, which is made to last at least that many seconds.

    With `on_start`, first start the replica as the leader.
    """
    start = cluster.audit_log.read_bytes().rfind(b"\n") + 1
    if on_start:
        _set_lease_holder(cluster, "")
        cluster.replica.start()
        cluster.wait_until_leading()
    writes: Writes = []
    end = time.monotonic() + seconds
    yield writes
    time.sleep(max(end - time.monotonic(), 0))
    entries = map(json.loads, cluster.audit_log.read_bytes()[start:].split(b"\n")[:-1])
    writes += [(entry["objectRef"]["resource"], entry["responseStatus"]["code"]) for entry in entries]
    if not any(plural == kinds.LEASE.plural for plural, _ in writes):
        raise InvalidMeasurement("the audit log shows no renewal of the Lease, so it would not show other writes")


def _count_refusals(cluster: Cluster, seconds: float) -> Figure:
    _forbid_groups(cluster)
    with _recording_writes(cluster, seconds, on_start=True) as writes:
        pass
    if not (refused := writes.count((kinds.VOLCANO_GROUP.plural, 403))):
        raise InvalidMeasurement("the quota refused no PodGroup")
    return Figure([refused / seconds])


def _count_changes(writes: Writes) -> Figure:
    return Figure([sum(plural not in (kinds.LEASE.plural, kinds.EVENT.plural) for plural, _ in writes)])


def _set_lease_holder(cluster: Cluster, holder: str) -> None:
    patch = json.dumps({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 10**6}})
    release = cluster.release
    cluster.plane.kubectl("patch", "lease", release.name, "-n", release.namespace, "--type=merge", "-p", patch)


def _forbid_groups(cluster: Cluster) -> None:
    kind = kinds.VOLCANO_GROUP
    hard = {f"count/{kind.resource}": "0"}
    quota: Json = manifests.manifest(kinds.RESOURCE_QUOTA, "no-groups", GOVERNED, spec={"hard": hard})
    cluster.api.create(quota)
    cluster.plane.kubectl("delete", "--raw", f"/apis/{kind.api_version}/namespaces/{GOVERNED}/{kind.plural}")


def _rss(cluster: Cluster, *, peak: bool = False) -> Figure:
    return Figure([rss_megabytes(cluster.pid, peak=peak)], "MB")
