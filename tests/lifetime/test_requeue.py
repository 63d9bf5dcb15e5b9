import json

import pytest

from tests.core import SETTINGS, cache_of
from tests.lifetime.scene import (
    CACHE,
    START,
    events_of,
    look_at,
    make_pod,
    make_pods,
    stamp,
    step_at,
    submit,
    with_lifetime,
)
from tests.manifests import (
    GPU,
    child_job,
    cluster_queue,
    container,
    gpu_quota,
    job,
    jobset,
    local_queue,
    namespace,
    role,
    template,
)
from tests.operator_manifests import kubeflow_job, pytorch_job, ray_cluster
from webhook.config.settings import load_settings
from webhook.lifetime.broken import find_break
from webhook.lifetime.exemptions import find_timeout
from webhook.lifetime.outlook import explain_broken_gang
from webhook.lifetime.steps import Action
from webhook.model import keys
from webhook.model.tree import annotations_of, put
from webhook.workloads.kinds.jobset import EXCLUSIVE

HOUR = 3600
OWN = {keys.RECOVERY_TIMEOUT: "10m"}
REFUSED = {"reason": "FailedCreate", "message": "exceeded quota", "lastTimestamp": stamp(50)}
NO_SECRET = {"reason": "FailedMount", "message": 'secret "token" not found'}


def running(*command, **fields):
    return template(container({GPU: "8"}, command=list(command), **fields))


TALKING = running("torchrun", "--nnodes=3")


def lose_a_pod(head, role="main", count=3):
    """The first pod was replaced after a run, and its replacement finds no node."""
    rest = make_pods(head, *["running"] * count, role=role)[1:]
    return [make_pod(head, 0, "unschedulable", role=role, created=100), *rest]


def outcome(head, pods, **options):
    """Return "requeued", or why it is not, after the gang has been broken for hours."""
    step = step_at(9 * HOUR, with_lifetime(head, broken_since=100), pods, **options)
    return "requeued" if step.action is Action.SUSPEND else step.due.reason if step.due else "not broken"


@pytest.mark.parametrize(
    ("conditions", "events", "problem"),
    [
        (("running", "running", "unschedulable"), (), "cannot be scheduled"),
        (("running", "running", "ImagePullBackOff"), (), 'cannot pull the image "trainer:1"'),
        (("ErrImagePull",) * 3, (), "0 of the 3 pods"),
        (("running", "running", "CreateContainerConfigError"), (), "CreateContainerConfigError"),
        (("running", "running", "ContainerCreating"), (NO_SECRET,), 'secret "token" not found'),
        (("running", "running"), (REFUSED,), "1 pod cannot be created: exceeded quota"),
        (("running",) * 3, (REFUSED,), None),
        (("unschedulable",) * 3, (), None),
        (("running", "running", "new"), (), None),
        (("running", "running", "failed"), (), None),
        (("running", "running", "ContainerCreating"), (), None),
        (("running", "running", "ContainerCreating"), (NO_SECRET, {"reason": "Pulling"}), None),
        (("running", "running"), (REFUSED | {"lastTimestamp": stamp(0)},), None),
    ],
)
def test_a_gang_is_broken_only_if_a_missing_pod_has_a_stated_cause(conditions, events, problem):
    head = submit(job(3))
    broken = find_break(look_at(head, make_pods(head, *conditions)), events_of(*events), START + 100)
    assert problem in broken.problem if problem else broken is None


@pytest.mark.parametrize(("last", "is_broken"), [("ContainerCreating", False), ("unschedulable", True)])
def test_an_elastic_gang_is_broken_only_if_too_few_pods_can_start(last, is_broken):
    head = submit(job(3, annotations={keys.MIN_MEMBER: "2"}))
    state = look_at(head, make_pods(head, "running", "unschedulable", last))
    assert bool(find_break(state, events_of(), START)) == is_broken


@pytest.mark.parametrize(("seconds", "is_broken"), [(159, False), (160, True)])
def test_a_dead_nodes_pod_that_is_never_replaced_breaks_its_gang(seconds, is_broken):
    head = submit(job(2))
    state = look_at(head, [make_pod(head, 0), make_pod(head, 1, deleted=100)])
    assert bool(find_break(state, events_of(), START + seconds)) == is_broken


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (job(3, TALKING), "requeued"),
        (job(3, labels=OWN), "requeued"),
        (job(3, labels={keys.GANG: "always"}), "requeued"),
        (job(3), "nothing shows that its pods need each other"),
        (job(3, TALKING, labels={keys.RECOVERY_TIMEOUT: "never"}), "is never"),
        (job(3, TALKING, labels=OWN | {keys.GANG: "never"}), "not broken"),
        (job(3, labels=OWN, completionMode=None), "not broken"),
        (job(3, running("torchrun", "--nnodes=2:3")), "--nnodes"),
        (job(3, running("torchrun", "--nnodes=$LOW:3")), "--nnodes"),
        (job(3, running("torchrun", "--nnodes=3:4")), "requeued"),
        (job(3, running("torchrun", "--nnodes=2:3"), labels=OWN), "requeued"),
        (job(3, running("mpirun", env=[{"name": "PET_NNODES", "value": "1:3"}])), "--nnodes"),
        (job(3, running("mpirun", env=[{"name": "TORCHFT_LIGHTHOUSE", "value": "a"}])), "TORCHFT"),
        (job(3, running("mpirun", image="example.com/pathways/server")), "Pathways"),
        (job(3, running("horovodrun", "--min-np", "2"), labels={keys.GANG: "always"}), "Horovod"),
    ],
)
def test_a_gang_that_has_run_is_requeued_only_if_its_pods_need_each_other(manifest, expected):
    head = submit(manifest)
    assert expected in outcome(head, lose_a_pod(head))


@pytest.mark.parametrize(
    ("manifest", "role_name", "expected"),
    [
        (kubeflow_job("PyTorchJob", {"Worker": 3}), "worker", "requeued"),
        (kubeflow_job("JAXJob", {"Worker": 3}), "worker", "requeued"),
        (kubeflow_job("MPIJob", {"Launcher": 1, "Worker": 3}), "worker", "requeued"),
        (kubeflow_job("XGBoostJob", {"Master": 1, "Worker": 3}), "worker", "nothing shows"),
        (kubeflow_job("TFJob", {"PS": 1, "Worker": 3}, TALKING), "worker", "parameter server"),
        (kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": 3}, labels=OWN), "worker", "this kind of MPIJob"),
        (ray_cluster(labels=OWN), "gpu-worker", "this kind of RayCluster"),
        (jobset(role("main", 3, TALKING), failurePolicy={"rules": [{"action": "RestartJob"}]}), "main", "one Job"),
        (jobset(role("main", 3, TALKING), failurePolicy={"rules": [{"action": "RestartJobSet"}]}), "main", "requeued"),
        (jobset(role("main", 3)), "main", "nothing shows"),
        (jobset(role("main", 3), annotations={EXCLUSIVE: "rack"}), "main", "requeued"),
    ],
)
def test_each_kind_is_requeued_or_left_alone(manifest, role_name, expected):
    head = submit(manifest)
    assert expected in outcome(head, lose_a_pod(head, role_name, 2))


def test_a_gang_that_never_ran_whole_is_requeued_without_any_sign():
    head = submit(job(3))
    assert outcome(head, make_pods(head, "running", "running", "ErrImagePull")) == "requeued"


def test_a_gang_that_is_finishing_is_left_alone():
    head = submit(job(3, labels=OWN)) | {"status": {"succeeded": 1}}
    assert "finished their work" in outcome(head, [*lose_a_pod(head, count=2), make_pod(head, 2, "succeeded")])
    assert outcome(head, lose_a_pod(head, count=2)) != "requeued"  # The pod that succeeded has been deleted.


def test_a_job_that_was_scaled_up_is_left_alone_until_it_loses_a_pod():
    head = put(submit(job(3, labels=OWN)), ("metadata", "generation"), 2)
    grown = [*make_pods(head, "running", "running"), make_pod(head, 2, "unschedulable", created=100)]
    assert "scaled up" in outcome(head, grown)
    assert outcome(head, lose_a_pod(head)) == "requeued"


@pytest.mark.parametrize(
    ("limits", "expected"), [({GPU: "8"}, "another of the job's gangs"), ({"cpu": "1"}, "requeued")]
)
def test_a_gang_is_left_alone_while_another_runs_on_accelerators(limits, expected):
    head = submit(
        jobset(role("first", 1, template(container(limits))), role("main", 3, after={"first": "Ready"}), labels=OWN)
    )
    jobs, first = [child_job(head, "first"), child_job(head, "main")], make_pod(head, 0, role="first")
    assert expected in outcome(head, [first, *lose_a_pod(head)], jobs=jobs)
    assert outcome(head, [first, *make_pods(head, *["unschedulable"] * 3)], jobs=jobs) == "not broken"


def test_what_is_not_ours_to_requeue_is_left_alone():
    kueue = (local_queue(), cluster_queue(quota=gpu_quota(64)))
    managed = submit(job(3, labels=OWN | {"kueue.x-k8s.io/queue-name": "team"}), *kueue)
    assert "Kueue" in outcome(managed, lose_a_pod(managed), cache=cache_of(*kueue))
    head = submit(job(3, labels=OWN))
    record = json.loads(annotations_of(head)[keys.DECISION])
    del record["rules"]
    earlier = put(head, ("metadata", "annotations", keys.DECISION), json.dumps(record))
    assert "earlier release" in outcome(earlier, lose_a_pod(head))
    withheld = load_settings({"lifetime": {"suspendWorkloads": False}})
    assert "without the right" in outcome(head, lose_a_pod(head), settings=withheld)


@pytest.mark.parametrize(
    ("own", "labels", "default", "seconds"),
    [
        (None, {}, "", 1800),
        (None, {keys.NODES: "fixed"}, "", 300),
        (None, {keys.NODES: "fixed"}, "1h", 3600),
        (None, {}, "never", None),
        (None, {keys.RECOVERY_TIMEOUT: "2m"}, "never", 120),
        (None, {keys.RECOVERY_TIMEOUT: "Never"}, "", None),
        (None, {keys.RECOVERY_TIMEOUT: "soon"}, "", 1800),
        ("1m", {keys.RECOVERY_TIMEOUT: "never"}, "", 60),
        ("nevre", {}, "", None),
        ("1m", {keys.MODE: "disabled"}, "", None),
        ("1m", {keys.MODE: "audit"}, "", None),
    ],
)
def test_the_timeout_is_the_workloads_then_the_namespaces_then_the_charts(own, labels, default, seconds):
    settings = load_settings({"defaults": {"recoveryTimeout": default}})
    head = job(labels=own and {keys.RECOVERY_TIMEOUT: own})
    assert find_timeout(head, cache_of(namespace(labels)), settings) == seconds


def test_the_timeout_counts_from_the_first_sight_of_the_present_break():
    head = submit(job(3, TALKING))
    pods = lose_a_pod(head)
    assert step_at(HOUR, head, pods).lifetime.broken_since == START + HOUR
    seen = with_lifetime(head, broken_since=200)
    assert [step_at(at, seen, pods).action for at in (1999, 2000)] == [None, Action.SUSPEND]
    assert (
        "requeues it in 20m" in explain_broken_gang(look_at(seen, pods), events_of(), CACHE, SETTINGS, START + 800).fix
    )
    broken_again = [make_pod(head, 0, "unschedulable", created=1900), *pods[1:]]  # No leader saw it recover.
    assert step_at(2000, seen, broken_again).look_again_at == START + 3700
    assert step_at(2000, seen, pods, may_requeue_at=START + 2030).look_again_at == START + 2030


@pytest.mark.parametrize(("requeues", "pause"), [(1, 0), (2, 300), (3, 600), (5, 2400), (6, HOUR), (10**6, HOUR)])
def test_the_pauses_in_a_row_double_up_to_an_hour(requeues, pause):
    held = with_lifetime(submit(job(3)), "requeue", requeues=requeues, requeued_at=10)
    assert step_at(10 + pause, held, []).action is Action.RESUME
    assert not pause or step_at(9 + pause, held, []).hold == "requeue"


def test_running_whole_for_the_timeout_ends_the_row():
    head = with_lifetime(submit(job(2)), requeues=3)
    pods = make_pods(head, "running", "running")
    assert [step_at(at, head, pods, whole_since=START).lifetime.requeues for at in (1799, 1800)] == [3, 0]


@pytest.mark.parametrize(
    ("pod", "seconds", "reason"),
    [
        ({"deleted": 40}, 99, None),
        ({"deleted": 40}, 100, "Resumed"),
        ({"deleted": 900}, 500, None),
        ({"condition": "failed"}, 11, "Resumed"),
        ({}, 129, None),
        ({}, 130, "SuspendIgnored"),
        ({"condition": "new"}, 130, "SuspendIgnored"),
    ],
)
def test_a_requeue_waits_for_the_pods_to_go_and_is_undone_if_they_run_on(pod, seconds, reason):
    held = with_lifetime(submit(pytorch_job()), "requeue", requeues=1, requeued_at=10)
    step = step_at(seconds, held, [make_pod(held, 0, role="worker", **pod)])
    assert (step.hold, step.note and step.note.reason) == (None if reason else "requeue", reason)


def test_a_job_that_its_user_suspended_is_never_resumed():
    head = with_lifetime(submit(job(3, suspend=True)), requeues=1, requeued_at=10)
    assert step_at(HOUR, head, []).action is None
