"""The Events that tell a researcher of admission's warnings, and of why a workload waits."""

import asyncio
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.cluster import eventually
from tests.manifests import GPU, bare_pod, child_job, group_pod, job, jobset, tpu7x
from tests.operations.background import Background
from tests.waiting import await_event, await_gangs, await_pods, open_queue
from webhook.admission.stored import warnings_for
from webhook.cluster.client import Client
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.submitted import SubmittedWorkloads
from webhook.controllers.waiting_events import WaitingEvents
from webhook.controllers.warning_events import WarningEvents
from webhook.model import keys, kinds
from webhook.model.cache import EmptyCache
from webhook.model.kinds import Ref
from webhook.model.settings import Settings

SETTINGS = Settings.from_values({"events": {"waitingSeconds": 2}})
MISSPELT = {"gangkeeper.io/queu": "default"}


def events_on(admin, obj, prefix):
    metadata = obj["metadata"]
    events = admin.list(kinds.EVENT, metadata["namespace"], fields=f"involvedObject.uid={metadata['uid']}")
    return [each for each in events if each["metadata"]["name"].startswith(f"gangkeeper-{prefix}-")]


def await_causes(admin, obj, *causes):
    def check():
        events = events_on(admin, obj, "waiting")
        assert [each["reason"] for each in events] == list(causes), events
        return events[-1]["message"]

    return eventually(check)


@pytest.fixture
def leader(gangkeeper, ns, tmp_path):
    """Runs a second, less patient controller for one namespace, with the chart's rights. It counts its calls."""
    token = gangkeeper.plane.service_account_token(gangkeeper.release.namespace, gangkeeper.release.name)
    kubeconfig = gangkeeper.plane.write_kubeconfig(tmp_path / "leader", token)

    @contextmanager
    def lead(since=None):
        calls, errors = Counter(), []

        class Counting(Client):
            async def _call(self, method, ref, *arguments, **options):
                calls[method, ref.kind.name] += ref.namespace == ns
                return await super()._call(method, ref, *arguments, **options)

        async def main():
            async with await Counting.connect(str(kubeconfig)) as client, asyncio.TaskGroup() as tasks:
                cache = WatchCache(SETTINGS)
                tasks.create_task(cache.run(client))
                await cache.wait_until_ready()
                parts, on_error = (client, cache, SETTINGS), lambda: errors.append(1)
                controller = WarningEvents(*parts, since, on_error) if since else WaitingEvents(*parts, on_error)
                submitted = SubmittedWorkloads(*parts, on_error)
                submitted.listeners.append(lambda change: change.ref.namespace == ns and controller.notice(change))
                tasks.create_task(submitted.run())
                tasks.create_task(controller.run())

        with Background(main):
            yield calls
        assert not errors

    return lead


def test_each_warning_becomes_an_event_on_the_stored_workload_and_a_dry_run_leaves_none(admin, ns):
    admin.dry_run(job(name="dry", namespace=ns, labels=MISSPELT))
    stored = admin.create(job(pod=tpu7x(), namespace=ns, labels=MISSPELT))
    shown = list(admin.warnings)
    await_event(admin, stored, "TpuSplit")
    events = eventually(lambda: len(found := events_on(admin, stored, "warning")) == len(shown) and found)
    assert sorted(f"{each['message']} [{each['reason']}]" for each in events) == sorted(shown)
    assert "UnknownKey" in admin.kubectl("describe", "job", "train", "-n", ns).stdout
    assert not admin.list(kinds.EVENT, ns, fields="involvedObject.name=dry")


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_a_workload_with_no_record_is_told_what_enforce_would_refuse(admin, mode):
    namespace = admin.namespace({keys.MODE: mode})
    for make in (job, jobset):
        stored = admin.create(make(namespace=namespace, labels={keys.QUEUE: "defalt"}))
        assert "enforce would refuse this" in await_event(admin, stored, "QueueNotFound")


def test_a_node_that_the_scheduler_chose_is_no_warning(admin, ns):
    pod = admin.create(bare_pod(namespace=ns))
    binding = {"metadata": {"name": "solo"}, "target": {"name": "node"}}
    admin.request("POST", f"/api/v1/namespaces/{ns}/pods/solo/binding", json=binding)
    assert warnings_for(kinds.POD, admin.get(pod), EmptyCache(), SETTINGS) == []


def test_a_new_leader_repeats_no_warning_and_leaves_older_workloads_alone(admin, ns, leader):
    old = admin.create(job(name="old", namespace=ns, labels=MISSPELT))
    await_event(admin, old, "UnknownKey")
    since = time.time() + 3  # The controller allows for clocks that differ by two seconds.
    eventually(lambda: time.time() > since)
    new = admin.create(job(name="new", namespace=ns, labels=MISSPELT))
    await_event(admin, new, "UnknownKey")
    before = events_on(admin, new, "warning")
    with leader(since) as calls:
        eventually(lambda: calls["POST", "Event"] >= len(before))
    assert calls["GET", "Job"] == 1
    assert events_on(admin, new, "warning") == before


def test_a_waiting_workload_gets_an_event_for_each_change_of_cause_and_no_other(admin, ns, leader):
    queue = open_queue(admin, capability={GPU: "16"})
    admin.patch_status(Ref(kinds.QUEUE, queue), {"allocated": {GPU: "8"}})
    stored = admin.create(jobset(namespace=ns, labels={keys.QUEUE: queue}))
    await_gangs(admin, ns, 2)
    with leader() as calls:
        assert "has made no Job" in await_causes(admin, stored, "NotCreated")
    child = admin.create(child_job(stored, "workers"))
    await_pods(admin, child, 2)
    with leader():
        message = await_causes(admin, stored, "NotCreated", "QueueFull")
    assert "8 of the queue's 16 are in use. Wait for other jobs" in message

    with leader() as calls:
        eventually(lambda: calls["GET", "JobSet"] >= 3)
        assert not calls["POST", "Event"]
        admin.patch_status(Ref(kinds.QUEUE, queue), {"state": "Closed"})
        await_causes(admin, stored, "NotCreated", "QueueFull", "Invalid")
        admin.patch_status(Ref(kinds.QUEUE, queue), {"state": "Open"})
        await_causes(admin, stored, "NotCreated", "QueueFull", "Invalid", "QueueFull")
    assert not events_on(admin, child, "waiting")


def test_a_running_workload_is_read_once_and_a_group_of_pods_is_one_workload(admin, ns, leader):
    running = admin.create(job(1, namespace=ns))
    [pod] = await_pods(admin, running, 1)
    name = pod["metadata"]["name"]
    # Kubernetes deletes a missing node's pods 40 s after it first sees that name, so no other test may have used it.
    binding = {"metadata": {"name": name}, "target": {"name": f"node-of-{ns}"}}
    admin.request("POST", f"/api/v1/namespaces/{ns}/pods/{name}/binding", json=binding)
    admin.patch_status(pod, {"phase": "Running"})
    first, second = (admin.create(group_pod(3, name=each, namespace=ns)) for each in "ab")
    await_gangs(admin, ns, 1, 3)
    with leader() as calls:
        assert "2 of 3 pods exist" in await_causes(admin, first, "NotCreated")
        eventually(lambda: calls["GET", "Pod"] >= 9)
    assert calls["GET", "Job"] == 1
    assert events_on(admin, running, "waiting") == events_on(admin, second, "waiting") == []
