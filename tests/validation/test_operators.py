"""What the operators reject after the API server has stored a job. tests/e2e compares this with the real ones."""

import pytest

from tests.core import SETTINGS, cache_of, check, codes, stored
from tests.manifests import container, template
from tests.operator_manifests import (
    kubeflow_job,
    lws,
    mpi_job,
    pytorch_job,
    ray_cluster,
    ray_job,
    ray_service,
    ray_spec,
    worker_group,
)
from webhook.admission.restore import restore_edits
from webhook.admission.update import review_update
from webhook.model.kinds import kind_of
from webhook.model.tree import put

REJECTED, TOO_LONG, RESTART = "RejectedByOperator", "NameTooLong", "UnusableRestartPolicy"
SELECTOR = {"ray.io/cluster": "shared"}
RULES = {"deletionRules": [{"policy": "DeleteWorkers", "condition": {"jobStatus": "FAILED"}}]}
HEAD = ("spec", "headGroupSpec")
LWS_POD = ("spec", "leaderWorkerTemplate", "workerTemplate", "spec")
CONTAINER_NAME = ("spec", "pytorchReplicaSpecs", "Worker", "template", "spec", "containers", 0, "name")


def head_variable(name, **spec):
    return put(ray_cluster(**spec), (*HEAD, "template", "spec", "containers", 0, "env"), [{"name": name, "value": "1"}])


@pytest.mark.parametrize(
    ("obj", "code", "field"),
    [
        (ray_cluster(name="sft-v1.5"), REJECTED, "name"),
        (ray_service(name="sft-v1.5"), REJECTED, "name"),
        (ray_cluster(worker_group("gpu workers")), REJECTED, "groupName"),
        (ray_job(ray_spec(worker_group("gpu_workers"))), REJECTED, "groupName"),
        (put(ray_cluster(), (*HEAD, "serviceType"), "Nodeport"), REJECTED, "serviceType"),
        (put(ray_cluster(), (*HEAD, "rayStartParams"), []), "InvalidField", "rayStartParams"),
        (put(ray_job(), ("spec", "rayClusterSpec"), None), REJECTED, "rayClusterSpec"),
        (ray_job(clusterSelector={"app": "ray"}), REJECTED, "clusterSelector"),
        (ray_job(suspend=True, shutdownAfterJobFinishes=False), REJECTED, "shutdownAfterJobFinishes"),
        (ray_job(suspend=True, shutdownAfterJobFinishes=True, clusterSelector=SELECTOR), REJECTED, "suspend"),
        (ray_job(shutdownAfterJobFinishes=True, deletionStrategy=RULES), REJECTED, "shutdownAfterJobFinishes"),
        (ray_job(submissionMode="SidecarMode", submitterPodTemplate=template()), REJECTED, "submitterPodTemplate"),
        (ray_job(activeDeadlineSeconds=0), REJECTED, "activeDeadlineSeconds"),
        *((ray_job(runtimeEnvYAML=text), REJECTED, "runtimeEnvYAML") for text in ("a: [b", "- a", "a", "a: \0")),
        (ray_service(serveConfigV2="a: b: c"), REJECTED, "serveConfigV2"),
        (ray_job(submitterPodTemplate=template(restartPolicy=None)), RESTART, "restartPolicy"),
        (mpi_job(name="70b"), REJECTED, "name"),
        (mpi_job(11, name="a" * 54), TOO_LONG, "name"),
        (mpi_job(runPolicy={"cleanPodPolicy": "running"}), REJECTED, "cleanPodPolicy"),
        (mpi_job(slotsPerWorker=-1), REJECTED, "slotsPerWorker"),
        (kubeflow_job("MPIJob", {"Launcher": 1}, restart="ExitCode"), REJECTED, "restartPolicy"),
        (kubeflow_job("MPIJob", {"Launcher": 1, "worker": 2}), REJECTED, "worker"),
        (kubeflow_job("MPIJob-v1", {"Launcher": 1, "Workers": 2}), REJECTED, "Workers"),
        (pytorch_job(name="a.b"), REJECTED, "name"),
        (pytorch_job(11, name="a" * 54), TOO_LONG, "name"),
        (put(pytorch_job(), CONTAINER_NAME, "main"), REJECTED, "name"),
        (kubeflow_job("PyTorchJob", {"Master": 2}), REJECTED, "replicas"),
        (kubeflow_job("JAXJob", {"Worker": 2}, restart="never"), REJECTED, "restartPolicy"),
        (kubeflow_job("XGBoostJob", {"Worker": 2}), REJECTED, "xgbReplicaSpecs"),
        (kubeflow_job("TFJob", {"Chief": 1, "Master": 1}), REJECTED, "Master"),
        (mpi_job(2, template(volumes=[{"name": "mpi-job-config", "emptyDir": {}}])), REJECTED, "name"),
        (kubeflow_job("JAXJob", {"Worker": 2}, template(container(ports=[{"containerPort": 80}]))), REJECTED, "name"),
        (lws(name="7b"), REJECTED, "name"),
        (lws(name="a" * 54), TOO_LONG, "name"),
        (put(lws(), (*LWS_POD, "restartPolicy"), "Never"), RESTART, "restartPolicy"),
        (put(lws(), (*LWS_POD, "activeDeadlineSeconds"), 60), "InvalidTemplate", "activeDeadlineSeconds"),
    ],
)
def test_what_every_version_rejects_is_refused(obj, code, field):
    assert [(error.code, error.field.rpartition(".")[2]) for error in check(obj).errors] == [(code, field)]


@pytest.mark.parametrize(
    ("obj", "code"),
    [
        (ray_cluster(name="70b"), REJECTED),
        (ray_cluster(name="a" * 54), TOO_LONG),
        (ray_job(name="a" * 48), TOO_LONG),
        (ray_job(name="a.b", clusterSelector=SELECTOR), REJECTED),
        (ray_cluster(worker_group("a b", replicas=0)), REJECTED),
        (ray_cluster(worker_group(idleTimeoutSeconds=60)), REJECTED),
        (ray_cluster(worker_group(suspend=True), enableInTreeAutoscaling=True), REJECTED),
        (ray_cluster(authOptions={"mode": "token"}, rayVersion="2.9.0"), REJECTED),
        (head_variable("RAY_REDIS_ADDRESS"), REJECTED),
        (head_variable("REDIS_PASSWORD", gcsFaultToleranceOptions={}), REJECTED),
        (head_variable("RAY_enable_autoscaler_v2"), REJECTED),
        (ray_job(ttlSecondsAfterFinished=60, shutdownAfterJobFinishes=False), REJECTED),
        (ray_job(clusterSelector=SELECTOR, backoffLimit=1), REJECTED),
        (ray_job(clusterSelector=SELECTOR, deletionStrategy=RULES, shutdownAfterJobFinishes=False), REJECTED),
        (kubeflow_job("MPIJob-v1", {"Launcher": 1, "worker": 2}), REJECTED),
        (lws(name="a" * 51), TOO_LONG),
        (lws(name="a" * 50, replicas=11), TOO_LONG),
    ],
)
def test_what_only_some_versions_reject_is_a_warning(obj, code):
    result = check(obj)
    assert result.errors == []
    assert code in codes(result.warnings)


@pytest.mark.parametrize(
    "obj",
    [
        ray_cluster(worker_group("gpuWorkers.a100"), name="a" * 53),
        ray_cluster(authOptions={"mode": "token"}, rayVersion="2.52.0"),
        *(ray_job(runtimeEnvYAML=text) for text in ("", "# none", "a: [b]\n---\n[", "a: " + "[" * 200 + "]" * 200)),
        ray_job(submissionMode="HTTPMode", submitterPodTemplate=template(restartPolicy=None)),
        mpi_job(10, name="a" * 54),
        kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": 2}, name="70b", restart="ExitCode"),
        kubeflow_job("TFJob", {"Chief": 1, "PS": 2, "Evaluator": 1}),
        pytorch_job(10, name="a" * 54, restart="ExitCode"),
        lws(name="a" * 50),
        lws(1, name="a" * 52),
        lws(1, template(container({"cpu": 1}, {"cpu": 2})), leader=template()),
        put(lws(1, leader=template()), (*LWS_POD, "restartPolicy"), "Never"),
    ],
)
def test_look_alikes_pass(obj):
    result = check(obj)
    assert result.errors == []
    assert not {REJECTED, TOO_LONG} & set(codes(result.warnings))


def test_an_update_that_the_operator_rejects_only_gets_a_warning():
    old = stored(ray_job())
    new = restore_edits(kind_of(old), ray_job(runtimeEnvYAML="a: [b"), old, cache_of(), SETTINGS)
    decision = review_update(kind_of(old), new, old, cache_of(), SETTINGS)
    assert (decision.errors, codes(decision.warnings)) == ([], [REJECTED])
