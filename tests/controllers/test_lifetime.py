"""Requeues and time limits, with the real Job controller. The tests play the scheduler and the kubelets."""

import json
import time

import pytest

from tests.chart.helm import every, render
from tests.cluster import Cluster, Refused, eventually
from tests.controllers.kubelet import start_job, start_pod
from tests.manifests import GPU, job, jobset, manifest, owned_by, resource_quota, template, volcano_job
from tests.operator_manifests import pytorch_job
from tests.waiting import await_event, await_gangs, await_pods, settle
from webhook.lifetime.pods import parse_time
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of, dig, is_true, labels_of

QUIET = {"events": {"warnings": False, "waitingSeconds": 0}}
SOON = {keys.RECOVERY_TIMEOUT: "1s"}
NO_ROOM = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node is free"}


@pytest.fixture
def gangkeeper(leaderless):
    return leaderless


@pytest.fixture
def account(gangkeeper):
    token = gangkeeper.plane.service_account_token(gangkeeper.release.namespace, gangkeeper.release.name)
    with Cluster(gangkeeper.plane, token) as client:
        yield client


def lifetime_of(admin, workload):
    return json.loads(annotations_of(admin.get(workload)).get(keys.LIFETIME, "{}"))


def hold_of(admin, workload):
    return labels_of(admin.get(workload)).get(keys.SUSPENDED)


def label(admin, workload, key, value):
    admin.patch(workload, {"metadata": {"labels": {key: value}}})


def break_gang(admin, train):
    """One of its two pods runs, and the scheduler has no room for the other."""
    running, waiting = await_pods(admin, train, 2)
    admin.patch_status(waiting, {"conditions": [NO_ROOM]})
    return start_pod(admin, running)


def end_deleted_pods(admin, namespace):
    for pod in admin.list(kinds.POD, namespace, fields="status.phase=Running"):
        eventually(lambda pod=pod: admin.get(pod)["metadata"].get("deletionTimestamp"))
        admin.patch_status(pod, {"phase": "Failed"})


def test_a_broken_gang_is_suspended_until_its_pods_have_gone_and_a_new_leader_resumes_it(admin, ns, lead):
    manifest = job(namespace=ns, labels=SOON, backoffLimit=0, suspend=False)
    with lead(QUIET) as term:
        train = admin.apply(manifest)
        (group,) = await_gangs(admin, ns, 2)
        break_gang(admin, train)
        assert "no node is free" in await_event(admin, train, "BrokenGang")
        assert "1 of the 2 pods" in await_event(admin, train, "Requeued")
        eventually(lambda: "minResources" not in admin.get(group)["spec"])
        assert term.metrics.get_sample_value("gangkeeper_requeues_total") == 1
        eventually(lambda: term.metrics.get_sample_value("gangkeeper_most_requeues_in_a_row") == 1)
    assert admin.apply(manifest, force=True)["spec"]["suspend"]  # As a GitOps tool would.
    end_deleted_pods(admin, ns)
    assert hold_of(admin, train) == "requeue"
    with lead(QUIET) as term:
        await_event(admin, train, "Resumed")
        await_pods(admin, train, 2)
        assert hold_of(admin, train) is None
        assert not admin.get(train)["status"].get("failed")
        assert await_gangs(admin, ns, 2)[0]["metadata"]["uid"] == group["metadata"]["uid"]
        assert term.errors == []


def test_the_second_requeue_in_a_row_pauses_and_never_releases_the_job_at_once(admin, ns, lead):
    with lead(QUIET):
        train = admin.create(job(namespace=ns, labels=SOON))
        for count in (1, 2):
            break_gang(admin, train)
            eventually(lambda count=count: lifetime_of(admin, train).get("requeues") == count)
            end_deleted_pods(admin, ns)
        settle(admin, ns)
        assert hold_of(admin, train) == "requeue"
        label(admin, train, keys.RECOVERY_TIMEOUT, "never")
        await_pods(admin, train, 2)
        assert hold_of(admin, train) is None


def test_a_broken_gang_that_is_exempt_is_only_reported(admin, ns, lead):
    label(admin, manifest(kinds.NAMESPACE, ns), keys.RECOVERY_TIMEOUT, "1s")
    tolerant = template()
    tolerant["spec"]["containers"][0]["env"] = [{"name": "TORCHFT_LIGHTHOUSE", "value": "lighthouse:29510"}]
    with lead(QUIET) as term:
        train = admin.create(job(pod=tolerant, namespace=ns))
        break_gang(admin, train)
        assert "does not requeue it, because TORCHFT_LIGHTHOUSE" in await_event(admin, train, "BrokenGang")
        assert term.metrics.get_sample_value("gangkeeper_broken_gangs") == 1
        admin.delete(train)
        eventually(lambda: term.metrics.get_sample_value("gangkeeper_broken_gangs") == 0)
        assert term.calls["PATCH", "Job"] == 0


def test_a_gang_that_recovered_behind_a_frozen_watch_is_not_requeued(admin, ns, lead):
    with lead(QUIET) as term:
        train = admin.create(job(namespace=ns, labels={keys.RECOVERY_TIMEOUT: "4s"}))
        break_gang(admin, train)
        eventually(lambda: lifetime_of(admin, train).get("brokenSince"))
        term.frozen.add(kinds.JOB)
        start_pod(admin, *await_pods(admin, train, 1))
        eventually(lambda: not lifetime_of(admin, train))
        assert term.metrics.get_sample_value("gangkeeper_requeues_total") == 0


def test_a_job_that_runs_whole_or_waits_costs_no_call(admin, ns, lead):
    whole = admin.create(job(namespace=ns, labels=SOON))
    start_job(admin, whole, 2)
    await_pods(admin, admin.create(job(name="waits", namespace=ns, labels=SOON | {keys.TIME_LIMIT: "1h"})), 2)
    with lead(QUIET) as term:
        witness = admin.create(job(namespace=(other := admin.namespace({keys.MODE: "enforce"})), labels=SOON))
        term.namespaces.add(other)
        break_gang(admin, witness)
        await_event(admin, witness, "Requeued")
        assert {kind for _, kind in term.calls} <= {"PodGroup", "Event"}


def test_of_two_gangs_that_share_a_resource_quota_the_younger_gives_way(admin, ns, lead):
    older = admin.create(job(name="a", namespace=ns, labels=SOON, suspend=True))
    younger = admin.create(job(name="b", namespace=ns, labels=SOON, suspend=True))
    quota = admin.create(resource_quota({f"requests.{GPU}": "8"}, ns))
    eventually(lambda: dig(admin.get(quota), "status", "used"))
    admin.patch(younger, {"spec": {"parallelism": 1, "suspend": False}})
    await_pods(admin, younger, 1)
    admin.patch(quota, {"spec": {"hard": {f"requests.{GPU}": "16"}}})
    eventually(lambda: admin.get(quota)["status"]["hard"] == {f"requests.{GPU}": "16"})
    admin.patch(older, {"spec": {"suspend": False}})
    await_pods(admin, older, 1)
    admin.patch(younger, {"spec": {"parallelism": 2}})
    with lead(QUIET):
        assert "the older job/a holds" in await_event(admin, younger, "Requeued")
        await_pods(admin, older, 2)
        await_event(admin, younger, "Resumed")
        assert "requeues" not in lifetime_of(admin, older)


def test_the_wait_does_not_count_and_only_a_raised_limit_resumes_a_job(admin, ns, lead):
    with lead(QUIET) as term:
        train = admin.create(job(namespace=ns, labels={keys.TIME_LIMIT: "2s"}))
        eventually(lambda: time.time() > parse_time(train["metadata"]["creationTimestamp"]) + 3)
        placed_at = time.time()
        assert not lifetime_of(admin, train)
        for pod in await_pods(admin, train, 2):
            start_pod(admin, pod)
        assert "time limit of 2s" in await_event(admin, train, "TimeLimitReached")
        assert lifetime_of(admin, train)["stoppedAt"] >= placed_at + 2
        assert hold_of(admin, train) == "time-limit"
        end_deleted_pods(admin, ns)
        await_gangs(admin, ns)
        assert admin.patch(train, {"spec": {"suspend": False}})["spec"]["suspend"]
        assert term.metrics.get_sample_value("gangkeeper_time_limit_stops_total") == 1
    before = lifetime_of(admin, train)["runSeconds"]
    label(admin, train, keys.TIME_LIMIT, "1h")
    with lead(QUIET) as term:
        start_job(admin, train, 2)
        assert eventually(lambda: lifetime_of(admin, train).get("runningSince"))
        assert lifetime_of(admin, train)["runSeconds"] == before >= 2
        assert term.calls["PATCH", "Job"] == 2  # One to resume it, and one to start the clock.


def test_a_job_is_warned_before_its_limit(admin, ns, lead):
    with lead(QUIET):
        train = admin.create(job(1, namespace=ns, labels={keys.TIME_LIMIT: "6s"}))
        start_job(admin, train, 1)
        assert "their logs go with them" in await_event(admin, train, "TimeLimitNear")


def test_naming_a_jobset_as_its_owner_does_not_stop_a_jobs_clock(admin, ns, lead):
    owner = admin.create(jobset(name="other", namespace=ns, suspend=True))
    with lead(QUIET):
        train = admin.create(owned_by(job(1, namespace=ns, labels={keys.TIME_LIMIT: "1s"}), owner))
        start_pod(admin, *await_pods(admin, train, 1))
        await_event(admin, train, "TimeLimitReached")


def test_the_job_of_another_controller_is_failed_at_its_limit(admin, ns, lead):
    owner = admin.create(manifest(kinds.CONFIG_MAP, "owner", ns))
    with lead(QUIET):
        train = admin.create(owned_by(job(1, namespace=ns, labels={keys.TIME_LIMIT: "1s"}), owner))
        start_pod(admin, *await_pods(admin, train, 1))
        assert "has failed it" in await_event(admin, train, "TimeLimitReached")
        end_deleted_pods(admin, ns)
        eventually(lambda: is_true(admin.get(train), "Failed"))
        await_gangs(admin, ns)
        assert hold_of(admin, train) is None


def test_a_clock_that_cannot_be_read_stops_no_job_and_is_reported(admin, account, ns, lead):
    train = admin.create(job(1, namespace=ns, labels={keys.TIME_LIMIT: "1s"}))
    forged = json.dumps({"version": 1, "uid": train["metadata"]["uid"], "runSeconds": 10**6})
    annotate = {"metadata": {"annotations": {keys.LIFETIME: forged}}}
    assert keys.LIFETIME not in annotations_of(admin.patch(train, annotate))
    account.patch(train, annotate)
    start_job(admin, train, 1)
    with lead(QUIET) as term:
        assert "more time than the job has existed" in await_event(admin, train, "UnreadableClock")
        settle(admin, ns)
        assert term.calls["PATCH", "Job"] == 0


def test_the_service_account_can_change_nothing_else_about_a_workload(admin, account, ns):
    ours, theirs = admin.create(job(namespace=ns)), admin.create(job(namespace=admin.namespace()))
    paused = admin.create(job(name="paused", namespace=ns, suspend=True))
    pytorch, volcano = admin.create(pytorch_job(namespace=ns)), admin.create(volcano_job(namespace=ns))
    hold = {"metadata": {"labels": {keys.SUSPENDED: "requeue"}}}
    for workload, patch, refusal in [
        (theirs, hold | {"spec": {"suspend": True}}, "that it has admitted"),
        (ours, {"spec": {"suspend": True}}, "must label"),
        (paused, {"spec": {"suspend": False}}, "may resume only"),
        (ours, {"spec": {"parallelism": 1}}, "only suspend"),
        (ours, {"spec": {"activeDeadlineSeconds": 60}}, "only suspend"),
        (ours, {"metadata": {"labels": {keys.TIME_LIMIT: "1h"}}}, "metadata"),
        (ours, {"metadata": {"annotations": {keys.DECISION: None}}}, "metadata"),
        (ours, {"metadata": {"finalizers": ["example.com/stay"]}}, "metadata"),
        (pytorch, {"spec": {"runPolicy": {"backoffLimit": 1}}}, "only suspend"),
        (pytorch, {"spec": {"runPolicy": {"suspend": True}}}, "must label"),
        (volcano, {"spec": {"minAvailable": 1}}, "only suspend"),
    ]:
        with pytest.raises(Refused, match=refusal):
            account.patch(workload, patch)
    assert account.patch(pytorch, hold | {"spec": {"runPolicy": {"suspend": True}}})["spec"]["runPolicy"]["suspend"]
    assert labels_of(account.patch(volcano, hold))[keys.SUSPENDED]


@pytest.mark.parametrize("granted", [False, True])
def test_a_chart_value_withholds_the_right_to_change_workloads(granted):
    manifests = render({"lifetime": {"suspendWorkloads": granted}})
    rules = [rule for role in every(manifests, "ClusterRole") for rule in role["rules"]]
    written = {plural for rule in rules if {"patch", "create"} & set(rule["verbs"]) for plural in rule["resources"]}
    policies = {policy["metadata"]["name"] for policy in every(manifests, "ValidatingAdmissionPolicy")}
    assert {name in written for name in ("jobs", "jobsets", "trainjobs", "rayjobs", "commands")} == {granted}
    assert {name in policies for name in ("gangkeeper-lifetime", "gangkeeper-commands")} == {granted}


def test_a_gang_with_no_ready_pod_is_found_by_the_diagnosis_of_waiting_jobs(admin, ns, lead):
    """Nothing sets its group's phase here, as under KAI. So no watch shows that its pods have nodes."""
    train = admin.create(job(namespace=ns, labels=SOON))
    waiting = {"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    for pod in await_pods(admin, train, 2):
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": f"node-{pod['metadata']['uid']}"}}
        admin.request("POST", f"/api/v1/namespaces/{ns}/pods/{pod['metadata']['name']}/binding", json=binding)
        admin.patch_status(pod, {"containerStatuses": [waiting]})
    with lead({"events": {"waitingSeconds": 1}}):
        assert 'cannot pull the image "trainer:1"' in await_event(admin, train, "Requeued")
