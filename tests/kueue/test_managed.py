"""Kueue's label counts only for the kinds that Kueue is set up to manage."""

import pytest

from tests.core import admitted, check, codes, stored
from tests.manifests import (
    GPU,
    cluster_queue,
    container,
    gpu_quota,
    job,
    kueue_config,
    local_queue,
    manifest,
    namespace,
    owned_by,
    template,
)
from tests.operator_manifests import kubeflow_job, pytorch_job, ray_cluster, ray_job
from webhook.kueue import QUEUE_LABEL
from webhook.model import kinds
from webhook.model.tree import put

TEAM = {QUEUE_LABEL: "team"}
KUEUE = (local_queue(), cluster_queue(quota=gpu_quota(24)), manifest(kinds.FLAVOR, "gpus", spec={}))
UNREADABLE = put(kueue_config(), ("data", "controller_manager_config.yaml"), "integrations: [")


@pytest.mark.parametrize(
    ("config", "is_kueues"),
    [
        ([], True),
        ([UNREADABLE], True),
        ([kueue_config("batch/job", "kubeflow.org/pytorchjob")], True),
        ([kueue_config(integrations={"externalFrameworks": ["PyTorchJob.v1.kubeflow.org"]})], True),
        ([kueue_config("batch/job")], False),
        ([kueue_config()], False),
    ],
)
def test_a_kind_that_the_configuration_omits_is_not_kueues(config, is_kueues):
    result = admitted(pytorch_job(labels=TEAM), *KUEUE, *config)
    assert codes(result.warnings) == ([] if is_kueues else ["KueueIgnoresKind"])
    assert ("minResources" not in result.pod_groups[0]["spec"]) is is_kueues
    assert bool(check(pytorch_job(3, labels=TEAM), *KUEUE, *config).errors) is is_kueues
    assert result.obj["metadata"]["labels"][QUEUE_LABEL] == "team"


@pytest.mark.parametrize(("form", "is_kueues"), [("MPIJob", True), ("MPIJob-v1", False)])
def test_only_one_version_of_the_mpijob_is_kueues(form, is_kueues):
    obj = kubeflow_job(form, {"Launcher": 1, "Worker": 2}, labels=TEAM)
    result = admitted(obj, *KUEUE, kueue_config("kubeflow.org/mpijob"))
    assert ("KueueIgnoresKind" not in codes(result.warnings)) is is_kueues


@pytest.mark.parametrize(("labels", "warnings"), [({"kueue": "on"}, []), ({}, ["KueueIgnoresKind"])])
def test_a_job_in_a_namespace_that_kueue_does_not_select_is_not_kueues(labels, warnings):
    config = kueue_config("batch/job", managedJobsNamespaceSelector={"matchLabels": {"kueue": "on"}})
    assert codes(admitted(job(labels=TEAM), *KUEUE, config, namespace(labels)).warnings) == warnings


def test_a_child_is_kueues_if_its_owner_is():
    state = (*KUEUE, kueue_config("ray.io/rayjob"))
    owner = stored(ray_job(labels=TEAM, submissionMode="HTTPMode"), *state)
    (group,) = admitted(owned_by(ray_cluster(labels=TEAM), owner), *state, owner).pod_groups
    assert "minResources" not in group["spec"]


def test_the_default_local_queue_takes_only_the_kinds_that_kueue_manages():
    assert admitted(pytorch_job(9), *KUEUE, local_queue("default"), kueue_config("batch/job")).warnings == []


def test_the_resources_that_kueue_excludes_are_not_counted():
    obj = job(pod=template(container({GPU: 1, "rdma/hca": 1})), labels=TEAM)
    assert codes(admitted(obj, *KUEUE).warnings) == ["KueueResourceNotCovered"]
    assert (
        admitted(obj, *KUEUE, kueue_config("batch/job", resources={"excludeResourcePrefixes": ["rdma/"]})).warnings
        == []
    )
