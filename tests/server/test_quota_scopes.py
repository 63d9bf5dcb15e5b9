"""Gangkeeper and the API server agree on which pods a scoped ResourceQuota covers."""

import pytest

from tests.cluster import eventually, unique
from tests.manifests import GPU, bare_pod, container, job, priority_class, resource_quota, template
from webhook.model import keys
from webhook.model.tree import dig

URGENT, ROUTINE = unique("urgent"), unique("routine")


def near(kind, **term):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "store"}}, **term}
    return {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}}


def by_class(operator, *values):
    term = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [term]}}


PODS = {
    "only GPUs": template(),
    "urgent": template(priorityClassName=URGENT),
    "urgent with a deadline": template(priorityClassName=URGENT, activeDeadlineSeconds=60),
    "routine": template(priorityClassName=ROUTINE),
    "a deadline": template(activeDeadlineSeconds=60),
    "a CPU request": template(container(requests={"cpu": "1"})),
    "a request of zero": template(container(requests={"cpu": "0"})),
    "a limit with a request of zero": template(container({"memory": "1Gi"}, {"memory": "0"})),
    "an init container with a limit": template(initContainers=[container({"memory": "1Gi"}, name="init")]),
    "pod-level resources": template(resources={"limits": {"cpu": "1"}}),
    "an affinity in its namespace": template(affinity=near("podAffinity")),
    "an affinity to another": template(affinity=near("podAffinity", namespaces=["other"])),
    "an anti-affinity to all": template(affinity=near("podAntiAffinity", namespaceSelector={})),
}
SCOPES = {
    **{
        scope: {"scopes": [scope]}
        for scope in ("Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity")
    },
    "any class": {"scopes": ["PriorityClass"]},
    "In": by_class("In", URGENT),
    "NotIn": by_class("NotIn", URGENT),
    "Exists": by_class("Exists"),
    "DoesNotExist": by_class("DoesNotExist"),
    "two scopes": by_class("In", URGENT) | {"scopes": ["Terminating"]},
}


@pytest.fixture(scope="module", autouse=True)
def classes(gangkeeper):
    for name in (URGENT, ROUTINE):
        gangkeeper.cluster.create(priority_class(name))


@pytest.mark.parametrize("scope", SCOPES)
def test_we_object_to_the_jobs_whose_pods_the_api_server_refuses(admin, ns, scope):
    ungoverned = admin.namespace()
    admin.create(resource_quota({"pods": "0"}, ns, **SCOPES[scope]))
    quota = admin.create(resource_quota({"pods": "0"}, ungoverned, **SCOPES[scope]))
    eventually(lambda: dig(admin.get(quota), "status", "used"))
    bare = {name: bare_pod(pod, namespace=ungoverned) for name, pod in PODS.items()}
    eventually(lambda: any("exceeded" in admin.refusal_of(pod) for pod in bare.values()))
    refused = {name for name, pod in bare.items() if "exceeded" in admin.refusal_of(pod)}
    assert refused < PODS.keys()

    def is_objected_to(pod):
        said = admin.refusal_of(job(1, pod, namespace=ns)) + " ".join(admin.warnings)
        return "AboveResourceQuota" in said or "AboveScopedQuota" in said

    eventually(lambda: any(is_objected_to(PODS[name]) for name in refused))
    assert {name for name, pod in PODS.items() if is_objected_to(pod)} == refused


def test_a_quota_for_one_class_refuses_its_gangs_and_says_nothing_to_others(admin, ns):
    admin.create(resource_quota({f"requests.{GPU}": "16"}, ns, **by_class("In", URGENT)))

    eventually(lambda: "AboveResourceQuota" in admin.refusal_of(job(3, PODS["urgent"], namespace=ns)))
    for allowed in (job(2, PODS["urgent"], namespace=ns), job(3, PODS["routine"], namespace=ns)):
        assert (admin.refusal_of(allowed), admin.warnings) == ("", [])


def test_the_namespaces_default_class_puts_a_job_under_that_quota(admin):
    ns = admin.namespace({keys.MODE: "enforce", keys.PRIORITY_CLASS: URGENT})
    admin.create(resource_quota({f"requests.{GPU}": "16"}, ns, **by_class("In", URGENT)))

    eventually(lambda: "AboveResourceQuota" in admin.refusal_of(job(3, namespace=ns)))
