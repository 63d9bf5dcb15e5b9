"""Each kind's reader copes with what people really write, and the commands list each workload once."""

import inspect
import re

import pytest
import yaml

from tests.conformance.examples import EVERY_KIND, example, first_pods, name_of, read
from tests.conformance.test_trimming import maps_above_the_pods
from tests.core import SETTINGS, cache_of, check
from tests.manifests import container, owned_by, runtime, template
from webhook.audit.subjects import list_audited_kinds, subject_of
from webhook.model.tree import dig, put
from webhook.sandbox.bundled import EXAMPLES

pytestmark = pytest.mark.parametrize("integration", EVERY_KIND, ids=name_of)


def with_null(node, path):
    """`put` cannot do this, because it takes None to mean that the field is to be removed."""
    if not path:
        return None
    copy = node.copy()
    copy[path[0]] = with_null(dig(node, path[0]), path[1:])
    return copy


def test_any_field_may_be_null_or_missing(integration):
    """Each word in the reader's module is tried as a field of each map, as in `replicas:` with nothing after it."""
    source = inspect.getsource(inspect.getmodule(getattr(integration.read, "func", integration.read)))
    words, obj = set(re.findall(r'"([a-z][A-Za-z]*)"', source)), example(integration)
    for path in maps_above_the_pods(obj["spec"], ("spec",)):
        given = dig(obj, *path)
        all_null = put(obj, path, dict.fromkeys(words) | given)
        missing = [put(obj, (*path, field), None) for field in given]
        for changed in (all_null, *missing, *(with_null(obj, (*path, field)) for field in given)):
            assert all(finding.field for finding in check(changed, runtime()).errors)


def test_its_example_has_no_finding(integration):
    obj = yaml.safe_load((EXAMPLES / "kinds" / f"{integration.name}.yaml").read_text())
    result = check(obj, runtime())
    assert [*result.errors, *result.warnings] == []


def test_a_volume_that_its_controller_adds_can_be_mounted(integration):
    if integration.template or not read(example(integration)).roles:
        pytest.skip("it has no pods of its own")
    assert integration.api_fields.spec, "List the kind's fields in `api_fields`."
    fields = integration.api_fields.parse()[integration.api_fields.spec]
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteMany"]}}
    claims = {"volumeClaimTemplates": [claim], "volumeClaimPolicies": [{"templates": [claim]}]}
    pod = template(container(volumeMounts=[{"name": "data", "mountPath": "/data"}]))
    for field in claims.keys() & fields:
        result = check(put(example(integration, pod=pod), ("spec", field), claims[field]))
        assert [*result.errors, *result.warnings] == []


def test_audit_lists_it_once(integration):
    """A kind in this table must leave the list in webhook/audit/pod_controllers.py."""
    obj = put(example(integration), ("metadata", "uid"), "1")
    pods = [owned_by(pod, obj) for pod in first_pods(obj)] if integration.pods.are_watched else []
    stored = {integration.kind.resource: [obj]} | ({"pods": pods} if pods else {})
    listed = [(kind, one) for kind in list_audited_kinds(SETTINGS) for one in stored.get(kind.resource, ())]
    assert sum(bool(subject_of(kind, one, cache_of(), SETTINGS)) for kind, one in listed) == 1
