"""Review CPU, memory and the cost of heartbeats with 5,000 nodes.

The nodes are like a managed cluster's: 40 labels each, of which three are unique, and memory that differs a little
between like machines. A cluster with no nodes runs beside the full one, so that their reviews can be interleaved.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

from benchmarks import manifests
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.contenders import cpu, dry_runs, gangkeeper
from benchmarks.figures import Figure, Row, at_most, below, interleaved
from benchmarks.usage import cpu_seconds, is_idle, rss_megabytes
from webhook.model import kinds
from webhook.model.tree import Json, put

_CLIENTS = 4
_PRODUCTS = ("NVIDIA-H100-80GB-HBM3", "NVIDIA-H200", "NVIDIA-B200", "NVIDIA-A100-SXM4-80GB", "NVIDIA-L4")
# With no kubelets, these would mark every node as lost, and keep the API server busy throughout.
_CONTROLLERS = "--controllers=*,-node-lifecycle-controller,-ttl-controller"


def measure(quick: bool) -> Iterator[Row]:
    count = 500 if quick else 5000
    nodes = f"{count:,} nodes"
    with new_cluster(_CONTROLLERS) as full:
        with ThreadPoolExecutor(_CLIENTS) as clients:
            stored = list(clients.map(lambda number: full.api.create(_node(number)).obj, range(count)))
        _wait_for_the_check(full, count - 1)
        with new_cluster(_CONTROLLERS) as empty:
            trials = {"empty": gangkeeper(empty), "full": gangkeeper(full)}
            batches = interleaved(
                {name: partial(dry_runs, each, 2, 50) for name, each in trials.items()}, 3 if quick else 11
            )
        ours, theirs = cpu(batches["full"]), cpu(batches["empty"])
        yield Row(f"Review CPU, 2 roles, {nodes}", ours, at_most(1.2), "no nodes", theirs, to_scale=not quick)
        yield from _heartbeats(full, stored[: count // 5])
        yield Row(f"RSS, {nodes}", Figure([rss_megabytes(full.pid)], "MB"), below(250), to_scale=not quick)

        full.replica.stop()
        full.replica.start()
        _wait_for_the_check(full, count - 1)
        peak = Figure([rss_megabytes(full.pid, peak=True)], "MB")
        yield Row(f"Peak RSS on restart, {nodes}", peak, below(250), to_scale=not quick)


def _heartbeats(cluster: Cluster, nodes: list[Json]) -> Iterator[Row]:
    """A live job is stored, so that the controller would have something to do if a heartbeat woke it."""
    cluster.submit(manifests.jobset("running", manifests.GOVERNED, 2))
    cluster.wait_until(lambda: cluster.api.count(kinds.VOLCANO_GROUP, manifests.GOVERNED), "make the PodGroup")
    time.sleep(3)  # Its Event follows.
    writes, used = _writes(cluster), cpu_seconds(cluster.pid)
    for node in nodes:
        cluster.api.set_status(node, node["status"] | {"conditions": _conditions(datetime.now(UTC))})
    cluster.wait_until(lambda: is_idle(cluster.pid), "fall idle")
    each = 1000 * (cpu_seconds(cluster.pid) - used) / len(nodes)
    yield Row("CPU for one node heartbeat", Figure([each], "ms"))
    yield Row(f"API writes in {len(nodes):,} heartbeats", Figure([_writes(cluster) - writes]), at_most(0))


def _writes(cluster: Cluster) -> int:
    return sum(resource != kinds.LEASE.plural for resource in cluster.writes())


def _wait_for_the_check(cluster: Cluster, last: int) -> None:
    """Waits until a pod that is too large for the last node gets that very warning, so the check is known to run."""
    pod = put(manifests.pod("probe", manifests.GOVERNED), ("spec", "nodeSelector"), {"example.com/serial": f"s{last}"})
    pod = put(pod, ("spec", "containers", 0, "resources", "requests", "cpu"), "1000")

    def warned() -> bool:
        before = cluster.metric("gangkeeper_findings_total", code="PodAboveNodes")
        cluster.api.create(pod, dry_run=True)
        return cluster.metric("gangkeeper_findings_total", code="PodAboveNodes") > before

    cluster.wait_until_leading()
    cluster.wait_until(warned, "see every node")
    cluster.wait_until(lambda: is_idle(cluster.pid), "fall idle")


def _node(number: int) -> Json:
    name, pool = f"node-{number}", number % 10
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{each}": "true" for each in range(33)} | {
        "kubernetes.io/hostname": name,
        "example.com/serial": f"s{number}",
        "example.com/host-id": f"{number:032x}",
        "example.com/rack": f"rack-{number // 16}",
        "example.com/pool": f"pool-{pool}",
        "topology.kubernetes.io/zone": f"zone-{number % 3}",
        "nvidia.com/gpu.product": _PRODUCTS[pool % len(_PRODUCTS)],
    }
    memory = (1024 + 64 * pool) * 2**20 - 4 * (number % 499)
    room = {"cpu": str(96 + 8 * pool), "memory": f"{memory}Ki", "pods": "110", "nvidia.com/gpu": "8"}
    room |= {"ephemeral-storage": "3500Gi", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}
    images = [{"names": [f"example.com/image-{each}@sha256:{each:064x}"], "sizeBytes": 10**9} for each in range(25)]
    conditions = _conditions(datetime(2026, 1, 1, tzinfo=UTC))
    status = {"capacity": room, "allocatable": room, "conditions": conditions, "images": images}
    taints = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    taints += [{"key": "dedicated", "value": "serving" if pool > 7 else "training", "effect": "NoSchedule"}]
    return manifests.manifest(kinds.NODE, name, labels=labels, spec={"taints": taints}, status=status)


def _conditions(heartbeat: datetime) -> list[Json]:
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    when = heartbeat.strftime("%Y-%m-%dT%H:%M:%SZ")
    return [{"type": name, "status": status, "lastHeartbeatTime": when} for name, status in states.items()]
