"""Generated jobs meet generated faults, in a model of a controller, a gang scheduler and the kubelets.

The rules see the model as the leader would: through a Job's status and Volcano's phase for its group, and through a
list of pods only when they ask.
"""

import math
import random
from dataclasses import dataclass

import pytest

from tests.core import SETTINGS
from tests.lifetime.scene import CACHE, START, apply_step, events_of, look_at, make_pod, make_pods, stamp, submit
from tests.manifests import GPU, container, job, resource_quota, template
from webhook import workloads
from webhook.lifetime.broken import find_break
from webhook.lifetime.clock import find_limit
from webhook.lifetime.deadlock import describe_contender, find_deadlock
from webhook.lifetime.exemptions import find_timeout
from webhook.lifetime.looks import Glance, Memory, find_look_time
from webhook.lifetime.steps import Action, Situation, next_step
from webhook.lifetime.stored import read_lifetime
from webhook.model import keys, kinds
from webhook.model.tree import put
from webhook.state.tree import WorkloadTree
from webhook.state.workload import state_of

SEEDS = range(100)
TICK, TIMEOUT, BETWEEN_FAULTS = 10, 1800, 9000
PASSING = ("crash", "slow pull", "autoscaler", "short quota")
SURVIVED = ("scaled up", "tolerant", "independent", "finishing")
LASTING = ("lost node", "dead node", "bad image", "refused")


@dataclass
class Slot:
    """One index of the Job, and the times from which its pod exists, has a node, and runs."""

    created: float
    placed: float
    started: float
    waits_as: str = "ContainerCreating"
    succeeded: float = math.inf
    refused: bool = False
    ghost: float | None = None  # When its earlier pod was deleted on a dead node.

    def describe(self, now):
        moments = {"succeeded": self.succeeded, "running": self.started, self.waits_as: self.placed}
        return next((name for name, at in (moments | {"unschedulable": self.created}).items() if at <= now), None)


class World:
    def __init__(self, seed, last=None, labels=None):
        self.random, self.size = random.Random(seed), random.Random(seed).randint(3, 6)
        nnodes = f"{self.size - 1}:{self.size}" if last == "tolerant" else self.size
        command = ["train"] if last == "independent" else ["torchrun", f"--nnodes={nnodes}"]
        self.head = submit(job(self.size, template(container({GPU: "8"}, command=command)), labels=labels))
        self.faults = [*self.random.sample(PASSING, self.random.randint(0, 2)), last]
        self.now, self.steps, self.looks, self.run_seconds = 0, [], 0, 0
        self.memory = self.shown = self.glance = None
        self.start_pods()

    def start_pods(self):
        placed = self.now + self.random.choice([0, 600, 4000])  # It may wait in its queue for longer than the timeout.
        self.slots = [Slot(self.now, placed, placed + self.random.choice([10, 2500])) for _ in range(self.size)]

    def inject(self, fault):
        now, never, index = self.now, math.inf, self.random.randrange(self.size)
        soon = now + self.random.randrange(TICK, TIMEOUT - 2 * TICK, TICK)
        if fault == "scaled up":
            self.head = put(
                put(self.head, ("spec", "parallelism"), self.size + 1), ("spec", "completions"), self.size + 1
            )
            self.head = put(self.head, ("metadata", "generation"), self.head["metadata"]["generation"] + 1)
            self.slots.append(Slot(now, never, never))
            return
        if fault == "finishing":
            for later, slot in enumerate(self.slots):
                slot.succeeded = now + 2000 * later
            index = self.size - 1
        self.slots[index] = {
            "crash": Slot(now + 2400, now + 2400, now + 2410),  # A controller's back-off, longer than any real one.
            "slow pull": Slot(now, now, now + 4000),
            "autoscaler": Slot(now, soon, soon + 600),
            "short quota": Slot(soon, soon, soon + 10, refused=True),
            "dead node": Slot(self.random.choice([now, never]), never, never, ghost=now - 60),
            "bad image": Slot(now, now, never, "ImagePullBackOff"),
            "refused": Slot(never, never, never, refused=True),
        }.get(fault, Slot(now, never, never))

    def run(self, seconds):
        for self.now in range(self.now + TICK, self.now + seconds + 1, TICK):  # noqa: B020
            conditions = [slot.describe(self.now) for slot in self.slots]
            if not self.memory or self.random.random() < 0.001:
                self.memory = Memory("uid", START + self.now)  # A new leader.
            self.reconcile(conditions)
            self.run_seconds += TICK * any(slot.placed <= self.now < slot.succeeded for slot in self.slots)

    def reconcile(self, conditions):
        now, ready, succeeded = START + self.now, conditions.count("running"), conditions.count("succeeded")
        status = {
            "active": len(conditions) - conditions.count(None) - succeeded,
            "ready": ready,
            "succeeded": succeeded,
        }
        head, phase = (
            self.head | {"status": status},
            "Running" if {*conditions} - {None, "unschedulable"} else "Inqueue",
        )
        if (head, phase) != self.shown:
            workload = workloads.read(kinds.JOB, head, CACHE)
            tree = WorkloadTree(
                kinds.JOB, head, workload, None, suspended=workload.suspended, counting_jobs={"main": [head]}
            )
            states = [state_of(tree, CACHE, SETTINGS, lambda ref: {"status": {"phase": phase}})]
            limit, timeout = find_limit(kinds.JOB, head, CACHE, SETTINGS), find_timeout(head, CACHE, SETTINGS)
            self.shown, self.glance = (
                (head, phase),
                Glance(kinds.JOB, head, states, read_lifetime(head), limit, timeout),
            )
            self.memory.has_changed = True
        self.memory.note_glance(self.glance, now)
        if find_look_time(self.glance, self.memory, now) <= now:
            self.look(head, conditions, now)

    def look(self, head, conditions, now):
        pods = []
        for index, (slot, condition) in enumerate(zip(self.slots, conditions, strict=True)):
            placed = min(slot.placed, self.now)
            pods += [make_pod(head, index, condition, created=slot.created, placed=placed)] if condition else []
            pods += [make_pod(head, index, deleted=slot.ghost)] if slot.ghost else []
        is_refused = any(slot.refused and slot.created > self.now for slot in self.slots)
        events = [{"reason": "FailedCreate", "lastTimestamp": stamp(self.now)}] * is_refused
        state, memory = look_at(head, pods), self.memory
        situation = Situation(state, find_break(state, events_of(*events), now), memory.witness, memory.whole_since)
        step = next_step(situation, CACHE, SETTINGS, now)
        memory.has_changed, self.looks, self.head = False, self.looks + 1, apply_step(self.head, step)
        memory.note_look(state, step, now)
        if step.action:
            self.steps.append((step.action, self.now))
            self.start_pods()
            self.slots = [] if step.action is Action.SUSPEND else self.slots

    def meet_faults(self):
        """Return when the last one struck."""
        for fault in self.faults:
            self.run(BETWEEN_FAULTS)
            if fault and self.slots:
                self.inject(fault)
        return self.now


@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_that_would_have_gone_on_is_requeued(seed):
    world = World(seed, (*PASSING, *SURVIVED)[seed % 8])
    world.meet_faults()
    world.run(BETWEEN_FAULTS)
    assert world.looks
    assert world.steps == [], world.faults


@pytest.mark.parametrize("seed", SEEDS)
def test_no_gang_stays_broken_for_longer_than_its_timeout_and_two_minutes(seed):
    world = World(seed, LASTING[seed % 4])
    broken_at = world.meet_faults()
    world.run(BETWEEN_FAULTS)
    assert [action for action, _ in world.steps] == [Action.SUSPEND, Action.RESUME], world.faults
    assert TIMEOUT <= world.steps[0][1] - broken_at <= TIMEOUT + 120


@pytest.mark.parametrize("seed", SEEDS)
def test_a_job_is_stopped_within_30_seconds_of_its_limit_and_never_before(seed):
    limit = random.Random(seed).randrange(60, 20_000, TICK)
    world = World(seed, LASTING[seed % 4], {keys.TIME_LIMIT: f"{limit}s"})
    world.faults = world.faults[-1:]
    world.meet_faults()
    while not read_lifetime(world.head).stopped_at:
        assert world.run_seconds <= limit + 30
        world.run(TICK)
    assert limit <= world.run_seconds <= limit + 30


@pytest.mark.parametrize("seed", SEEDS)
def test_gangs_give_way_over_a_quota_exactly_if_that_lets_the_oldest_start(seed):
    chance, contenders, sizes = random.Random(seed), [], []
    for age in range(chance.randint(1, 3)):
        size = chance.randint(2, 6)
        head = put(submit(job(size, name=f"job-{age}")), ("metadata", "creationTimestamp"), stamp(age))
        sizes.append((size, made := chance.randint(1, size - 1)))
        contenders.append(describe_contender(kinds.JOB, head, look_at(head, make_pods(head, *["new"] * made))))
    of_running_jobs = chance.randint(0, 6)
    pods = of_running_jobs + sum(made for _, made in sizes)
    full = {f"requests.{GPU}": str(8 * pods)}
    quota = resource_quota(full) | {"status": {"hard": full, "used": full}}
    would_start = len(sizes) > 1 and sizes[0][0] + of_running_jobs <= pods
    assert find_deadlock(reversed(contenders), [quota], CACHE) == (contenders if would_start else [])
