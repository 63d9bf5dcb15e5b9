"""Each generated job that starts without Gangkeeper starts with it.

Without it, Kubernetes' own scheduler places the job. With it, Volcano does, configured as its own chart has it.
"""

import time
from collections import Counter

from tests.e2e import generated_jobs as generated
from tests.e2e.manifests import GPU, manifest
from tests.e2e.projects import DEFAULT_SCHEDULER, JOBSET, KUEUE, STOCK_VOLCANO
from tests.e2e.scene import role_of, workload_of
from webhook.model import kinds

PROJECTS = (STOCK_VOLCANO, JOBSET, KUEUE, DEFAULT_SCHEDULER)

JOBS, POOLS = 100, 25


def test_a_job_that_starts_without_gangkeeper_starts_with_it(scene, record_property):
    off, on = scene.namespace(mode="disabled"), scene.namespace()
    prepare_cluster(scene, [off, on])
    expected, stranded = [], []

    for first in range(0, JOBS, POOLS):
        without = start(scene, batch(first, off), patience=15)
        scene.clear_workloads()
        jobs = [job for job in batch(first, on) if job.name in without]
        started = start(scene, jobs, patience=60)
        expected += jobs
        stranded += [why(scene, job) for job in jobs if job.name not in started]
        scene.clear_workloads()

    record_property("generated jobs", JOBS)
    record_property("generated jobs that start without Gangkeeper", len(expected))
    record_property("of those, jobs that start with it", len(expected) - len(stranded))
    assert len(expected) > JOBS / 2, "too few jobs start for the comparison to mean much"
    assert not stranded, "\n".join(stranded)


def batch(first_seed, namespace):
    return [generated.generated_job(first_seed + pool, namespace, str(pool)) for pool in range(POOLS)]


def prepare_cluster(scene, namespaces):
    for pool in range(POOLS):
        for labels in generated.NODES:
            scene.nodes(1, labels=labels | {generated.POOL: str(pool), "kubernetes.io/os": "linux"})
    for name, value in generated.PRIORITIES.items():
        scene.provide(manifest(kinds.PRIORITY_CLASS, name, value=value))
    plenty = {GPU: 10_000, "cpu": 100_000}
    plain = scene.cluster_queue(plenty)
    with_topology = scene.cluster_queue(plenty, topology=generated.ZONE, nodes={"kubernetes.io/os": "linux"})
    for namespace in namespaces:
        scene.local_queue(namespace, plain, generated.PLAIN_QUEUE)
        scene.local_queue(namespace, with_topology, generated.TOPOLOGY_QUEUE)


def start(scene, jobs, patience):
    """The names of the jobs that start. It gives up on the rest when no pod has started for `patience` seconds."""
    for job in jobs:
        for obj in job.objects:
            namespace = scene.cluster.create(obj)["metadata"]["namespace"]
    started, seen, deadline = set(), set(), time.monotonic() + patience
    while len(started) < len(jobs) and time.monotonic() < deadline:
        time.sleep(1)
        pods = scene.cluster.list(kinds.POD, namespace, fields="status.phase=Running")
        if new := {pod["metadata"]["uid"] for pod in pods} - seen:
            seen, deadline = seen | new, time.monotonic() + patience
        for job in jobs:  # The pods of a training job wait for each other, so none finishes before all have started.
            preparing = [pod for pod in pods if (workload_of(pod), role_of(pod)) == (job.name, generated.PREPARE)]
            if len(preparing) == job.preparing:
                scene.kubelet.succeed(*preparing)
        running = Counter(workload_of(pod) for pod in pods if role_of(pod) != generated.PREPARE)
        roles = {(workload_of(pod), name) for pod in pods for name in (role_of(pod), "")}
        started |= {job.name for job in jobs if running[job.name] >= job.pods and (job.name, job.needs) in roles}
    return started


def why(scene, job):
    pods = scene.cluster.list(kinds.POD, job.objects[0]["metadata"]["namespace"])
    lines = [
        f"  {pod['metadata']['name']} {pod['spec'].get('nodeName')} {pod['status'].get('conditions')}"
        for pod in pods
        if workload_of(pod) == job.name
    ]
    return "\n".join([f"{job.name} {sorted(job.traits)}", *lines])
