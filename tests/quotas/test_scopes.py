"""A ResourceQuota with scopes counts only the pods that they cover."""

import pytest

from tests.core import check, codes
from tests.manifests import GPU, container, job, jobset, namespace, priority_class, resource_quota, role, template
from webhook.model import keys

CLASSES = (priority_class("urgent"), priority_class("low"))
URGENT = template(priorityClassName="urgent")
ACROSS = {
    "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "a", "namespaces": ["b"]}]}
}


def by_class(operator, *values):
    term = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [term]}}


@pytest.mark.parametrize(
    ("scopes", "pod", "findings"),
    [
        (by_class("In", "urgent"), URGENT, ["AboveResourceQuota"]),
        (by_class("In", "low"), URGENT, []),
        (by_class("In", "urgent"), template(), []),
        (by_class("NotIn", "urgent"), template(), ["AboveResourceQuota"]),
        (by_class("Exists"), URGENT, ["AboveResourceQuota"]),
        (by_class("DoesNotExist"), URGENT, []),
        ({"scopes": ["Terminating"]}, template(), []),
        ({"scopes": ["Terminating"]}, template(activeDeadlineSeconds=9), ["AboveScopedQuota"]),
        ({"scopes": ["NotTerminating"], **by_class("In", "urgent")}, URGENT, ["AboveScopedQuota"]),
        ({"scopes": ["BestEffort"]}, template(), ["AboveScopedQuota"]),
        ({"scopes": ["BestEffort"]}, template(container({"cpu": 1})), []),
        ({"scopes": ["CrossNamespacePodAffinity"]}, template(), []),
        ({"scopes": ["CrossNamespacePodAffinity"]}, template(affinity=ACROSS), ["AboveScopedQuota"]),
        ({"scopes": 7}, template(), []),
    ],
)
def test_a_scope_is_evaluated(scopes, pod, findings):
    result = check(job(2, pod), *CLASSES, resource_quota({"pods": 1}, **scopes))
    assert codes([*result.errors, *result.warnings]) == findings


@pytest.mark.parametrize(("gpus", "errors"), [(16, []), (15, ["AboveResourceQuota"])])
def test_only_the_covered_roles_count(gpus, errors):
    quota = resource_quota({f"requests.{GPU}": gpus}, **by_class("In", "urgent"))
    assert codes(check(jobset(role("a", 2, URGENT), role("b", 9)), *CLASSES, quota).errors) == errors


def test_the_namespaces_default_class_is_the_one_that_counts():
    quota = resource_quota({"pods": 1}, **by_class("In", "low"))
    assert codes(check(job(), *CLASSES, quota, namespace({keys.PRIORITY_CLASS: "low"})).errors) == [
        "AboveResourceQuota"
    ]
