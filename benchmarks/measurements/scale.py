"""Events, memory, review CPU, API writes and `status`, with 10,000 workloads and 1,000 queues stored.

The chart has its default values. One workload in four is a two-role JobSet, with its PodGroup, and the rest are
suspended Jobs. Each has a warning and waits for ever, so the leader is busy with their Events from start to end. An
empty cluster runs beside the full one, so that their reviews can be interleaved.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import manifests
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.contenders import cpu, dry_runs, gangkeeper
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, below, interleaved
from benchmarks.manifests import GOVERNED
from benchmarks.usage import rss_megabytes
from webhook.cluster.store import WATCH_SECONDS
from webhook.config.events import WAITING_SECONDS
from webhook.gangs.requests import asked_by, over_containers
from webhook.model import keys, kinds
from webhook.model.tree import Json, put

_CLIENTS = 4
_JOBSET_EVERY = 4  # A JobSet costs the API server several times what a Job does, and filling is most of the run.
_OTHER = "other-team"
_MISSPELT = ("metadata", "labels", "gangkeeper.io/queu")
_GIVE_UP_AFTER = 600
_GPU = "nvidia.com/gpu"
_NODES = 64
_NO_KUBELETS = "--controllers=*,-node-lifecycle-controller"


def measure(quick: bool) -> Iterator[Row]:
    yield from measure_leader(*((1000, 100) if quick else (10_000, 1000)), quick=quick)
    yield from measure_status(300 if quick else 3000, quick=quick)


def measure_leader(workloads: int, queues: int, *, quick: bool) -> Iterator[Row]:
    stored, seconds = f"{workloads:,} workloads and {queues:,} queues", 10 if quick else WATCH_SECONDS + 5
    with new_cluster() as full:
        _fill(full, workloads, queues)
        warning, reason = _time_another_namespaces_events(full)
        behind = f"behind {workloads:,} new, waiting workloads"
        yield Row(f"Another namespace's warning, {behind}", warning, at_most(10), to_scale=not quick)
        yield Row(f"Its reason for waiting, after it is due, {behind}", reason, at_most(30), to_scale=not quick)

        writes = _writes_during(full, seconds)  # A full run outlasts every watch.
        yield Row(f"API writes other than Events in {seconds} quiet seconds", _count_changes(writes), at_most(0))
        yield Row(f"Peak RSS, {stored}", _rss(full, peak=True), at_most(200), to_scale=not quick)

        _set_lease_holder(full, "the-benchmark")  # Or the leader's own work would count as the cost of the reviews.
        full.wait_until(lambda: not full.metric("gangkeeper_leader"), "give up the Lease")
        with new_cluster() as empty:
            trials = {name: partial(dry_runs, gangkeeper(it), 2, 50) for name, it in (("empty", empty), ("full", full))}
            batches = interleaved(trials, 3 if quick else 11)
            yield Row("RSS, idle", _rss(empty), at_most(100))
        ours, theirs = cpu(batches["full"]), cpu(batches["empty"])
        yield Row(f"Review CPU, 2 roles, {stored}", ours, at_most(1.2), "empty cluster", theirs, to_scale=not quick)

        full.replica.stop()
        writes = _writes_during(full, seconds, on_start=True)
        yield Row("API writes other than Events on restart", _count_changes(writes), at_most(0))
        yield Row("Events written twice on restart", Figure([writes.count((kinds.EVENT.plural, 409))]), at_most(0))
        yield Row(f"Peak RSS on restart, {stored}", _rss(full, peak=True), at_most(200), to_scale=not quick)

        full.replica.stop()
        _forbid_groups(full)
        refused = _writes_during(full, seconds, on_start=True).count((kinds.VOLCANO_GROUP.plural, 403))
        if not refused:
            raise InvalidMeasurement("the quota refused no PodGroup")
        what = f"Refused calls a second, with a quota that stops {workloads // _JOBSET_EVERY:,} PodGroups"
        yield Row(what, Figure([refused / seconds]), below(10))


def measure_status(jobs: int, *, quick: bool) -> Iterator[Row]:
    queue = put(manifests.queue("full"), ("spec", "capability"), {_GPU: "8"})
    with new_cluster(_NO_KUBELETS) as cluster, ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(cluster.api.create, map(_make_node, range(_NODES))))
        cluster.add(put(queue, ("status", "allocated"), {_GPU: "8"}))
        list(clients.map(cluster.submit, (manifests.job(f"job-{n}", GOVERNED, 1, "full") for n in range(jobs))))
        for kind in (kinds.VOLCANO_GROUP, kinds.POD):
            cluster.wait_until(lambda kind=kind: cluster.api.count(kind, GOVERNED) == jobs, f"see all {kind.plural}")
        seconds = Figure([_time_status(cluster, jobs) for _ in range(4)][1:], "s")
    yield Row(f"`status` CPU, {jobs:,} Jobs in a full queue and {_NODES} nodes", seconds, below(3), to_scale=not quick)


def _make_node(index: int) -> Json:
    """The benchmark's Jobs fit on it, so `status` has to test each of them against the nodes."""
    spec = manifests.pod("sample", GOVERNED)["spec"]
    room = dict.fromkeys(over_containers(spec, asked_by), "4Ti") | {_GPU: "8", "cpu": "224", "pods": "110"}
    node = manifests.manifest(kinds.NODE, f"node-{index}", labels=spec.get("nodeSelector"))
    return node | {"status": {"capacity": room, "allocatable": room}}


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


def _time_another_namespaces_events(cluster: Cluster) -> tuple[Figure, Figure]:
    def seconds_until(prefix: str) -> float:
        while time.perf_counter() < submitted + _GIVE_UP_AFTER:
            if arrived := next((at for at, metadata in events if metadata["name"].startswith(prefix)), None):
                return arrived - submitted
            time.sleep(0.1)
        raise InvalidMeasurement(f"no Event named {prefix}... came in {_GIVE_UP_AFTER} s")

    with cluster.api.arrivals(kinds.EVENT, _OTHER) as events:
        submitted = time.perf_counter()
        cluster.submit(put(manifests.job("theirs", _OTHER, 4), _MISSPELT, manifests.QUEUE))
        warning, reason = seconds_until("gangkeeper-warning-"), seconds_until("gangkeeper-waiting-")
    # A creation time is in whole seconds, so the reason can come a moment before it is due.
    return Figure([warning], "s"), Figure([max(reason - WAITING_SECONDS.default, 0.0)], "s")


def _writes_during(cluster: Cluster, seconds: float, *, on_start: bool = False) -> list[tuple[str, int]]:
    """Return the resource and the status code of each write. With `on_start`, first start the replica as the leader."""
    start = cluster.audit_log.read_bytes().rfind(b"\n") + 1
    if on_start:
        _set_lease_holder(cluster, "")
        cluster.replica.start()
        cluster.wait_until_leading()
    time.sleep(seconds)
    entries = map(json.loads, cluster.audit_log.read_bytes()[start:].split(b"\n")[:-1])
    writes = [(entry["objectRef"]["resource"], entry["responseStatus"]["code"]) for entry in entries]
    if not any(plural == kinds.LEASE.plural for plural, _ in writes):
        raise InvalidMeasurement("the audit log shows no renewal of the Lease, so it would not show other writes")
    return writes


def _count_changes(writes: list[tuple[str, int]]) -> Figure:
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


def _time_status(cluster: Cluster, jobs: int) -> float:
    options = [f"--kubeconfig={cluster.plane.kubeconfig}", f"--namespace={GOVERNED}", "--output=json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # An installed program has its bytecode. The first run writes it, even under PYTHONDONTWRITEBYTECODE.
    python = [sys.executable, "-E", "-X", f"pycache_prefix={cluster.audit_log.parent / 'bytecode'}"]
    done = subprocess.run([*python, "-m", "webhook", "status", *options], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if [workload["cause"] for workload in json.loads(done.stdout)["workloads"]] != ["QueueFull"] * jobs:
        raise InvalidMeasurement("status did not find every Job waiting for its queue")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _rss(cluster: Cluster, *, peak: bool = False) -> Figure:
    return Figure([rss_megabytes(cluster.pid, peak=peak)], "MB")
