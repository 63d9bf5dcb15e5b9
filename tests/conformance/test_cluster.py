"""The chart's webhook rules and RBAC are enough for every kind and scheduler, and no more than is switched on."""

import pytest

from tests.chart.helm import one, render
from tests.cluster import eventually
from tests.conformance.examples import EVERY_KIND, example, first_pods, first_roles, name_of
from tests.core import SETTINGS
from tests.manifests import job, namespace, owned_by, runtime
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.model import keys
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.offline.files import Manifest
from webhook.offline.results import results_for
from webhook.offline.state import FileCache
from webhook.schedulers import GROUPS, SCHEDULERS


def granted(rules, kind):
    matching = (rule for rule in rules if kind.group in rule["apiGroups"] and kind.plural in rule["resources"])
    return {verb for rule in matching for verb in rule.get("verbs", rule.get("operations"))}


def watched(settings):
    cache = WatchCache(settings)
    return {store.source.kind for store in (*cache.stores.values(), *cache.parts.values())}


def with_those_that_need(integration):
    creators = (each for each in EVERY_KIND if any(child.kind is integration.kind for child in each.children))
    return {integration, *(other for each in creators for other in with_those_that_need(each))}


def test_the_chart_grants_what_is_watched_and_written():
    rules = one(render(), "ClusterRole")["rules"]
    assert [kind.name for kind in watched(SETTINGS) if not granted(rules, kind) >= {"get", "list", "watch"}] == []
    assert [kind.group for kind in GROUPS if not granted(rules, kind) >= {"create", "patch", "delete"}] == []


@pytest.mark.parametrize("integration", EVERY_KIND, ids=name_of)
def test_a_kind_that_is_switched_off_is_neither_reviewed_nor_read(integration):
    values = {"kinds": dict.fromkeys(map(name_of, with_those_that_need(integration)), False)}
    objects, still_watched = render(values), watched(load_settings(values))
    rules = one(objects, "ClusterRole")["rules"]
    reviewed = [rule for hook in one(objects, "ValidatingWebhookConfiguration")["webhooks"] for rule in hook["rules"]]
    assert granted(reviewed, integration.kind) == set()
    assert all("watch" in granted(rules, kind) for kind in still_watched)
    assert integration.kind in still_watched or "list" not in granted(rules, integration.kind)


@pytest.mark.parametrize("integration", EVERY_KIND, ids=name_of)
def test_each_kind_is_reviewed_and_gets_its_group(integration, admin, ns):
    admin.apply(runtime(name="conformance"))
    obj = example(integration, namespace=ns)
    obj = put(obj, ("spec", "runtimeRef", "name"), "conformance") if "runtimeRef" in obj["spec"] else obj
    admin.dry_run(put(obj, ("metadata", "labels", f"{keys.PREFIX}typo"), "x"))
    assert any("UnknownKey" in warning for warning in admin.warnings)
    if not integration.pods.left:
        return
    stored = admin.create(obj)
    if integration.pods.are_watched:
        for pod in first_pods(stored):
            admin.create(owned_by(pod, stored))
    wanted = {record_of(stored).groups[role.name] for role in first_roles(stored)}  # Later stages have no group yet.
    kind = SCHEDULERS["volcano"].groups.kind
    assert eventually(lambda: {group["metadata"]["name"] for group in admin.list(kind, ns)} == wanted)


@pytest.mark.parametrize("scheduler", [each for each in SCHEDULERS.values() if each.groups], ids=name_of)
def test_each_scheduler_gets_its_group(scheduler, admin):
    """Each scheduler's queues look different. So the Job is admitted offline, and stored where nobody reviews it."""
    name = admin.namespace()
    cache = FileCache([Manifest("state", 1, namespace({keys.SCHEDULER: scheduler.name}, name=name))], whole=False)
    (result,) = results_for([Manifest("input", 1, job(namespace=name))], name, cache, SETTINGS, None)
    admin.create(result.obj)
    (group,) = eventually(lambda: admin.list(scheduler.groups.kind, name))
    assert group["spec"] == result.pod_groups[0]["spec"]
