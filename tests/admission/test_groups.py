"""The controller, `check` and `status` agree on a workload's groups."""

from datetime import UTC, datetime

from hypothesis import given

from tests.core import SETTINGS, cache_of, check
from tests.manifests import limit_range, namespace, priority_class, queue
from tests.strategies import WORKLOADS
from webhook import workloads
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.watched import build_state
from webhook.model.kinds import Ref, kind_of
from webhook.model.tree import put
from webhook.status.report import report_on
from webhook.status.user_cache import UserCache

STATE = (priority_class("low", 1), priority_class("high", 2), limit_range(defaultRequest={"memory": "64Mi"}))


def watch_cache_with(*objects):
    cache = WatchCache(SETTINGS)
    for kind, store in cache.stores.items():
        own = [obj for obj in objects if kind_of(obj) is kind]
        keys = [(obj["metadata"].get("namespace", ""), obj["metadata"]["name"]) for obj in own]
        store._become(dict(zip(keys, map(store._entry, own), strict=True)), served=True)
    return cache


@given(WORKLOADS)
def test_the_controller_check_and_status_agree(workload):
    result = check(workload, *STATE)
    if result.errors:
        return
    from_the_server = {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    stored = put(result.obj, ("metadata",), result.obj["metadata"] | from_the_server)
    cache = watch_cache_with(namespace(), queue(), *STATE, stored)
    watched_workload = workloads.read(kind_of(stored), cache.get(Ref.to(kind_of(stored), stored)), cache)
    made = [group.manifest for group in build_state([watched_workload], (), cache, SETTINGS).groups.values()]
    first_stage = {gang.name for gang in result.gangs if not gang.members[0].role.after}
    assert first_stage <= {group["metadata"]["name"] for group in made}
    assert all(group in result.pod_groups for group in made)

    user_cache = UserCache(cache_of(*STATE, stored), set(), everywhere=False)
    report = report_on(kind_of(stored), stored, user_cache, SETTINGS, datetime.now(UTC))
    assert [(gang.name, gang.min_member) for gang in report.gangs] == [
        (group["metadata"]["name"], group["spec"]["minMember"]) for group in result.pod_groups
    ]
