"""The CPU time of `status`, `audit` and `gangkeeper api` on a cluster whose Jobs all wait for one full queue."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import httpx

from benchmarks import manifests
from benchmarks.cluster import Cluster
from benchmarks.figures import Figure, InvalidMeasurement, Row, Target, interleaved
from benchmarks.manifests import GOVERNED
from benchmarks.usage import cpu_seconds, installed_python, is_idle, run_for_cpu
from tests.api.harness import serving
from webhook.gangs.requests import asked_by, over_containers
from webhook.model import kinds
from webhook.model.tree import Json, put

_CLIENTS = 4
_QUEUE = "full"
_GPU = "nvidia.com/gpu"
_PAGE = 20


@dataclass(frozen=True, slots=True)
class Size:
    jobs: int
    nodes: int

    def __str__(self) -> str:
        return f"{self.jobs:,} Jobs in a full queue and {self.nodes} nodes"


def grow(cluster: Cluster, size: Size) -> None:
    """Add nodes and Jobs until the cluster has this size."""
    if not (jobs := cluster.api.count(kinds.JOB, GOVERNED)):
        queue = put(manifests.queue(_QUEUE), ("spec", "capability"), {_GPU: "8"})
        cluster.add(put(queue, ("status", "allocated"), {_GPU: "8"}))
    new_nodes = map(_make_node, range(cluster.api.count(kinds.NODE, ""), size.nodes))
    with ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(cluster.api.create, new_nodes))
        list(clients.map(cluster.submit, map(_make_job, range(jobs, size.jobs))))
    for kind in (kinds.VOLCANO_GROUP, kinds.POD):
        cluster.wait_until(lambda kind=kind: cluster.api.count(kind, GOVERNED) == size.jobs, f"see all {kind.plural}")


def measure(cluster: Cluster, size: Size, rounds: int, status: Target | None = None, *, quick: bool) -> Iterator[Row]:
    commands = interleaved({"status": partial(_status, cluster, size), "audit": partial(_audit, cluster, size)}, rounds)
    yield Row(f"`status` CPU, {size}", Figure(commands["status"], "s"), status, to_scale=not quick)
    yield Row(f"`audit` CPU, {size}", Figure(commands["audit"], "s"))
    for name, samples in _time_api(cluster, rounds).items():
        yield Row(f"API CPU, {name}, {size}", Figure(samples, "ms"))


def _status(cluster: Cluster, size: Size) -> float:
    seconds, answer = _run(cluster, "status")
    if not _all_wait(answer, size.jobs):
        raise InvalidMeasurement("status did not find every Job waiting for its queue")
    return seconds


def _audit(cluster: Cluster, size: Size) -> float:
    seconds, answer = _run(cluster, "audit")
    if answer["audited"] != size.jobs:
        raise InvalidMeasurement(f"audit looked at {answer['audited']} of {size.jobs} Jobs")
    return seconds


def _run(cluster: Cluster, command: str) -> tuple[float, Json]:
    options = [f"--kubeconfig={cluster.plane.kubeconfig}", f"--namespace={GOVERNED}", "--output=json"]
    seconds, output = run_for_cpu([*installed_python(cluster.plane.state), "-m", "webhook", command, *options])
    return seconds, json.loads(output)


def _time_api(cluster: Cluster, rounds: int) -> dict[str, list[float]]:
    plane = cluster.plane
    with serving(plane.state, f"--kubeconfig={plane.kubeconfig}") as api, api.rest(plane.token) as client:

        def call(send: Callable[[], httpx.Response], is_right: Callable[[Json], bool]) -> float:
            before = cpu_seconds(api.process.pid)
            response = send()
            # The server goes on working after a large answer.
            api.process.wait_until(lambda: is_idle(api.process.pid, seconds=0.05, share=0.02), "fall idle")
            spent = cpu_seconds(api.process.pid) - before
            if not (response.is_success and is_right(response.json())):
                raise InvalidMeasurement(f"{response.url.path} got {response.status_code}: {response.text[:600]}")
            return 1000 * spent

        calls = {
            f"a page of {_PAGE} PodGroups": (
                partial(client.get, f"/v1/podgroups/{GOVERNED}?limit={_PAGE}"),
                lambda answer: len(answer["items"]) == _PAGE,
            ),
            "one Job's status": (
                partial(client.get, f"/v1/status/{GOVERNED}/job/job-0"),
                lambda answer: _all_wait(answer, 1),
            ),
            "checking one JobSet": (
                partial(client.post, f"/v1/check/{GOVERNED}", json=manifests.jobset("decoder", GOVERNED, 2)),
                lambda answer: [result["allowed"] for result in answer["results"]] == [True],
            ),
        }
        return interleaved({name: partial(call, *parts) for name, parts in calls.items()}, rounds)


def _all_wait(answer: Json, count: int) -> bool:
    return [workload["cause"] for workload in answer["workloads"]] == ["QueueFull"] * count


def _make_job(index: int) -> Json:
    return manifests.job(f"job-{index}", GOVERNED, 1, _QUEUE)


def _make_node(index: int) -> Json:
    """The benchmark's Jobs fit on it, so `status` has to test each of them against the nodes."""
    spec = manifests.pod("sample", GOVERNED)["spec"]
    room = dict.fromkeys(over_containers(spec, asked_by), "4Ti") | {_GPU: "8", "cpu": "224", "pods": "110"}
    node = manifests.manifest(kinds.NODE, f"node-{index}", labels=spec.get("nodeSelector"))
    return node | {"status": {"capacity": room, "allocatable": room}}
