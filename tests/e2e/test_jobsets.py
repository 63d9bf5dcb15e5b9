"""JobSet's policies, each of which decides when pods exist, and so what a gang may wait for."""

from tests.e2e.manifests import GPU, TPU, jobset, pod_spec, role, tpu7x_labels, tpu7x_spec
from tests.e2e.projects import JOBSET, VOLCANO
from tests.e2e.scene import is_bound, role_of, soon
from webhook.model.tree import labels_of

PROJECTS = (VOLCANO, JOBSET)
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
RACK = "example.com/rack"


def test_a_stage_that_waits_for_completion_gets_the_nodes_of_the_one_before(scene, scheduler):
    scene.nodes(3)
    roles = role("prepare", 2), role("train", 3, after={"prepare": "Complete"})
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "staged", *roles))

    scene.kubelet.succeed(*scene.running(workload, prepare=2))
    scene.kubelet.succeed(*scene.running(workload, train=3))

    scene.completed(workload)


def test_a_stage_that_waits_for_readiness_joins_the_one_before(scene, scheduler):
    scene.nodes(4)
    roles = role("servers", 1, replicas=2), role("clients", 2, after={"servers": "Ready"})
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "staged", *roles))

    scene.kubelet.succeed(*scene.running(workload, servers=2, clients=2))

    scene.completed(workload)


def test_roles_start_in_order_and_each_starts_whole(scene, scheduler):
    """The cluster has GPUs enough, but the workers' rack is one node short."""
    for rack in ("a", "b"):
        scene.nodes(2, labels={RACK: rack})
    on_a, on_b = (pod_spec(nodeSelector={RACK: rack}) for rack in ("a", "b"))
    roles = role("driver", 1, on_a), role("workers", 3, on_b)
    in_order = {"startupPolicyOrder": "InOrder"}
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "ordered", *roles, startupPolicy=in_order))

    soon(lambda: len(scene.pods(workload)) == 4)
    scene.another_round(scene.pods(workload)[0]["spec"]["schedulerName"])
    assert [role_of(pod) for pod in scene.pods(workload) if is_bound(pod)] == ["driver"]

    scene.nodes(1, labels={RACK: "b"})
    scene.kubelet.succeed(*scene.running(workload, driver=1, workers=3))
    scene.completed(workload)


def test_exclusive_placement_waits_for_a_rack_for_every_job(scene, scheduler):
    scene.nodes(2, labels={RACK: "a"})
    slices = role("slice", 2, replicas=2)
    workload = jobset(scene.namespace(scheduler), "racks", slices, annotations={EXCLUSIVE: RACK})
    scene.cluster.create(workload)
    scene.held(workload, 2)

    scene.nodes(2, labels={RACK: "b"})
    pods = scene.running(workload, slice=4)

    placed = {(labels_of(pod)["job-name"], pod["spec"]["nodeSelector"][RACK]) for pod in pods if _follows(pod)}
    assert sorted(rack for _, rack in placed) == ["a", "b"]
    scene.kubelet.succeed(*pods)
    scene.completed(workload)


def test_a_restart_by_the_failure_policy_starts_whole_again(scene, scheduler):
    scene.nodes(4)
    roles = role("driver", 1, backoffLimit=0), role("workers", 3, backoffLimit=0)
    workload = jobset(scene.namespace(scheduler), "restarts", *roles, failurePolicy={"maxRestarts": 1})
    scene.cluster.create(workload)
    first = scene.running(workload, driver=1, workers=3)

    scene.kubelet.fail(first[-1])
    soon(lambda: {_attempt(pod) for pod in scene.pods(workload)} == {"1"})

    scene.kubelet.succeed(*scene.running(workload, driver=1, workers=3))
    scene.completed(workload)


def test_a_restart_goes_back_to_a_stage_that_had_finished(scene, scheduler):
    scene.nodes(2)
    roles = role("prepare", 2), role("train", 2, after={"prepare": "Complete"}, backoffLimit=0)
    workload = jobset(scene.namespace(scheduler), "restarts", *roles, failurePolicy={"maxRestarts": 1})
    scene.cluster.create(workload)
    scene.kubelet.succeed(*scene.running(workload, prepare=2))

    scene.kubelet.fail(scene.running(workload, train=2)[0])

    scene.kubelet.succeed(*scene.running(workload, prepare=2))
    scene.kubelet.succeed(*scene.running(workload, train=2))
    scene.completed(workload)


def test_a_restart_of_one_job_does_not_wait_for_those_that_run_on(scene, scheduler):
    scene.nodes(4)
    policy = {"maxRestarts": 1, "rules": [{"name": "alone", "action": "RestartJob"}]}
    workers = role("workers", 2, replicas=2, backoffLimit=0)
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "restarts", workers, failurePolicy=policy))
    first = scene.running(workload, workers=4)

    scene.kubelet.fail(first[0])

    def two_are_new():
        pods = scene.running(workload, workers=4)
        return len(_uids(pods) - _uids(first)) == 2 and pods

    scene.kubelet.succeed(*soon(two_are_new))
    scene.completed(workload)


def test_a_pod_is_retried_after_another_role_has_finished(scene, scheduler):
    scene.nodes(3)
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "tail", role("short", 2), role("long", 1)))
    pods = scene.running(workload, short=2, long=1)

    scene.kubelet.succeed(*(pod for pod in pods if role_of(pod) == "short"))
    scene.kubelet.fail(*scene.running(workload, long=1))

    scene.kubelet.succeed(*scene.running(workload, long=1))
    scene.completed(workload)


def test_the_original_file_applies_again_while_it_runs_and_while_it_is_suspended(scene, scheduler):
    scene.nodes(2)
    workload = jobset(scene.namespace(scheduler), "again", role("workers", 2), suspend=False)
    scene.cluster.kubectl("apply", "--filename=-", stdin=workload)
    first = scene.running(workload, workers=2)

    scene.cluster.kubectl("apply", "--filename=-", stdin=workload)
    assert _uids(scene.running(workload, workers=2)) == _uids(first)
    scene.cluster.kubectl("apply", "--filename=-", stdin=workload | {"spec": workload["spec"] | {"suspend": True}})
    scene.stopped(workload)
    scene.cluster.kubectl("apply", "--filename=-", stdin=workload)

    scene.kubelet.succeed(*scene.running(workload, workers=2))
    scene.completed(workload)


def test_an_elastic_jobset_shrinks_and_grows(scene, scheduler):
    scene.nodes(1)
    workers = role("workers", 3, pod_spec({GPU: 2}))
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "elastic", workers))
    scene.running(workload, workers=3)

    for pods in (2, 4):
        at = "/spec/replicatedJobs/0/template/spec"
        resize = [{"op": "replace", "path": f"{at}/{field}", "value": pods} for field in ("parallelism", "completions")]
        scene.cluster.patch(workload, resize, "json")
        running = scene.running(workload, workers=pods)

    scene.kubelet.succeed(*running)
    scene.completed(workload)


def test_roles_that_start_in_order_do_so_again_after_a_suspension(scene, scheduler):
    scene.nodes(3)
    in_order = {"startupPolicyOrder": "InOrder"}
    workload = jobset(
        scene.namespace(scheduler), "ordered", role("driver", 1), role("workers", 2), startupPolicy=in_order
    )
    scene.running(scene.cluster.create(workload), driver=1, workers=2)

    scene.suspend(workload)
    scene.stopped(workload)
    scene.suspend(workload, False)

    scene.kubelet.succeed(*scene.running(workload, driver=1, workers=2))
    scene.completed(workload)


def test_a_tpu7x_jobset_is_split_again_when_its_twin_fails_and_restarts_it(scene):
    """Shaped like Google's own: a generated name, a slice to each Job, and a failure rule that names the container."""
    for pool in ("a", "b"):
        scene.nodes(2, {TPU: 4}, tpu7x_labels() | {RACK: pool})
    rule = {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "In", "values": [1]}}
    slices = role("slice", 2, tpu7x_spec(), replicas=2, podFailurePolicy={"rules": [rule]})
    workload = jobset(scene.namespace(), "", slices, annotations={EXCLUSIVE: RACK}, failurePolicy={"maxRestarts": 1})
    workload["metadata"]["generateName"] = "tpu-"
    workload = scene.cluster.create(workload)

    scene.kubelet.fail(scene.running(workload, slice=4)[-1], container="main-2")
    soon(lambda: {_attempt(pod) for pod in scene.pods(workload)} == {"1"})

    pods = scene.running(workload, slice=4)
    assert [each["resources"]["limits"][TPU] for pod in pods for each in pod["spec"]["containers"]] == ["2"] * 8
    scene.kubelet.succeed(*pods)
    scene.completed(workload)


def _follows(pod):
    return labels_of(pod)["batch.kubernetes.io/job-completion-index"] != "0"


def _attempt(pod):
    return labels_of(pod)["jobset.sigs.k8s.io/restart-attempt"]


def _uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}
