import pytest
from msgspec.structs import replace

from tests.core import SETTINGS, cache_of
from tests.manifests import bare_pod, container, job, jobset, pod_group, role, runtime, template, trainjob, volcano_job
from tests.operator_manifests import kubeflow_job, lws, mpi_job, ray_cluster, ray_job, ray_spec, worker_group
from webhook.model import kinds
from webhook.model.tree import put
from webhook.offline.files import Manifest
from webhook.offline.report import reports_for
from webhook.workloads import INTEGRATIONS
from webhook.workloads.api_fields import ApiFields

POD = "spec.template.spec"
WORKER = ("spec", "mpiReplicaSpecs", "Worker")


def results(obj):
    return [each.result for each in reports_for([Manifest("input", 1, obj)], "ml", cache_of(runtime()), SETTINGS, None)]


def typos_in(obj):
    (result,) = results(obj)
    return [(each.field, each.fix) for each in result.warnings if each.code.startswith("Misspelt")]


@pytest.mark.parametrize(
    ("obj", "field", "meant"),
    [
        (job(paralelism=2), "spec.paralelism", "parallelism"),
        (job() | {"metadata": {"name": "a", "lables": {}}}, "metadata.lables", "labels"),
        (job(pod=template(node_selector={})), f"{POD}.node_selector", "nodeSelector"),
        (
            job(pod=template(container(resources={"limit": {"cpu": 1}}))),
            f"{POD}.containers[0].resources.limit",
            "limits",
        ),
        (job(pod={"spec": {"container": []}}), f"{POD}.container", "containers"),
        (bare_pod(template(container(env=[{"nmae": "A"}]))), "spec.containers[0].env[0].nmae", "name"),
        (bare_pod(template(tolerations=[{"values": "a"}])), "spec.tolerations[0].values", "value"),
        (jobset(role("a") | {"replica": 2}), "spec.replicatedJobs[0].replica", "replicas"),
        (trainjob(resourcePerNode={"limits": {}}), "spec.trainer.resourcePerNode", "resourcesPerNode"),
        (volcano_job(minAvaliable=2), "spec.minAvaliable", "minAvailable"),
        (pod_group(minMembers=2), "spec.minMembers", "minMember"),
        (put(mpi_job(), (*WORKER, "replica"), 2), "spec.mpiReplicaSpecs.Worker.replica", "replicas"),
        (ray_cluster(worker_group(numOfHost=2)), "spec.workerGroupSpecs[0].numOfHost", "numOfHosts"),
        (ray_job(ray_spec(workerGroupSpec=[])), "spec.rayClusterSpec.workerGroupSpec", "workerGroupSpecs"),
        (lws(replica=2), "spec.replica", "replicas"),
        (job() | {"kind": "job"}, "kind", "Job"),
        (job() | {"kind": "Jobs"}, "kind", "Job"),
        (jobset() | {"kind": "Jobset"}, "kind", "JobSet"),
        (job() | {"apiVersion": "v1"}, "apiVersion", "batch/v1"),
        (job() | {"apiVersion": "batch/v1beta1"}, "apiVersion", "batch/v1"),
        (bare_pod() | {"apiVersion": "apps/v1"}, "apiVersion", "v1"),
        (jobset() | {"apiVersion": "jobset.k8s.io/v1alpha2"}, "apiVersion", "jobset.x-k8s.io/v1alpha2"),
    ],
)
def test_a_near_miss_gets_a_warning_with_the_real_name(obj, field, meant):
    assert typos_in(obj) == [(field, f'Did you mean "{meant}"?')]


@pytest.mark.parametrize(
    "obj",
    [
        job(fieldOfANewerRelease=1),
        kubeflow_job("TFJob", {"worker": 1, "PS": 1}),
        job(backoffLimitRules=[]) | {"x-defaults": {"imgae": "a"}},
        job(pod=template(limit=1)),
        job(labels={"lables": "a"}, pod=template(nodeSelector={"nodeSelecter": "a"})),
        jobset() | {"apiVersion": "jobset.x-k8s.io/v1"},
    ],
)
def test_a_name_that_is_not_close_to_one_of_the_same_place_gets_no_warning(obj):
    assert typos_in(obj) == []


@pytest.mark.parametrize(
    "written",
    [
        "v1 PodTemplate",
        "v1 Service",
        "batch.volcano.sh/v1alpha1 CronJob",
        "example.com/v1 Job",
        "scheduling.k8s.io/v1alpha2 PodGroup",
        "kubeflow.org/v1 MXJob",
        "ray.io/v1 RayCronJob",
    ],
)
def test_another_real_kind_is_not_taken_for_a_typo(written):
    assert results(dict(zip(("apiVersion", "kind"), written.split(), strict=True))) == []


def test_an_object_with_a_misspelt_kind_is_checked_as_the_kind_that_was_meant():
    (result,) = results(job(pod=template(priorityClassName="missing")) | {"kind": "job"})
    assert [each.code for each in result.errors] == ["PriorityClassNotFound"]


def test_the_pod_templates_of_a_kind_with_no_list_of_fields_are_found_through_its_roles(monkeypatch):
    unlisted = replace(INTEGRATIONS[kinds.JOB_SET], api_fields=ApiFields(""))
    monkeypatch.setitem(INTEGRATIONS, kinds.JOB_SET, unlisted)
    ((field, _),) = typos_in(jobset(role("a", pod=template(toleration=[]))))
    assert field == f"spec.replicatedJobs[0].template.{POD}.toleration"


@pytest.mark.parametrize("integration", INTEGRATIONS.values(), ids=lambda integration: integration.name)
def test_every_type_that_is_named_is_listed(integration):
    types = integration.api_fields.parse()
    assert {name for fields in types.values() for name in fields.values() if name} <= set(types)
