"""The sandbox has no kubelet, so these tests write the statuses that one would report."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.chart.helm import every, render
from tests.cluster import Cluster, Refused, eventually, unique
from tests.manifests import TPU, bare_pod, container, job, template, tpu7x
from tests.waiting import await_event, await_pods
from webhook.controllers.twins import GRACE_SECONDS, grace_left
from webhook.model import keys
from webhook.model.tree import put

LONG_AGO = "2020-01-01T00:00:00Z"


def report(cluster, pod, *exit_codes, finished_at=LONG_AGO):
    """Give each container its exit code, or None if it is running."""
    statuses = []
    for each, code in zip(pod["spec"]["containers"], exit_codes, strict=True):
        state = {"running": {}} if code is None else {"terminated": {"exitCode": code, "finishedAt": finished_at}}
        statuses.append({"name": each["name"], "state": state})
    return cluster.patch_status(pod, {"phase": "Running", "containerStatuses": statuses})


def deadline_of(cluster, pod):
    return cluster.get(pod)["spec"].get("activeDeadlineSeconds")


def create_pod(cluster, namespace, pod=None, **options):
    return cluster.create(bare_pod(pod or tpu7x(), name=unique("pod"), namespace=namespace, **options))


def await_failing(cluster, pod):
    assert eventually(lambda: deadline_of(cluster, pod) == 1)


def test_a_jobs_pod_is_failed_when_one_twin_crashes_even_if_it_has_a_deadline(admin, ns):
    with_deadline = put(tpu7x(), ("spec", "activeDeadlineSeconds"), 86400)
    healthy, crashed = await_pods(admin, admin.create(job(pod=with_deadline, namespace=ns)), 2)
    report(admin, healthy, None, None)
    report(admin, crashed, None, 3)
    await_failing(admin, crashed)
    assert '"main-2" failed with exit code 3, but its twin "main"' in await_event(admin, crashed, "TpuTwinFailed")
    assert deadline_of(admin, healthy) == 86400


def test_pods_that_need_no_help_are_left_alone(admin, ns):
    split_by_hand = template(container({TPU: "2"}), container({TPU: "2"}, name="other"))
    no_tpus = template(container(), container(name="other"))
    restarting = put(tpu7x(), ("spec", "restartPolicy"), "OnFailure")
    left_alone = [
        report(admin, create_pod(admin, ns), 0, None),
        report(admin, create_pod(admin, ns, restarting), 1, None),
        report(admin, create_pod(admin, ns, split_by_hand), 1, None),
        report(admin, create_pod(admin, admin.namespace(), no_tpus, labels={keys.SPLIT: "true"}), 1, None),
    ]
    await_failing(admin, report(admin, create_pod(admin, ns), 1, None))  # The controller has now seen the others.
    assert [deadline_of(admin, pod) for pod in left_alone] == [None] * len(left_alone)


def test_the_pod_is_failed_when_the_grace_ends_and_not_before(admin, ns):
    now = datetime.now(UTC).replace(microsecond=0)
    grace = timedelta(seconds=GRACE_SECONDS)
    fresh = report(admin, create_pod(admin, ns), 1, None, finished_at=now.isoformat())
    older = report(admin, create_pod(admin, ns), 1, None, finished_at=(now - grace + timedelta(seconds=3)).isoformat())
    await_failing(admin, older)
    assert deadline_of(admin, fresh) is None or datetime.now(UTC) >= now + grace  # The machine may have been slow.


def test_a_refusal_is_reported_and_retried(admin, ns):
    pod = create_pod(admin, ns)
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}  # A deadline moves a pod into this scope.
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "short", "namespace": ns}, "spec": spec}
    admin.create(quota)
    eventually(lambda: admin.get(quota)["status"].get("used"))
    report(admin, pod, 1, None)
    assert "quota" in await_event(admin, pod, "TpuTwinNotStopped")
    admin.delete(quota)
    await_failing(admin, pod)


def test_the_service_account_can_change_nothing_else_about_a_pod(gangkeeper, admin, ns):
    split, other = create_pod(admin, ns), create_pod(admin, ns, template())
    token = gangkeeper.plane.service_account_token(gangkeeper.release.namespace, gangkeeper.release.name)
    with Cluster(gangkeeper.plane, token) as account:
        for pod, patch, refusal in [
            (other, {"spec": {"activeDeadlineSeconds": 1}}, "only pods that have the label"),
            (other, {"metadata": {"labels": {keys.SPLIT: "true"}}}, "only pods that have the label"),
            (split, {"spec": {"containers": [{"name": "main", "image": "other:1"}]}}, "only a pod's activeDeadline"),
            (split, {"metadata": {"labels": {"app": "other"}}}, "only a pod's activeDeadline"),
        ]:
            with pytest.raises(Refused, match=refusal):
                account.patch(pod, patch, "strategic")


@pytest.mark.parametrize(("tpu", "granted"), [({"failCrashedTwins": False}, False), ({}, True)])
def test_switching_it_off_withholds_the_right_to_patch_pods(tpu, granted):
    manifests = render({"tpu": tpu})
    rules = [rule for role in every(manifests, "ClusterRole") for rule in role["rules"]]
    assert any("pods" in rule["resources"] and "patch" in rule["verbs"] for rule in rules) == granted
    policies = [policy["metadata"]["name"] for policy in every(manifests, "ValidatingAdmissionPolicy")]
    assert ("gangkeeper-twins" in policies) == granted


@pytest.mark.parametrize(
    ("finished_at", "seconds"),
    [
        ("1970-01-01T00:01:35Z", GRACE_SECONDS - 5),
        ("1970-01-01T00:00:00Z", 0),
        ("2999-01-01T00:00:00Z", GRACE_SECONDS),
        ("", GRACE_SECONDS),
    ],
)
def test_the_grace_counts_from_the_crash_and_is_never_longer(finished_at, seconds):
    assert grace_left(finished_at, now=100) == seconds
