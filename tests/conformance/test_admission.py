"""Every kind in the table must behave the same way under every scheduler in the table."""

import json
import re

import pytest

from tests.conformance.examples import EVERY_KIND, example, name_of
from tests.core import SETTINGS
from tests.manifests import namespace, priority_class, runtime
from webhook.admission.restore import restore_edits
from webhook.model import keys
from webhook.model.record import record_of, without_record
from webhook.model.tree import dig, put
from webhook.offline.files import Manifest
from webhook.offline.results import results_for
from webhook.offline.state import FileCache
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs
from webhook.schedulers import SCHEDULER_NAMES
from webhook.workloads import read
from webhook.workloads.workload import Editable

pytestmark = pytest.mark.parametrize("integration", EVERY_KIND, ids=name_of)


@pytest.fixture(params=SCHEDULER_NAMES)
def cache(request):
    """Queues are unknown here, and so go unchecked. That lets one state serve every scheduler."""
    labels = {keys.SCHEDULER: request.param, keys.QUEUE: "team", keys.PRIORITY_CLASS: "usual"}
    state = (namespace(labels), priority_class("usual"), runtime())
    return FileCache([Manifest("state", 1, obj) for obj in state], whole=False)


def admit(obj, cache):
    (result,) = results_for([Manifest("input", 1, obj)], "ml", cache, SETTINGS, None)
    assert result.errors == []
    return result


def test_a_second_pass_changes_nothing(integration, cache):
    stored = json.loads(json.dumps(admit(example(integration), cache).obj, sort_keys=True))  # As the API server does.
    assert admit(stored, cache).obj == stored


def test_a_copy_is_decided_afresh(integration, cache):
    copy = put(admit(example(integration), cache).obj, ("metadata", "name"), "other")
    assert admit(copy, cache).obj == admit(example(integration, "other"), cache).obj


def test_a_pasted_template_is_decided_afresh(integration, cache):
    stored = admit(example(integration), cache).obj
    pasted = example(integration, "other") | {"spec": stored["spec"]}
    if "containers" in stored["spec"]:  # A Pod's own metadata is part of its template, but its record is not.
        pasted = without_record(put(stored, ("metadata", "name"), "other"))
    fresh, result = admit(example(integration, "other"), cache), admit(pasted, cache)
    assert result.pod_groups == fresh.pod_groups
    assert [without_record(pod) for pod in result.pods.values()] == [without_record(pod) for pod in fresh.pods.values()]


def test_the_original_applies_again(integration, cache):
    original = example(integration, priority=0)
    stored = admit(original, cache).obj
    again = restore_edits(integration.kind, original, stored, cache, SETTINGS)
    assert put(again, ("spec", "priority"), None) == put(stored, ("spec", "priority"), None)


def test_every_gang_has_a_group_that_its_pods_name(integration, cache):
    result = admit(example(integration), cache)
    assert [group["metadata"]["name"] for group in result.pod_groups] in ([], [gang.name for gang in result.gangs])
    for gang in result.gangs:
        assert all(gang.name in json.dumps(result.pods[role]["metadata"]) for role in gang.counts)


def test_a_template_that_lost_its_fields_unseen_gets_them_back_and_its_group_does_not_wait(integration, cache):
    original = example(integration, priority=0)
    stored = admit(original, cache).obj
    roles = read(integration.kind, stored, cache).roles
    if not integration.pods.templates or any(role.job for role in roles):
        pytest.skip("its templates cannot be changed")
    broken = put(stored, roles[-1].path, dig(original, *roles[-1].path))
    assert restore_edits(integration.kind, original, broken, cache, SETTINGS)["spec"] == stored["spec"]
    for wanted in wanted_gangs(
        StoredWorkload(read(integration.kind, broken, cache), record_of(stored)), cache, SETTINGS
    ):
        assert (
            not wanted.group or list(wanted.gang.counts) == [roles[-1].name] or roles[-1].name not in wanted.gang.counts
        )


def test_the_chart_knows_where_its_templates_are(integration, cache):
    """Otherwise an update that drops Gangkeeper's fields from one would be stored during an outage."""
    workload = read(integration.kind, example(integration), cache)
    patterns = [
        re.escape(f"spec.{one}").replace(r"\[\]", r"\[\d+\]").replace(r"\{\}", r"\.\w+")
        for one in integration.pods.templates
    ]
    for role in workload.roles if workload.editable is Editable.TEMPLATES else ():
        assert re.fullmatch("|".join(patterns), role.field())
