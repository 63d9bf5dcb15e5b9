"""Both sides of "this can never fit", with the real scheduler as the judge.

Dry runs find the largest size of each generated workload that Gangkeeper admits. That one must start. One unit more,
submitted where Gangkeeper is off, must not.
"""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.cluster import Refused, unique
from tests.e2e.generated_queues import FLAVORS, kueue_queues, volcano_queues
from tests.e2e.generated_workloads import DEFAULT_REQUESTS, OVERHEAD, OVERHEAD_CLASS, PREPARE, WorkloadTree, family
from tests.e2e.manifests import GPU, KUEUE_QUEUE, job, manifest, pod_spec, resource_group
from tests.e2e.projects import JOBSET, KUEUE, TRAINER, VOLCANO
from tests.e2e.scene import is_bound, is_turned_down, role_of, soon, workload_of
from webhook.model import keys, kinds
from webhook.model.tree import condition

PROJECTS = (VOLCANO, JOBSET, TRAINER, KUEUE)
BATCHES = [range(first, first + 25) for first in range(0, 100, 25)]
_NODE = {GPU: 100_000, "cpu": 100_000, "memory": "100Ti"}  # Only the queues are ever the limit.
_LARGEST = 1024  # Of small requests: more than any generated queue can hold.
_SENTINEL = "sentinel"

batches = pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")


@dataclass(frozen=True)
class Case:
    family: WorkloadTree
    governed: str  # Two namespaces that are alike but for that.
    ungoverned: str


@batches
def test_volcano_starts_the_largest_job_that_we_admit_and_not_the_next(scene, seeds, record_property):
    cases = _cases(scene, "volcano", seeds)
    queues = [scene.provide(queue) for case in cases for queue in volcano_queues(case.family)]
    soon(lambda: all(each.get("status", {}).get("state") == "Open" for each in scene.cluster.list(kinds.QUEUE)))

    def admitted(case, size):
        return case.family.member(case.governed, size, {keys.QUEUE: case.family.name})

    def by_hand(case, size):
        queue = {keys.QUEUE_NAME: case.family.name}
        return case.family.member(case.ungoverned, size, pod_annotations=queue, schedulerName="volcano")

    sizes = {case: _largest(scene, case, admitted) for case in cases}
    stuck = _not_started(scene, _submit(scene, [admitted(case, size) for case, size in sizes.items()]))
    scene.clear_workloads()
    too_big = _submit(scene, [by_hand(case, size + 1) for case, size in sizes.items()])
    started = too_big.keys() - _not_started(scene, too_big).keys()
    _judge("Volcano", cases, stuck, started, record_property)

    # The control: nothing but the queues was holding them back.
    for queue in queues:
        soon(lambda queue=queue: scene.cluster.patch(queue, {"spec": {"capability": None}}))
    soon(lambda: not _not_started(scene, too_big))


@batches
def test_kueue_starts_the_largest_job_that_we_admit_and_not_the_next(scene, seeds, record_property):
    cases = _cases(scene, "kueue", seeds)
    for flavor in FLAVORS:
        scene.provide(manifest(kinds.FLAVOR, flavor))
    room = {"namespaceSelector": {}, "resourceGroups": [resource_group({FLAVORS[0]: {"cpu": 100}})]}
    scene.provide(manifest(kinds.CLUSTER_QUEUE, _SENTINEL, spec=room))
    scene.local_queue("default", _SENTINEL)
    for case in cases:
        for each in kueue_queues(case.family):
            scene.provide(each)
        for namespace in (case.governed, case.ungoverned):
            scene.local_queue(namespace, case.family.name)

    def admitted(case, size):
        return case.family.member(case.governed, size, {KUEUE_QUEUE: case.family.name})

    def by_hand(case, size):
        return case.family.member(case.ungoverned, size, {KUEUE_QUEUE: case.family.name}, schedulerName="volcano")

    sizes = {case: _largest(scene, case, admitted) for case in cases}
    largest = _submit(scene, [admitted(case, size) for case, size in sizes.items()])
    stuck = _above_quota(scene, largest)
    stuck |= _not_started(scene, {name: each for name, each in largest.items() if name not in stuck})
    scene.clear_workloads()
    too_big = _submit(scene, [by_hand(case, size + 1) for case, size in sizes.items()])
    _judge("Kueue", cases, stuck, too_big.keys() - _above_quota(scene, too_big).keys(), record_property)


def _judge(judge, cases, stuck, started, record_property):
    record_property(f"{judge}: cases", len(cases))
    record_property(f"{judge}: the largest admitted started", len(cases) - len(stuck))
    record_property(f"{judge}: the smallest refused did not", len(cases) - len(started))
    assert not started, f"refused, yet they start: {sorted(started)}"
    assert not stuck, "admitted, yet they never start:\n" + "\n".join(f"{name}: {why}" for name, why in stuck.items())


def _cases(scene, prefix, seeds):
    scene.nodes(3, _NODE)
    scene.provide(manifest(kinds.RUNTIME_CLASS, OVERHEAD_CLASS, handler="example", overhead={"podFixed": OVERHEAD}))
    namespaces = {limited: (scene.namespace(), scene.namespace(mode="disabled")) for limited in (False, True)}
    limits = [{"type": "Container", "defaultRequest": DEFAULT_REQUESTS}]
    for namespace in namespaces[True]:
        scene.provide(manifest(kinds.LIMIT_RANGE, "defaults", namespace, spec={"limits": limits}))
    families = [family(f"{prefix}/{seed}", f"{prefix}-{seed}") for seed in seeds]
    return [Case(each, *namespaces[each.limit_range]) for each in families]


def _largest(scene, case, member):
    *runtime, smallest = member(case, 1).objects
    for each in runtime:
        scene.cluster.apply(each)
    soon(lambda: scene.cluster.dry_run(smallest))

    def refused(size):
        try:
            scene.cluster.dry_run(member(case, size).objects[-1])
        except Refused as refusal:
            if "gangkeeper.io" not in refusal.message or "Ask for less" not in refusal.message:
                raise
            return True
        return False

    sizes = range(1, _LARGEST * case.family.measure.scale)
    return sizes[bisect_left(sizes, True, key=refused)] - 1


def _submit(scene, members):
    for *runtime, workload in (each.objects for each in members):
        for each in runtime:
            scene.cluster.apply(each)
        soon(lambda workload=workload: scene.cluster.create(workload))
    return {each.objects[-1]["metadata"]["name"]: each for each in members}


def _not_started(scene, members):
    """Volcano's reason for each that is not running whole, once two more of its rounds have changed nothing."""

    def verdicts():
        pods = scene.cluster.list(kinds.POD, fields="status.phase!=Succeeded")
        running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        scene.kubelet.succeed(*(pod for pod in running if role_of(pod) == PREPARE))
        counts = Counter(workload_of(pod) for pod in running if role_of(pod) != PREPARE)
        reasons = {workload_of(pod): condition(pod, "PodScheduled")["message"] for pod in pods if is_turned_down(pod)}
        short = [name for name, member in members.items() if counts[name] < member.pods]
        assert set(short) <= reasons.keys(), f"no verdict on {set(short) - reasons.keys()}"
        bound = {pod["metadata"]["uid"] for pod in pods if is_bound(pod) and workload_of(pod) in members}
        return {name: reasons[name] for name in short}, bound

    def settled():
        before, bound = verdicts()
        for _ in range(2 if before else 0):
            scene.another_round("volcano")
        after, still_bound = verdicts()
        return (before.keys(), bound) == (after.keys(), still_bound) and [after]

    return soon(settled, timeout=180, interval=1)[0]


def _above_quota(scene, members):
    """Kueue's reason for each that is above all that its queue could ever have, once it has tried every flavor."""

    def verdicts():
        reserved = {name: condition(each, "QuotaReserved") for name, each in scene.kueue_workloads().items()}
        waiting = {name: reserved.get(name, {}) for name in members if reserved.get(name, {}).get("status") != "True"}
        reasons = {name: verdict.get("message", "") for name, verdict in waiting.items()}
        assert all("> maximum capacity" in reason for reason in reasons.values()), reasons
        return [reasons]

    soon(verdicts, timeout=180, interval=1)
    for _ in range(len(FLAVORS) ** 2):  # Each of Kueue's rounds may try other flavors for the two roles.
        sentinel = job("default", unique(_SENTINEL), 1, pod_spec({"cpu": 1}), labels={KUEUE_QUEUE: _SENTINEL})
        scene.cluster.create(sentinel)
        soon(lambda sentinel=sentinel: not scene.cluster.get(sentinel)["spec"]["suspend"])
        scene.cluster.delete(sentinel)
    return soon(verdicts)[0]
