"""What is said of a template is true of the Job and the Pod that a real API server is asked to make from it."""

import os

import pytest

from tests.core import check, codes
from tests.manifests import bare_pod, job, jobset, limit_range, namespace
from tests.validation.mistakes import ALLOWED, REFUSED
from tests.validation.seeded import VALID, changed_job, secured_template, sized_template
from webhook.model.tree import dig, put
from webhook.validation.pod_security import LEVEL_LABEL, VERSION_LABEL

SEEDS = int(os.environ.get("GANGKEEPER_SEEDS", "300"))


def rejection_of(cluster, name, spec):
    """Why the API server rejects a Job with this spec or, failing that, its pod."""
    pod = bare_pod(namespace=name) | {"spec": dig(spec, "template", "spec")}
    return cluster.refusal_of(job(namespace=name) | {"spec": spec}) or cluster.refusal_of(pod)


def as_jobset_fills_it_in(spec):
    spec = put(spec, ("completionMode",), spec.get("completionMode") or "Indexed")
    policy = ("template", "spec", "restartPolicy")
    return put(spec, policy, dig(spec, *policy) or "OnFailure")


@pytest.fixture(scope="module")
def plain(cluster):
    return cluster.namespace()


def test_every_mistake_in_the_table_is_rejected(cluster, plain):
    assert [name for name, (obj, _) in REFUSED.items() if not rejection_of(cluster, plain, obj["spec"])] == []


def test_every_template_that_only_looks_wrong_is_accepted(cluster, plain):
    specs = {"every field": VALID} | {name: obj["spec"] for name, obj in ALLOWED.items()}
    assert {name: why for name, spec in specs.items() if (why := rejection_of(cluster, plain, spec))} == {}


def test_a_seeded_template_is_refused_only_if_its_job_or_pod_is_rejected(cluster, plain):
    refused, wrongly = 0, []
    for seed in range(SEEDS):
        obj, changes = changed_job(seed)
        spec = obj["spec"]
        if seed % 2:
            obj, spec = jobset({"name": "workers", "template": {"spec": spec}}), as_jobset_fills_it_in(spec)
        if errors := check(obj).errors:
            refused += 1
            wrongly += [] if rejection_of(cluster, plain, spec) else [(seed, changes, str(errors[0]))]
    assert wrongly == []
    assert refused > SEEDS / 3


@pytest.mark.parametrize(
    ("level", "version"), [("baseline", "latest"), ("restricted", "latest"), ("restricted", "v1.21")]
)
def test_pod_security_warns_exactly_when_the_pod_is_rejected(cluster, level, version):
    labels = {LEVEL_LABEL: level, VERSION_LABEL: version}
    name, verdicts = cluster.namespace(labels), set()
    for seed in range(SEEDS // 4):
        pod = secured_template(seed)
        rejection = cluster.refusal_of(bare_pod(pod, namespace=name))
        warned = "PodSecurityViolation" in codes(check(job(pod=pod), namespace(labels)).warnings)
        assert warned == ("violates PodSecurity" in rejection), (pod, rejection)
        verdicts.add(warned)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "limits",
    [
        [{"type": "Container", "min": {"cpu": 2}, "max": {"cpu": 5}, "default": {"cpu": 3}}],
        [{"type": "Container", "maxLimitRequestRatio": {"cpu": "1500m"}}],
        [{"type": "Pod", "min": {"cpu": 3}, "max": {"cpu": 8}}],
        [{"type": "Pod", "maxLimitRequestRatio": {"cpu": 2}}, {"type": "Container", "default": {"cpu": 4}}],
    ],
    ids=["container bounds", "container ratio", "pod bounds", "pod ratio with defaults"],
)
def test_a_limit_range_warns_exactly_when_the_pod_is_rejected(cluster, limits):
    name, verdicts = cluster.namespace(), set()
    cluster.create(limit_range(name) | {"spec": {"limits": limits}})
    for seed in range(SEEDS // 6):
        pod = sized_template(seed)
        rejection = cluster.refusal_of(bare_pod(pod, namespace=name))
        warnings = check(job(pod=pod), limit_range() | {"spec": {"limits": limits}}).warnings
        assert ("OutsideLimitRange" in codes(warnings)) == bool(rejection), (pod, rejection)
        verdicts.add(bool(rejection))
    assert verdicts == {True, False}
