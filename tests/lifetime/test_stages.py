"""Staged jobs that hold each other's room in a KAI queue. By default each stage is one pod of 8 GPUs."""

import pytest
from msgspec.structs import replace

from tests.core import SETTINGS, cache_of
from tests.kai import kai_group, kai_namespace, kai_queue
from tests.lifetime.scene import START, look_at, make_pods, stamp, submit, with_lifetime
from tests.manifests import GPU, jobset, priority_class, role, template
from tests.operator_manifests import mpi_job
from webhook.lifetime.deadlock import describe_contender, describe_deadlock, find_queue_deadlock
from webhook.lifetime.stages import find_waiting_stage, is_stalled, read_queue_quota
from webhook.lifetime.steps import Action, Situation, next_step
from webhook.model import keys
from webhook.model.tree import put
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.kai.options import PREEMPTIBILITY

STATE = kai_namespace(), kai_queue(), priority_class("build", 100)
CACHE = cache_of(*STATE)
AFTER = {"worker": "Ready"}
OPTED_IN = {keys.RECOVERY_TIMEOUT: "10m"}


def staged(*roles, ends_with=("launcher",), **fields):
    roles = roles or (role("worker", 1), role("launcher", 1, after=AFTER))
    return jobset(*roles, successPolicy={"operator": "All", "targetReplicatedJobs": list(ends_with)}, **fields)


def look(obj, age=0, **conditions):
    """Return the state of a job whose stages have all been reached, and have their PodGroups."""
    head = submit(put(obj, ("metadata", "name"), f"job-{age}"), *STATE)
    head = with_lifetime(put(head, ("metadata", "creationTimestamp"), stamp(age)), broken_since=10)
    conditions = {"worker": ["running"], "launcher": ["unschedulable"]} | conditions
    head["status"] = {"replicatedJobsStatus": [{"name": name, "ready": 1} for name in conditions]}
    pods = [pod for name, listed in conditions.items() for pod in make_pods(head, *listed, role=name)]
    wanted = look_at(head, pods, CACHE).groups
    groups = [kai_group(ref.name, **group.manifest["spec"]) for ref, group in wanted.items()]
    return look_at(head, pods, cache_of(*STATE, *groups))


def find_names(states, *queues):
    contenders = [describe_contender(state.tree.kind, state.tree.head, state) for state in reversed(states)]
    quota = read_queue_quota(states[0], cache_of(*queues), CACHE, SETTINGS)
    return [contender.name.partition("/")[2] for contender in find_queue_deadlock(contenders, quota)]


def limited(gpus, allocated=None, **fields):
    status = {"status": {"allocated": {GPU: str(allocated)}}} if allocated else {}
    return kai_queue(gpu={"limit": gpus}, **fields) | status


QUEUES = {
    "the first stages fill the limit": ([limited(16)], True),
    "the status agrees": ([limited(16, 16)], True),
    "the status is late": ([limited(16, 8)], True),
    "what is left is too little": ([limited(23)], True),
    "they fill a parent's limit": ([kai_queue(parent="all"), limited(16, name="all")], True),
    "one second stage fits": ([limited(24)], False),
    "there is no limit": ([kai_queue()], False),
    "the oldest would never fit": ([limited(15)], False),
    "there is room once a running job ends": ([limited(24, 24)], False),
    "a running job is in the way too": ([limited(20, 24)], False),
    "a quota does not bind jobs that can be preempted": ([kai_queue(gpu={"quota": 16})], False),
    "the queue cannot be read": ([], False),
    "its parent cannot be read": ([limited(16, parent="all")], False),
}


@pytest.mark.parametrize(("queues", "is_deadlock"), QUEUES.values(), ids=QUEUES)
def test_two_jobs_are_in_a_deadlock_only_if_they_alone_keep_the_oldest_from_fitting(queues, is_deadlock):
    assert find_names([look(staged(), age) for age in range(2)], *queues) == ["job-0", "job-1"] * is_deadlock


def test_one_job_is_in_no_deadlock():
    assert find_names([look(staged())], limited(8)) == []


def test_no_job_gives_way_while_the_next_stage_of_one_fits():
    small = staged(role("worker", 1), role("launcher", 1, template(gpus=1), after=AFTER))
    assert find_names([look(staged()), look(staged(), 1), look(small, 2)], limited(25)) == []


def of_class(**fields):
    pod = template(priorityClassName="build")
    return staged(role("worker", 1, pod), role("launcher", 1, pod, after=AFTER), **fields)


@pytest.mark.parametrize(
    ("younger", "is_deadlock"),
    [
        (of_class(), True),
        (staged(labels={PREEMPTIBILITY: "non-preemptible"}), True),
        (of_class(labels={PREEMPTIBILITY: "preemptible"}), False),
        (staged(), False),
    ],
)
def test_the_quota_binds_only_jobs_that_cannot_be_preempted(younger, is_deadlock):
    names = find_names([look(of_class()), look(younger, 1)], kai_queue(gpu={"quota": 16}))
    assert names == ["job-0", "job-1"] * is_deadlock


ELASTIC = role("launcher", 2, after=AFTER, annotations={keys.MIN_MEMBER: "1"})
TASKS = role("launcher", 2, after=AFTER, completions=9)
TOLERANT = {"rules": [{"action": "RestartJob"}]}
BESIDE = role("worker", 1), role("other", 1), role("launcher", 1, after=AFTER)
CHAIN = role("other", 1), role("worker", 1, after={"other": "Ready"}), role("launcher", 1, after=AFTER)
TWO = {"launcher": ["unschedulable"] * 2}
JOBS = {
    "a JobSet that ends with its launcher": (staged(), {}, True),
    "an MPIJob": (mpi_job(1, launcherCreationPolicy="WaitForWorkersReady"), {}, True),
    "a JobSet with its own timeout": (staged(ends_with=(), labels=OPTED_IN), {}, True),
    "a third stage": (staged(*CHAIN), {"other": ["running"]}, True),
    "nothing shows that the first stage waits": (staged(ends_with=()), {}, False),
    "the label never shows nothing": (staged(ends_with=(), labels={keys.RECOVERY_TIMEOUT: "never"}), {}, False),
    "the first stage can end the job": (staged(ends_with=("worker", "launcher")), {}, False),
    "it is fault tolerant": (staged(failurePolicy=TOLERANT), {}, False),
    "a role runs that nothing waits for": (staged(*BESIDE, labels=OPTED_IN), {"other": ["running"]}, False),
    "the later stage is elastic": (staged(role("worker", 1), ELASTIC, labels=OPTED_IN), TWO, False),
    "the later stage is independent tasks": (staged(role("worker", 1), TASKS, labels=OPTED_IN), TWO, False),
    "the scheduler has not answered": (staged(), {"launcher": ["new"]}, False),
    "the later stage pulls its image": (staged(), {"launcher": ["ContainerCreating"]}, False),
    "the later stage runs": (staged(), {"launcher": ["running"]}, False),
    "the first stage has finished": (staged(), {"worker": ["succeeded"]}, False),
}


@pytest.mark.parametrize(("obj", "conditions", "gives_way"), JOBS.values(), ids=JOBS)
def test_a_job_gives_way_only_if_its_first_stage_is_known_to_wait(obj, conditions, gives_way):
    state = look(obj, 1, **conditions)
    assert is_stalled(state) is gives_way
    step = next_step(Situation(state, describe_deadlock(state, "jobset/job-0")), CACHE, SETTINGS, START + 1810)
    assert step.action is (Action.SUSPEND if gives_way else None)


@pytest.mark.parametrize(
    ("age", "seconds", "labels"), [(0, 1810, {}), (1, 1809, {}), (1, 1810, {keys.RECOVERY_TIMEOUT: "never"})]
)
def test_the_oldest_is_not_requeued_and_nor_is_a_job_that_is_exempt_or_not_due(age, seconds, labels):
    state = look(staged(labels=labels), age)
    step = next_step(Situation(state, describe_deadlock(state, "jobset/job-0")), CACHE, SETTINGS, START + seconds)
    assert (step.action, step.lifetime.rival) == (None, "jobset/job-0")


def test_a_stage_under_volcano_is_no_contender():
    assert find_waiting_stage(state := look(staged()))
    assert not find_waiting_stage(replace(state, scheduler=SCHEDULERS["volcano"]))
