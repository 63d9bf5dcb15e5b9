"""The leader does no harm, and little work, while its writes are refused or its watches are refused or frozen."""

import time
from contextlib import contextmanager

import pytest

from tests.cluster import eventually
from tests.controllers.kubelet import start_job
from tests.manifests import job, jobset, resource_quota, role
from tests.operator_manifests import pod_of, pytorch_job
from tests.waiting import await_event, await_gangs, groups_in, settle
from webhook.model import keys, kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import annotations_of, dig

CLUSTER_ROLE = Kind("rbac.authorization.k8s.io", ("v1",), "ClusterRole", "clusterroles", namespaced=False)
QUIET = {"events": {"warnings": False, "waitingSeconds": 0}}


@pytest.fixture
def gangkeeper(leaderless):
    return leaderless


@pytest.fixture
def refusing(gangkeeper, admin):
    """Take some verbs on one kind from Gangkeeper's role."""

    @contextmanager
    def refuse(kind, *verbs):
        ref = Ref(CLUSTER_ROLE, gangkeeper.release.name)
        rules, narrowed = admin.get(ref)["rules"], []
        for rule in rules:
            for group in rule["apiGroups"]:
                for plural in rule["resources"]:
                    taken = verbs if (group, plural) == (kind.group, kind.plural) else ()
                    if left := [verb for verb in rule["verbs"] if verb not in taken]:
                        narrowed.append(rule | {"apiGroups": [group], "resources": [plural], "verbs": left})
        admin.patch(ref, {"rules": narrowed})
        try:
            yield
        finally:
            admin.patch(ref, {"rules": rules})

    return refuse


def uids(groups):
    return [group["metadata"]["uid"] for group in groups]


def test_refused_creates_are_paced_and_logged_once_and_delay_no_other_namespace(admin, ns, lead, caplog):
    quota = admin.create(resource_quota({f"count/podgroups.{kinds.VOLCANO_GROUP.group}": "0"}, ns))
    eventually(lambda: dig(admin.get(quota), "status", "used"))
    jobs = [admin.create(job(1, name=f"sweep-{index}", namespace=ns)) for index in range(60)]
    other = admin.namespace({keys.MODE: "enforce"})
    began = time.monotonic()
    with lead(QUIET, others=[other]) as term:
        admin.create(job(namespace=other))
        await_gangs(admin, other, 2)
        assert "exceeded quota" in await_event(admin, jobs[0], "PodGroupFailed")
        eventually(lambda: term.calls["POST", "PodGroup"] >= 45)
        # Each of the 16 workers can make one call before the first refusal is known.
        assert term.calls["POST", "PodGroup"] <= 16 + 4 + 5 * (time.monotonic() - began)
        assert len([line for line in caplog.messages if "exceeded quota" in line]) == 1
        admin.delete(quota)
        await_gangs(admin, ns, *[1] * len(jobs))


def test_groups_that_something_keeps_deleting_come_back_at_the_pace_of_retries(admin, ns, lead):
    for index in range(10):
        admin.create(job(1, name=f"job-{index}", namespace=ns))

    def delete_every_group():
        admin.request("DELETE", f"/apis/{kinds.VOLCANO_GROUP.api_version}/namespaces/{ns}/podgroups")
        return term.calls["POST", "PodGroup"] >= 40

    began = time.monotonic()
    with lead(QUIET) as term:
        eventually(delete_every_group)
        # Each group is made, and made again once, without waiting. Every later time costs a read and a write.
        assert 2 * (term.calls["POST", "PodGroup"] - 20) <= 8 + 5 * (time.monotonic() - began)
        await_gangs(admin, ns, *[1] * 10)


@pytest.mark.parametrize("verbs", [("list", "watch"), ("watch",)])
def test_a_deleted_jobs_group_is_not_created_again_while_jobs_cannot_be_watched(admin, ns, lead, refusing, verbs):
    with lead(QUIET, watch_seconds=2) as term:
        stored = admin.create(job(namespace=ns))
        await_gangs(admin, ns, 2)
        with refusing(kinds.JOB, *verbs):
            eventually(lambda: term.cache.is_failing(kinds.JOB))
            admin.delete(stored)
            await_gangs(admin, ns)
            admin.create(job(3, name="meanwhile", namespace=ns))
            settle(admin, ns)
            assert term.calls["POST", "PodGroup"] == 2  # The second is for the Pod of `settle`.
        await_gangs(admin, ns, 3)


def test_a_deleted_jobs_group_is_not_created_again_while_the_watch_on_jobs_is_frozen(admin, ns, lead):
    with lead(QUIET) as term:
        stored = admin.create(job(namespace=ns))
        await_gangs(admin, ns, 2)
        term.frozen.add(kinds.JOB)
        admin.delete(stored)
        eventually(lambda: term.calls["GET", "Job"] >= 3)
        assert term.calls["POST", "PodGroup"] == 1
    assert groups_in(admin, ns) == []


def test_a_new_leader_that_cannot_list_podgroups_creates_none(admin, ns, lead, refusing):
    with lead(QUIET):
        admin.create(job(namespace=ns))
        before = await_gangs(admin, ns, 2)
    other = admin.namespace({keys.MODE: "enforce", keys.SCHEDULER: "coscheduling"})
    with refusing(kinds.VOLCANO_GROUP, "list", "watch"), lead(QUIET, others=[other]) as term:
        admin.create(job(namespace=other))
        await_gangs(admin, other, 2, kind=kinds.COSCHEDULING_GROUP)
    assert term.calls == {}
    assert uids(groups_in(admin, ns)) == uids(before)


def test_a_new_leader_that_cannot_list_a_kind_leaves_its_groups_alone(admin, ns, lead, refusing):
    with lead(QUIET):
        admin.create(jobset(namespace=ns))
        before = await_gangs(admin, ns, 2)
    with refusing(kinds.JOB_SET, "list", "watch"), lead(QUIET) as term:
        settle(admin, ns)
    assert not term.calls["GET", "JobSet"]
    assert uids(groups_in(admin, ns)) == uids(before)


def test_a_gang_that_starts_while_the_watch_on_podgroups_is_frozen_is_not_paused(admin, ns, lead):
    stages = role("workers", 2), role("launcher", 1, after={"workers": "Ready"})
    with lead(QUIET):
        admin.create(jobset(*stages, namespace=ns))
        (group,) = await_gangs(admin, ns, 2)
    admin.patch_status(group, {"phase": "Inqueue"})

    def start_unseen(term):
        term.frozen.add(kinds.VOLCANO_GROUP)
        admin.patch_status(group, {"phase": "Running"})

    with lead(QUIET | {"podGroups": {"holdSeconds": 1}}, on_standby=start_unseen) as term:
        eventually(lambda: term.calls["GET", "PodGroup"] >= 3)
    assert not term.calls["DELETE", "PodGroup"]
    assert not admin.list(kinds.EVENT, ns, fields="reason=ReservationPaused")


@pytest.mark.parametrize(("build", "kind"), [(job, kinds.JOB), (jobset, kinds.JOB_SET)])
def test_a_workload_that_was_resumed_while_its_watch_was_frozen_keeps_its_group(admin, ns, lead, build, kind):
    stored = admin.create(build(namespace=ns, suspend=True))

    def resume_under_the_old_leader(term):
        term.frozen.add(kind)
        with lead(QUIET):
            admin.patch(stored, {"spec": {"suspend": False}})
            await_gangs(admin, ns, 2)

    with lead(QUIET, on_standby=resume_under_the_old_leader) as term:
        eventually(lambda: term.calls["GET", kind.name] >= 3)
    assert not term.calls["DELETE", "PodGroup"]


def test_a_job_that_started_while_the_watch_on_jobs_was_frozen_keeps_its_group(admin, ns, lead):
    def start_under_the_old_leader(term):
        term.frozen.add(kinds.JOB)
        with lead(QUIET):
            start_job(admin, admin.create(job(namespace=ns)), 2)
            await_gangs(admin, ns, 2)

    with lead(QUIET, on_standby=start_under_the_old_leader) as term:
        eventually(lambda: term.calls["GET", "Job"] >= 3)
    assert not term.calls["DELETE", "PodGroup"]


def test_an_operators_gang_keeps_its_group_while_the_watch_on_its_pods_is_frozen(admin, ns, lead):
    stored = admin.create(pytorch_job(namespace=ns))

    def start_under_the_old_leader(term):
        term.frozen.add(kinds.POD)
        with lead(QUIET):
            admin.create(pod_of(stored, "worker"))
            eventually(lambda: groups_in(admin, ns))

    with lead(QUIET, on_standby=start_under_the_old_leader) as term:
        eventually(lambda: term.calls["GET", "Pod"] >= 3)
    assert not term.calls["DELETE", "PodGroup"]


def test_the_leader_names_a_failing_watch_on_its_lease(gangkeeper, admin, refusing):
    lease, replica = Ref(kinds.LEASE, gangkeeper.release.name, gangkeeper.release.namespace), gangkeeper.replica
    held_by_the_test = admin.get(lease)["spec"]

    def named():
        return annotations_of(admin.get(lease)).get(keys.FAILING_WATCHES) or ""

    try:
        with refusing(kinds.JOB, "watch"):
            replica.stop()
            admin.patch(lease, {"spec": {"holderIdentity": ""}})
            replica.start()
            eventually(lambda: "jobs.batch" in named())
        eventually(lambda: not named())
    finally:
        admin.patch(lease, {"spec": held_by_the_test})
        eventually(lambda: not gangkeeper.metric("gangkeeper_leader"))
