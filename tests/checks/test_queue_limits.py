"""Which queue's limits apply to a workload, and which other queue a refusal suggests."""

import pytest

from tests.checks.limits import FLAVOR, with_limits
from tests.core import admitted, check, codes, stored
from tests.kai import kai_namespace, kai_queue
from tests.manifests import (
    GPU,
    bare_pod,
    cluster_queue,
    job,
    jobset,
    local_queue,
    namespace,
    owned_by,
    pod_group,
    queue,
    role,
    template,
)
from tests.operator_manifests import pod_of, pytorch_job
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys
from webhook.policy.time_limit import KUEUE_TIME_LIMIT

REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "uid": "uid-of-web"}}


def test_a_refusal_suggests_only_an_allowed_queue_that_would_take_the_job():
    queues = [
        with_limits(queue(), resources=f"{GPU}=8"),
        queue("closed", "Closed"),
        queue("forbidden"),
        queue("large"),
        with_limits(queue("short"), most="1h"),
        queue("small", capability={GPU: 8}),
    ]
    allowed = namespace(annotations={keys.ALLOWED_QUEUES: "default,closed,large,short,small"})
    (refusal,) = check(job(labels={keys.TIME_LIMIT: "2h"}), allowed, *queues).errors
    assert refusal.fix == 'Ask for less, or use queue "large".'
    both = check(job(), with_limits(allowed, resources=f"{GPU}=8"), *queues).errors
    assert [refusal.fix for refusal in both] == ["Ask for less."] * 2


def test_a_refusal_under_kueue_suggests_a_local_queue():
    state = FLAVOR, local_queue(), with_limits(cluster_queue(), most="1h"), local_queue("long", "b"), cluster_queue("b")
    (refusal,) = check(job(labels={QUEUE_LABEL: "team", KUEUE_TIME_LIMIT: "7200"}), *state).errors
    assert refusal.fix.endswith('or use LocalQueue "long".')


def test_a_podgroup_of_ones_own_is_no_way_into_a_limited_queue():
    debug = with_limits(queue("debug"), most="1h")
    assert codes(check(pod_group(queue="debug", minMember=1), debug).errors) == ["OwnSchedulingNotAllowed"]
    joining = job(pod=template(annotations={"scheduling.k8s.io/group-name": "own"}))
    assert admitted(joining, debug, pod_group(queue="debug", minMember=2)).time_limit == 3600


@pytest.mark.parametrize(
    ("pod", "annotations", "errors"),
    [
        (template(), None, []),
        (template(schedulerName="volcano"), None, ["AboveSizeLimit"]),
        (template(), {keys.ALLOWED_QUEUES: "default"}, ["AboveSizeLimit"]),
    ],
)
def test_a_queues_limit_applies_to_a_deployments_pod_only_if_it_goes_there(pod, annotations, errors):
    state = with_limits(queue(), resources=f"{GPU}=4"), namespace(annotations=annotations)
    assert codes(check(owned_by(bare_pod(pod), REPLICA_SET), *state).errors) == errors


@pytest.mark.parametrize(
    ("labels", "home", "errors"),
    [
        ({"project": "small"}, kai_namespace(), ["AboveSizeLimit"]),
        ({"project": "small", keys.QUEUE: "default-queue"}, kai_namespace(), ["AboveSizeLimit"]),
        ({"project": "small"}, namespace(), ["AboveSizeLimit"]),
        ({"project": "small", "kai.scheduler/queue": "default-queue"}, kai_namespace(), []),
        ({"project": "small", "kai.scheduler/node-pool": "a100"}, kai_namespace(), []),
        ({"project": "small"}, kai_namespace(annotations={keys.ALLOWED_QUEUES: "default-queue"}), []),
    ],
)
def test_a_deployments_pod_gets_the_limits_of_the_queue_that_kai_takes_from_its_project(labels, home, errors):
    pod = owned_by(bare_pod(template(schedulerName="kai-scheduler"), labels=labels), REPLICA_SET)
    state = with_limits(kai_queue("small"), resources=f"{GPU}=4"), kai_queue("default-queue"), home
    assert codes(check(pod, *state).errors) == errors


@pytest.mark.parametrize(
    ("scheduler", "home", "labels", "annotations", "runs_in"),
    [
        ("volcano", "volcano", {keys.QUEUE: "named"}, {}, "teams"),
        ("volcano", "volcano", {}, {keys.QUEUE_NAME: "named"}, "named"),
        ("volcano", "volcano", {}, {keys.QUEUE_NAME: "default"}, "teams"),
        ("volcano", "none", {keys.QUEUE: "named"}, {}, "default"),
        ("volcano", "kai", {"kai.scheduler/queue": "named"}, {}, "default"),
        ("kai-scheduler", "kai", {}, {}, "teams"),
        ("kai-scheduler", "kai", {keys.QUEUE: "named"}, {}, "named"),
        ("kai-scheduler", "kai", {}, {keys.QUEUE_NAME: "named"}, "named"),
        ("kai-scheduler", "kai", {"kai.scheduler/queue": "named"}, {}, "named"),
        ("kai-scheduler", "volcano", {keys.QUEUE: "named"}, {}, "default-queue"),
    ],
)
def test_a_pod_that_is_left_to_its_scheduler_gets_the_limits_of_the_queue_that_it_runs_in(
    scheduler, home, labels, annotations, runs_in
):
    pod = owned_by(bare_pod(template(schedulerName=scheduler), labels=labels, annotations=annotations), REPLICA_SET)
    home = namespace({keys.SCHEDULER: home, keys.QUEUE: "teams"})
    assert limiting_queues(pod, queue if scheduler == "volcano" else kai_queue, home) == [runs_in]


def limiting_queues(obj, make_queue, home):
    names = {"named", "teams", "default", "default-queue"}

    def is_refused(limited):
        queues = with_limits(make_queue(limited), resources=f"{GPU}=4"), *map(make_queue, names - {limited})
        return "AboveSizeLimit" in codes(check(obj, *queues, home).errors)

    return sorted(filter(is_refused, names))


FOR_KAI = template(schedulerName="kai-scheduler")
MIXED = role("a", pod=FOR_KAI), role("b", pod=template(schedulerName="other"))
IN_A_PROJECT = template(schedulerName="kai-scheduler", labels={"project": "named"})


@pytest.mark.parametrize(
    ("obj", "home", "runs_in"),
    [
        (jobset(*MIXED, labels={keys.QUEUE: "named"}), "kai", "named"),
        (jobset(*MIXED, labels={keys.QUEUE: "named"}), "none", "default-queue"),
        (jobset(*MIXED), "kai", "teams"),
        (pytorch_job(1, FOR_KAI, runPolicy={"schedulingPolicy": {"queue": "named"}}), "none", "default-queue"),
        (job(pod=IN_A_PROJECT, labels={"app": "train"}), "none", "named"),
        (job(pod=IN_A_PROJECT, labels={"project": ""}), "none", "default-queue"),
    ],
)
def test_a_workload_that_is_left_to_kai_gets_the_limits_of_the_queue_that_it_runs_in(obj, home, runs_in):
    assert limiting_queues(obj, kai_queue, namespace({keys.SCHEDULER: home, keys.QUEUE: "teams"})) == [runs_in]


def test_a_job_that_is_left_to_volcano_gets_the_limits_of_the_queue_that_volcano_reads_from_the_namespace():
    home = namespace({keys.SCHEDULER: "none"}, {keys.QUEUE_NAME: "teams"})
    assert limiting_queues(job(pod=template(schedulerName="volcano")), queue, home) == ["teams"]


@pytest.mark.parametrize(
    ("scheduler", "project", "limited", "errors"),
    [
        (None, "big", "default-queue", ["AboveSizeLimit"]),
        (None, "small", "small", []),
        ("kai-scheduler", "big", "default-queue", ["AboveSizeLimit"]),
        ("kai-scheduler", "small", "small", ["AboveSizeLimit"]),
    ],
)
def test_a_project_counts_only_for_a_role_that_kai_schedules(scheduler, project, limited, errors):
    labelled = template(labels={"project": project}, schedulerName=scheduler)
    workload = jobset(role("a", pod=template(schedulerName="kai-scheduler")), role("b", pod=labelled))
    assert codes(check(workload, with_limits(kai_queue(limited), resources=f"{GPU}=4")).errors) == errors


def test_an_operators_pod_is_not_held_to_the_limit_of_a_queue_that_it_is_not_in():
    state = with_limits(queue(), resources=f"{GPU}=4"), queue("large")
    owner = stored(pytorch_job(1, labels={keys.QUEUE: "large"}), *state)
    assert check(pod_of(owner, "worker"), *state).errors == []


@pytest.mark.parametrize("scheduler", ["none", "coscheduling", "volcano"])
def test_naming_the_scheduler_oneself_is_no_way_round_its_queues_limit(scheduler):
    own = template(schedulerName="volcano", annotations={keys.QUEUE_NAME: "debug"})
    obj = jobset(role("a", 4, own), role("b", 1, template(schedulerName="other")))
    state = with_limits(queue("debug"), resources=f"{GPU}=8"), namespace({keys.SCHEDULER: scheduler})
    assert codes(check(obj, *state).errors) == ["AboveSizeLimit"]
