"""Both sides of "this can never fit" on 100 seeded queue trees, with KAI as the judge.

Each seed has two equal trees. One gets the largest job that Gangkeeper admits, and the other a job that is one unit
larger. KAI's pod-grouper would not gang that second job. So it is admitted while its tree has no bounds and KAI is
stopped, and the bounds are then put back.
"""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count, islice
from random import Random

import pytest

from tests.core import check, codes
from tests.e2e.generated_workloads import DEFAULT_REQUESTS, OVERHEAD, OVERHEAD_CLASS, PREPARE, WorkloadTree, family
from tests.e2e.kai import KAI, NAME, start_kai_scheduler
from tests.e2e.manifests import GPU, manifest
from tests.e2e.projects import JOBSET, TRAINER
from tests.e2e.scene import is_turned_down, role_of, soon, workload_of
from tests.kai import UNBOUNDED, kai_queue
from tests.manifests import limit_range, namespace, priority_class
from webhook.model import keys, kinds
from webhook.model.tree import condition

PROJECTS = (KAI, JOBSET, TRAINER)
CASES = 100
BATCH = 20  # One round of KAI takes longer with each job that waits and with each queue, and with all cases minutes.
_NODE = {GPU: 100_000, "cpu": 100_000, "memory": "100Ti", "pods": 1000}  # Only the queues are ever the limit.
_LARGEST = 1024  # Of small requests: more than any generated queue can hold.
_RUNTIME_CLASS = manifest(kinds.RUNTIME_CLASS, OVERHEAD_CLASS, handler="example", overhead={"podFixed": OVERHEAD})
_NO_BOUNDS = {"spec": {"resources": dict.fromkeys(("gpu", "cpu", "memory"), UNBOUNDED)}}


@dataclass(frozen=True)
class Case:
    family: WorkloadTree
    namespace: str
    size: int = 1

    @property
    def is_preemptible(self):
        return Random(f"{self.family.seed}/class").random() < 0.6

    def workload(self):
        priority = "train" if self.is_preemptible else "build"
        labels = {keys.QUEUE: self.family.name}
        return self.family.member(self.namespace, self.size, labels, priorityClassName=priority)

    def queues(self):
        """A line of up to three queues. Any of them may be the tightest, by its limit or by its quota."""
        random, measure, leaf = Random(f"{self.family.seed}/queues"), self.family.measure, self.family.name
        names = [*(f"{leaf}-above-{level}" for level in range(random.randint(0, 2))), leaf]
        certain = random.choice(names), "limit" if self.is_preemptible else random.choice(["limit", "quota"])
        resource = "gpu" if measure.resource == GPU else measure.resource
        for name, parent in zip(names, [None, *names], strict=False):
            chosen = [bound for bound in ("limit", "quota") if random.random() < 0.4 or (name, bound) == certain]
            yield kai_queue(name, parent, **{resource: {bound: measure.draw(random, 170, 400) for bound in chosen}})

    def one_larger(self):
        return replace(self, family=replace(self.family, name=f"{self.family.name}-over"), size=self.size + 1)


@pytest.fixture(scope="module")
def cases():
    """Each at the largest size that Gangkeeper admits."""
    families = (family(f"kai/{seed}", f"kai-{seed}") for seed in count())
    return list(islice(filter(None, (_largest(Case(each, "offline")) for each in families)), CASES))


@pytest.mark.parametrize("first", range(0, CASES, BATCH), ids=lambda first: f"{first}-{first + BATCH - 1}")
def test_kai_starts_the_largest_job_that_we_admit_and_not_the_next(scene, programs, cases, first, record_property):
    scene.nodes(3, _NODE)
    scene.provide(_RUNTIME_CLASS)
    namespaces = {limited: scene.namespace("kai") for limited in (False, True)}
    scene.provide(limit_range(namespaces[True], defaultRequest=DEFAULT_REQUESTS))
    largest = [replace(case, namespace=namespaces[case.family.limit_range]) for case in cases[first : first + BATCH]]
    too_big = [case.one_larger() for case in largest]

    for case in (*largest, *too_big):
        for queue in case.queues():
            scene.provide(queue)
        for runtime in case.workload().objects[:-1]:
            scene.cluster.create(runtime)

    # These go first. For each job that waits, KAI spends long looking for running jobs to evict.
    programs.stop(NAME)
    for case in too_big:
        soon(lambda case=case: "QueueTooSmall" in scene.cluster.refusal_of(case.workload().objects[-1]))
        _lift_bounds(scene, case)
        _submit(scene, case)
        for queue in case.queues():
            scene.cluster.patch(queue, {"spec": queue["spec"]})
    start_kai_scheduler(programs)
    held = _held(scene, too_big)
    record_property("KAI: cases", len(largest))
    record_property("KAI: the smallest refused did not", len(held))
    assert [case.family.name for case in too_big if case not in held] == []

    # The control: nothing but the queues was holding them back.
    for case in too_big:
        _lift_bounds(scene, case)
    soon(lambda: not _not_running(scene, too_big), timeout=300, interval=2)

    for case in largest:
        _submit(scene, case)
    stuck = _held(scene, largest)
    record_property("KAI: the largest admitted started", len(largest) - len(stuck))
    assert stuck == {}


def _largest(case):
    """Search offline, where it is quick. Return None if no size is refused, as with pod-level resources."""
    state = [namespace({keys.SCHEDULER: "kai"}, name=case.namespace), _RUNTIME_CLASS, *case.queues()]
    state += [priority_class("train", 50), priority_class("build", 100)]
    state += [limit_range(case.namespace, defaultRequest=DEFAULT_REQUESTS)] * case.family.limit_range

    def is_refused(size):
        *runtime, workload = replace(case, size=size).workload().objects
        return "QueueTooSmall" in codes(check(workload, *state, *runtime).errors)

    sizes = range(1, _LARGEST * case.family.measure.scale)
    return replace(case, size=bisect_left(sizes, True, key=is_refused)) if is_refused(sizes[-1]) else None


def _lift_bounds(scene, case):
    for queue in case.queues():
        scene.cluster.patch(queue, _NO_BOUNDS)


def _submit(scene, case):
    soon(lambda: scene.cluster.create(case.workload().objects[-1]))  # Trainer refuses it until it sees the runtime.


def _not_running(scene, cases):
    """Return what KAI has said so far about each case that is not running whole."""
    pods = scene.cluster.list(kinds.POD, fields="status.phase!=Succeeded")
    running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
    scene.kubelet.succeed(*(pod for pod in running if role_of(pod) == PREPARE))
    counts = Counter(workload_of(pod) for pod in running if role_of(pod) != PREPARE)
    said = {workload_of(pod): condition(pod, "PodScheduled")["message"] for pod in pods if is_turned_down(pod)}
    return {case: said.get(case.family.name, "") for case in cases if counts[case.family.name] < case.workload().pods}


def _held(scene, cases):
    """Wait until each case runs whole or has been turned down for its queue, and two more rounds change nothing."""

    def settled():
        before = _not_running(scene, cases)
        assert not {case.family.name: said for case, said in before.items() if "quota" not in said}
        for _ in range(2 if before else 0):
            scene.another_round(NAME)
        return _not_running(scene, cases).keys() == before.keys() and [before]

    return soon(settled, timeout=300, interval=2)[0]
