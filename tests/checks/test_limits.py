"""Time and size limits at CREATE, for children and on updates."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checks.test_table import update
from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.kai import kai_namespace, kai_queue
from tests.manifests import (
    GPU,
    bare_pod,
    child_job,
    cluster_queue,
    container,
    group_pod,
    job,
    jobset,
    kueue_config,
    local_queue,
    manifest,
    namespace,
    owned_by,
    pod_group,
    queue,
    role,
    runtime,
    template,
    tpu7x,
    trainer_role,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import lws, pod_of, pytorch_job, ray_cluster, ray_job, ray_service, worker_group
from webhook import workloads
from webhook.admission.decide import decide
from webhook.gangs.peak import measure_peak
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.duration import parse_duration, render_duration
from webhook.model.record import record_of
from webhook.model.tree import dig, put
from webhook.policy.time_limit import KUEUE_LIMIT_PATH, KUEUE_TIME_LIMIT, read_time_limit
from webhook.workloads.integration import DEADLINE
from webhook.workloads.workload import Dependency, Role

TIME_LIMIT = ("metadata", "labels", keys.TIME_LIMIT)
FLAVOR = manifest(kinds.FLAVOR, "gpus", namespace=None, spec={})
KUEUE = (FLAVOR, local_queue(), cluster_queue())
KUEUE_ALONE = (*KUEUE, namespace({keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team"}))
REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "uid": "uid-of-web"}}


def with_limits(obj, *, default=None, most=None, resources=None, ratios=None):
    for path, value in (
        (("labels", keys.DEFAULT_TIME_LIMIT), default),
        (("labels", keys.MAX_TIME_LIMIT), most),
        (("annotations", keys.MAX_RESOURCES), resources),
        (("annotations", keys.MAX_PER_ACCELERATOR), ratios),
    ):
        obj = put(obj, ("metadata", *path), value)
    return obj


def limit_now(obj, *state):
    cache = cache_of(*state)
    return read_time_limit(workloads.read(kinds.kind_of(obj), obj, cache), record_of(obj).policy, cache, SETTINGS)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90m", 5400), ("1D12h", 129600), ("0h5s", 5)]
    + [(text, None) for text in ("90", "0s", "", "1.5h", "-1h", "1w", "h", "٣h", "1h\n", "99999d")],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@given(st.integers(1, 2**31 - 1))
def test_a_rendered_duration_reads_back(seconds):
    assert parse_duration(render_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("own", "in_queue", "in_namespace", "seconds"),
    [
        ("1h", {"default": "2h"}, {"default": "3h"}, 3600),
        (None, {"default": "2h"}, {"default": "1h"}, 7200),
        (None, {"most": "5h"}, {"default": "3h"}, 10800),
        (None, {"default": "9h"}, {"most": "4h"}, 14400),
        (None, {"most": "5h"}, {"most": "4h"}, 14400),
        (None, {"resources": "cpu=100"}, {}, 0),
    ],
)
def test_which_time_limit_applies(own, in_queue, in_namespace, seconds):
    state = with_limits(queue(), **in_queue), with_limits(namespace(), **in_namespace)
    result = admitted(put(job(), TIME_LIMIT, own), *state)
    assert (result.time_limit, result.warnings, dig(result.obj, *DEADLINE)) == (seconds, [], None)


@pytest.mark.parametrize(
    "value", ["gpu=8", f"requests.{GPU}=8", "count/pods=1", "nvidia.com/gpu", "cpu=-1", "cpu=lots", "=4"]
)
def test_an_amount_that_cannot_be_read_stops_nobody_and_leaves_the_others(value):
    limited = with_limits(queue(), resources=f"{value}, pods = 2")
    assert codes(admitted(job(2), limited).warnings) == ["InvalidLimit"]
    assert codes(check(job(3), limited).errors) == ["AboveSizeLimit"]


@pytest.mark.parametrize(
    "obj",
    [
        job(3),
        job(3, labels={keys.GANG: "never"}),
        job(3, template(schedulerName="other")),
        job(3, managedBy="example.com/other"),
        group_pod(3),
        volcano_job(3),
        jobset(role("a", 1, replicas=3)),
        jobset(role("a", 2), role("b", 1, after={"a": "Ready"})),
        ray_cluster(worker_group(replicas=1), enableInTreeAutoscaling=True),
        lws(1, replicas=3),
    ],
)
def test_nothing_is_a_way_round_the_size_limit(obj):
    assert "AboveSizeLimit" in codes(check(obj, with_limits(namespace(), resources=f"{GPU}=16")).errors)


@pytest.mark.parametrize("other", ["nvidia.com/gpumem", "nvidia.com/mlnxnics", "nvidia.com/rdma_shared_device_a"])
def test_a_share_of_a_gpu_or_a_network_card_is_not_more_accelerators(other):
    pod = template(container({GPU: 1, other: 8, "cpu": 13}))
    (refusal,) = check(job(1, pod), with_limits(namespace(), ratios="cpu=12")).errors
    assert refusal.message.endswith("allows 12 for each accelerator. Request at most 12 cpu.")


@given(st.data())
def test_the_peak_is_the_largest_set_of_stages_that_can_overlap(data):
    amounts = data.draw(st.lists(st.integers(0, 9), min_size=1, max_size=7))
    roles, ended = [], []
    for index in range(len(amounts)):
        after = data.draw(st.dictionaries(st.sampled_from(range(index)), st.booleans())) if index else {}
        waits = frozenset(Dependency(str(earlier), ready) for earlier, ready in after.items())
        roles.append(Role(str(index), {}, (), "", after=waits))
        complete = {earlier for earlier, ready in after.items() if not ready}
        ended.append(complete.union(*(ended[earlier] for earlier in after)))
    sets = (one for size in range(len(roles) + 1) for one in combinations(range(len(roles)), size))
    overlapping = (one for one in sets if not any(ended[index] & set(one) for index in one))
    assert measure_peak(roles, amounts) == max(sum(amounts[index] for index in one) for one in overlapping)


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


def test_a_child_keeps_its_owners_size_but_gets_no_more():
    owner, lowered = stored(jobset(role("a", 4))), with_limits(namespace(), resources=f"{GPU}=8", most="1h")
    child = child_job(owner, "a")
    assert admitted(child, owner, lowered).time_limit == 0
    forged = put(put(child, ("spec", "parallelism"), 5), ("spec", "completions"), 5)
    assert codes(check(forged, owner, lowered).errors) == ["AboveSizeLimit"]


@pytest.mark.parametrize(("pods", "errors"), [(2, []), (3, ["AboveSizeLimit"])])
def test_a_trainjobs_jobset_is_held_to_the_size_that_passed(pods, errors):
    owner = stored(trainjob(numNodes=2), runtime(), with_limits(namespace(), resources="pods=2"))
    child = owned_by(jobset(role("node", pods)), owner)
    assert codes(check(child, owner, with_limits(namespace(), resources="pods=1")).errors) == errors


@pytest.mark.parametrize(("pods", "errors"), [(4, []), (3, []), (5, ["AboveSizeLimit"])])
def test_after_a_limit_is_lowered_a_job_may_stay_or_shrink(pods, errors):
    old = stored(job(4, completions=9))
    _, decision = update(old, put(old, ("spec", "parallelism"), pods), with_limits(queue(), resources=f"{GPU}=8"))
    assert codes(decision.errors) == errors


@pytest.mark.parametrize(
    ("label", "errors", "seconds"),
    [
        ("9h", [], 32400),
        (None, [], 32400),
        ("2h", [], 7200),
        ("8h", ["AboveTimeLimit"], 0),
        ("x", ["InvalidTimeLimit"], 0),
    ],
)
def test_a_time_limit_may_be_changed_up_to_the_maximum_as_it_is_then(label, errors, seconds):
    old = stored(job(labels={keys.TIME_LIMIT: "9h"}))
    new, decision = update(old, put(old, TIME_LIMIT, label), with_limits(namespace(), most="2h"))
    assert codes(decision.errors) == errors
    assert errors or limit_now(new) == seconds


def test_moving_to_another_local_queue_is_no_way_round_its_limit():
    state = *KUEUE, local_queue("debug", "debug"), with_limits(cluster_queue("debug"), most="1h")
    old = stored(job(labels={QUEUE_LABEL: "team"}, suspend=True), *state)
    moved = put(old, ("metadata", "labels", QUEUE_LABEL), "debug")
    assert codes(update(old, moved, *state)[1].errors) == ["AboveTimeLimit"]
    new, decision = update(old, put(moved, TIME_LIMIT, "1h"), *state)
    assert (decision.findings, dig(new, *KUEUE_LIMIT_PATH)) == ((), "3600")


@pytest.mark.parametrize(("suspend", "value", "warnings"), [(True, "7200", []), (False, "3600", ["DecidedAtCreation"])])
def test_kueue_gets_a_new_limit_only_while_the_job_is_suspended(suspend, value, warnings):
    old = stored(job(labels={QUEUE_LABEL: "team", keys.TIME_LIMIT: "1h"}, suspend=suspend), *KUEUE)
    new, decision = update(old, put(old, TIME_LIMIT, "2h"), *KUEUE)
    assert (dig(new, *KUEUE_LIMIT_PATH), codes(decision.warnings)) == (value, warnings)


@pytest.mark.parametrize(
    ("original", "path", "value"),
    [
        (job(labels={QUEUE_LABEL: "team"}), KUEUE_LIMIT_PATH, "3600"),
        (bare_pod(template(activeDeadlineSeconds=9000)), DEADLINE, 3600),
        (bare_pod(template(activeDeadlineSeconds=60)), DEADLINE, 60),
    ],
)
def test_the_original_file_applies_again_and_a_copy_is_decided_afresh(original, path, value):
    state = *KUEUE, with_limits(namespace(), most="1h")
    old = admitted(original, *state).obj
    assert dig(old, *path) == value
    assert update(old, original, *state)[0] == old
    assert dig(admitted(old, *KUEUE).obj, *path) == dig(original, *path)


@pytest.mark.parametrize(("label", "deadline", "warnings"), [("30m", 1800, []), ("2h", 3600, ["DecidedAtCreation"])])
def test_a_pods_limit_can_only_be_lowered(label, deadline, warnings):
    old = stored(bare_pod(labels={keys.TIME_LIMIT: "1h"}))
    new, decision = update(old, put(old, TIME_LIMIT, label))
    assert (dig(new, *DEADLINE), codes(decision.warnings)) == (deadline, warnings)


def test_a_services_cluster_has_no_time_limit_but_any_other_has():
    limited, service = with_limits(namespace(), most="1h"), stored(ray_service())
    cluster = owned_by(ray_cluster(worker_group()), service)
    assert admitted(cluster, limited, service).time_limit == 0
    assert admitted(cluster, limited).time_limit == 3600


def test_a_copy_of_a_limited_volcano_job_stays_in_the_queue_that_it_named():
    debug = with_limits(queue("debug"), most="1h")
    first = admitted(volcano_job(queue="debug"), debug).obj
    assert record_of(first).policy.time_limit == 3600
    assert admitted(first, debug).obj == first


def test_an_update_neither_resumes_a_held_job_nor_edits_its_clock():
    clock, hold = ("metadata", "annotations", keys.LIFETIME), ("metadata", "labels", keys.SUSPENDED)
    running = stored(job(suspend=False))
    held = put(put(put(running, clock, "{}"), hold, "time-limit"), ("spec", "suspend"), True)
    assert update(held, running)[0] == held
    assert update(running, put(put(running, clock, "{}"), hold, "requeue"))[0] == running
    copy = admitted(held).obj
    assert [dig(copy, *path) for path in (clock, hold, ("spec", "suspend"))] == [None] * 3


@pytest.mark.parametrize("value", ["pods=2,pods=9", "cpu=999\npods=2\n", "," * 40 + "pods=2"])
def test_every_amount_in_a_list_applies(value):
    assert codes(check(job(3), with_limits(queue(), resources=value)).errors) == ["AboveSizeLimit"]


def test_the_end_of_a_list_that_is_too_long_is_not_dropped_in_silence():
    value = ",".join(f"example.com/r{index}=1" for index in range(33))
    assert codes(admitted(job(), with_limits(queue(), resources=value)).warnings) == ["InvalidLimit"]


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


@pytest.mark.parametrize(("gpus", "errors"), [(8, []), (32, ["AboveSizeLimit"])])
def test_an_admitted_job_still_gets_its_pods_after_a_limit_is_lowered(gpus, errors):
    owner, lowered = stored(pytorch_job(1)), with_limits(namespace(), resources=f"{GPU}=4")
    pod = put(pod_of(owner, "worker"), ("spec", "containers", 0, "resources", "limits", GPU), gpus)
    assert codes(check(pod, owner, lowered).errors) == errors


@pytest.mark.parametrize("scheduler", ["none", "coscheduling", "volcano"])
def test_naming_the_scheduler_oneself_is_no_way_round_its_queues_limit(scheduler):
    own = template(schedulerName="volcano", annotations={keys.QUEUE_NAME: "debug"})
    obj = jobset(role("a", 4, own), role("b", 1, template(schedulerName="other")))
    state = with_limits(queue("debug"), resources=f"{GPU}=8"), namespace({keys.SCHEDULER: scheduler})
    assert codes(check(obj, *state).errors) == ["AboveSizeLimit"]


@pytest.mark.parametrize("seconds", ["9000", "5000000000"])
def test_kueues_label_cannot_be_raised_behind_ours(seconds):
    state = *KUEUE, with_limits(namespace(), most="2h")
    old = stored(job(labels={QUEUE_LABEL: "team", keys.TIME_LIMIT: "1h"}, suspend=True), *state)
    assert codes(update(old, put(old, KUEUE_LIMIT_PATH, seconds), *state)[1].errors) == ["AboveTimeLimit"]


def test_a_refusal_of_kueues_label_says_to_change_that_label():
    obj = job(labels={QUEUE_LABEL: "team", KUEUE_TIME_LIMIT: "9000"})
    (refusal,) = check(obj, *KUEUE, with_limits(namespace(), most="2h")).errors
    assert refusal.fix == f"Set {KUEUE_TIME_LIMIT} to 7200 or less."


def test_a_job_cannot_lose_its_time_limit_by_becoming_a_service():
    limited, service = with_limits(namespace(), most="1h"), stored(ray_service())
    ray, cluster = stored(ray_job(shutdownAfterJobFinishes=True), limited), stored(ray_cluster(), limited)
    _, decision = update(ray, put(ray, ("spec", "clusterSelector"), {"a": "b"}), limited)
    assert codes(decision.errors) == ["ImmutableField"]
    assert limit_now(update(cluster, owned_by(cluster, service), limited, service)[0], service) == 3600


def test_a_time_limit_that_comes_too_late_for_a_volcano_job_gets_a_warning():
    old = stored(volcano_job())
    assert codes(update(old, put(old, TIME_LIMIT, "1h"))[1].warnings) == ["DecidedAtCreation"]


def test_under_kueue_alone_a_small_owner_is_no_way_round_the_queues():
    owner = stored(jobset(role("a", 1), labels={QUEUE_LABEL: "team"}), *KUEUE_ALONE)
    child = child_job(owner, "a")
    assert check(child, owner, *KUEUE_ALONE).errors == []
    (refusal,) = check(put(child, ("spec",), job(100)["spec"]), owner, *KUEUE_ALONE).errors
    assert (refusal.code, "ownerReferences" in refusal.fix) == ("OutsideTheQueues", True)


@pytest.mark.parametrize(
    ("pod", "errors"),
    [
        (template(), []),
        (template(container(), resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": "gpus"}]), []),
        (template(container({"cpu": 1})), ["OutsideTheQueues"]),
    ],
)
def test_under_kueue_alone_a_pod_gets_accelerators_only_through_an_owner_that_has_some(pod, errors):
    owner = stored(pytorch_job(1, pod, labels={QUEUE_LABEL: "team"}), *KUEUE_ALONE)
    assert (
        codes(decide(kinds.POD, owned_by(bare_pod(), owner), cache_of(owner, *KUEUE_ALONE), SETTINGS).errors) == errors
    )


def test_under_kueue_alone_a_trainjobs_jobset_follows_its_owner():
    labels = {QUEUE_LABEL: "team", keys.PARALLEL_CONTAINERS: "never"}
    state = runtime(trainer_role(tpu7x())), *KUEUE_ALONE
    owner = stored(trainjob(labels=labels, numNodes=2), *state)
    record = record_of(admitted(owned_by(jobset(role("node", 2, tpu7x())), owner), owner, *state).obj)
    assert (record.workload, record.roles["node"].split) == ("TrainJob/train", None)


def test_a_job_that_kueue_ignores_is_not_told_to_set_the_label_that_it_has():
    obj = pytorch_job(1, labels={QUEUE_LABEL: "team"})
    (refusal,) = check(obj, kueue_config("batch/job"), *KUEUE_ALONE).errors
    assert refusal.fix.startswith("Kueue ignores this job")
