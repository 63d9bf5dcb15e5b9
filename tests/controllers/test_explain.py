"""The Events that tell a researcher of admission's warnings, and of why a workload waits."""

import pytest

from tests.cluster import eventually
from tests.controllers.kubelet import start_job, start_pod
from tests.manifests import GPU, bare_pod, child_job, group_pod, job, jobset, template, tpu7x
from tests.waiting import await_event, await_gangs, await_pods, open_queue
from webhook.admission.stored import warnings_for
from webhook.config.settings import load_settings
from webhook.controllers import compact_lists, explain
from webhook.model import keys, kinds
from webhook.model.cache import EmptyCache
from webhook.model.kinds import Ref

IMPATIENT = {"events": {"waitingSeconds": 2}}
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
def gangkeeper(leaderless):
    return leaderless


@pytest.fixture
def full_queue(admin):
    queue = open_queue(admin, capability={GPU: "16"})
    admin.patch_status(Ref(kinds.QUEUE, queue), {"allocated": {GPU: "12"}})
    return queue


@pytest.fixture
def settled(admin, ns, lead):
    """Create a workload, and wait for its PodGroup and a Job's pods, so that it passes through no other cause."""

    def create(manifest, pods):
        with lead({"events": {"waitingSeconds": 0}}):
            stored = admin.create(manifest)
            await_gangs(admin, ns, *[pods] * bool(pods))
        if pods and stored["kind"] == "Job":
            await_pods(admin, stored, pods)
        return stored

    return create


def await_warnings(admin, obj, count):
    return eventually(lambda: len(events := events_on(admin, obj, "warning")) == count and events)


def test_each_warning_becomes_an_event_on_the_stored_workload_and_a_dry_run_leaves_none(admin, ns, lead):
    with lead():
        admin.dry_run(job(name="dry", namespace=ns, labels=MISSPELT))
        stored = admin.create(job(pod=tpu7x(), namespace=ns, labels=MISSPELT))
        shown = list(admin.warnings)
        events = await_warnings(admin, stored, len(shown))
    assert sorted(f"{each['message']} [{each['reason']}]" for each in events) == sorted(shown)
    assert "UnknownKey" in admin.kubectl("describe", "job", "train", "-n", ns).stdout
    assert not admin.list(kinds.EVENT, ns, fields="involvedObject.name=dry")


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_a_workload_with_no_record_is_told_what_enforce_would_refuse(admin, mode, lead):
    namespace = admin.namespace({keys.MODE: mode})
    with lead(others=[namespace]):
        for make in (job, jobset):
            stored = admin.create(make(namespace=namespace, labels={keys.QUEUE: "defalt"}))
            assert "enforce would refuse this" in await_event(admin, stored, "QueueNotFound")


def test_a_node_that_the_scheduler_chose_is_no_warning(admin, ns):
    pod = start_pod(admin, admin.create(bare_pod(namespace=ns)))
    assert warnings_for(kinds.POD, pod, EmptyCache(), load_settings({})) == []


def test_a_new_leader_writes_the_warnings_that_are_missing_and_reads_no_other_workload(admin, ns, lead):
    two = MISSPELT | {"gangkeeper.io/gangg": "never"}
    told, half_told = (admin.create(job(name=name, namespace=ns, labels=two)) for name in ("told", "half-told"))
    with lead():
        before = await_warnings(admin, told, 2)
        lost = await_warnings(admin, half_told, 2)[0]
    admin.delete(lost)
    untold = admin.create(job(name="untold", namespace=ns, labels=two))
    with lead() as term:
        await_warnings(admin, half_told, 2)
        await_warnings(admin, untold, 2)
    assert term.calls["GET", "Job"] == 2
    assert events_on(admin, told, "warning") == before


def test_a_waiting_workload_gets_an_event_for_each_change_of_cause_and_no_other(admin, ns, lead, settled, full_queue):
    stored = settled(jobset(namespace=ns, labels={keys.QUEUE: full_queue}), 2)
    with lead(IMPATIENT):
        assert "has made no Job" in await_causes(admin, stored, "NotCreated")
    child = admin.create(child_job(stored, "workers"))
    await_pods(admin, child, 2)
    with lead(IMPATIENT):
        message = await_causes(admin, stored, "NotCreated", "QueueFull")
    assert "12 of the queue's 16 are in use. Wait for other jobs" in message

    with lead(IMPATIENT) as term:
        eventually(lambda: term.calls["GET", "JobSet"] >= 3)
        assert not term.calls["POST", "Event"]
        admin.patch_status(Ref(kinds.QUEUE, full_queue), {"state": "Closed"})
        await_causes(admin, stored, "NotCreated", "QueueFull", "Invalid")
        admin.patch_status(Ref(kinds.QUEUE, full_queue), {"state": "Open"})
        await_causes(admin, stored, "NotCreated", "QueueFull", "Invalid", "QueueFull")
    assert not events_on(admin, child, "waiting")
    assert not term.errors


def test_a_job_that_waits_again_for_the_same_cause_gets_a_second_event(admin, ns, lead, settled, full_queue):
    stored = settled(job(1, namespace=ns, labels={keys.QUEUE: full_queue}), 1)
    with lead(IMPATIENT):
        await_causes(admin, stored, "QueueFull")
        (pod,) = start_job(admin, stored, 1)
        # The leader has seen the first job run by the time that it has explained a later one.
        await_causes(admin, admin.create(job(name="later", namespace=ns, suspend=True)), "Suspended")
        admin.patch_status(pod, {"phase": "Failed"})
        eventually(lambda: [each["reason"] for each in events_on(admin, stored, "waiting")].count("QueueFull") == 2)


@pytest.mark.parametrize(("suspend", "cause"), [(False, "QueueFull"), (True, "Suspended")])
def test_an_event_is_renewed_before_it_expires_also_by_a_new_leader(
    admin, ns, lead, settled, full_queue, monkeypatch, suspend, cause
):
    stored = settled(job(namespace=ns, labels={keys.QUEUE: full_queue}, suspend=suspend), 0 if suspend else 2)
    with lead(IMPATIENT):
        await_causes(admin, stored, cause)
    monkeypatch.setattr(explain, "RENEW_AFTER", 2)
    with lead(IMPATIENT):
        eventually(lambda: len(events_on(admin, stored, "waiting")) >= 3)
    assert {each["reason"] for each in events_on(admin, stored, "waiting")} == {cause}


def test_a_new_leader_makes_no_call_for_workloads_that_run_whole(admin, ns, lead):
    with lead():
        plain, owner = admin.create(job(namespace=ns)), admin.create(jobset(name="set", namespace=ns))
        members = [admin.create(group_pod(2, name=name, namespace=ns)) for name in "ab"]
        await_gangs(admin, ns, 2, 2, 2)
    start_job(admin, plain, 2)
    start_job(admin, admin.create(child_job(owner, "workers")), 2)
    for member in members:
        start_pod(admin, member)
    other = admin.namespace({keys.MODE: "enforce"})
    with lead(IMPATIENT, others=[other]) as term:
        await_causes(admin, admin.create(jobset(name="later", namespace=other)), "NotCreated")
    assert term.calls == {}


def test_a_group_of_pods_is_one_workload(admin, ns, lead):
    first, second = (admin.create(group_pod(3, name=each, namespace=ns)) for each in "ab")
    with lead(IMPATIENT):
        assert "2 of 3 pods exist" in await_causes(admin, first, "NotCreated")
    assert events_on(admin, second, "waiting") == []


def test_like_jobs_are_diagnosed_once_and_an_unlike_one_by_itself(admin, ns, lead, full_queue):
    def submit(name, **pod_fields):
        pod = template(**pod_fields)
        pod["spec"]["containers"][0]["args"] = [f"--run={name}"]
        return admin.create(job(1, pod, name=name, namespace=ns, labels={keys.QUEUE: full_queue}))

    with lead({"events": {"waitingSeconds": 0}}):
        sweep = [submit(f"sweep-{index}") for index in range(20)]
        gated = submit("gated", schedulingGates=[{"name": "example.com/hold"}])
        await_gangs(admin, ns, *[1] * 21)
    eventually(lambda: all(each["status"].get("active") for each in admin.list(kinds.JOB, ns)))
    with lead({"events": {"waitingSeconds": 12}}) as term:
        for stored in sweep:
            await_causes(admin, stored, "QueueFull")
        await_causes(admin, gated, "Gated")
    assert term.calls["GET", "Pod"] < len(sweep) / 2


def test_a_job_with_more_pods_than_fit_in_memory_still_gets_an_event(admin, ns, lead, monkeypatch):
    monkeypatch.setattr(compact_lists, "_MOST_BYTES", 20_000)
    stored = admin.create(job(10, namespace=ns))
    await_pods(admin, stored, 10)
    with lead(IMPATIENT):
        assert "gangkeeper status" in await_causes(admin, stored, "Unknown")


def test_a_job_with_over_2000_pods_is_told_its_cause(admin, ns, lead):
    queue = open_queue(admin, capability={GPU: "2001"})
    admin.patch_status(Ref(kinds.QUEUE, queue), {"allocated": {GPU: "1"}})
    with lead({"events": {"waitingSeconds": 0}}):
        stored = admin.create(job(2001, template(gpus=1), namespace=ns, labels={keys.QUEUE: queue}))
        eventually(lambda: admin.get(stored)["status"].get("active") == 2001, timeout=300, interval=1)
    with lead(IMPATIENT):
        await_causes(admin, stored, "QueueFull")
