"""`status` runs the one table of checks, so it shows whatever admission would refuse."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.cluster import eventually
from tests.status.scene import GPU, job_spec, pod_spec
from webhook import checks
from webhook.cluster.client import Client
from webhook.config.settings import load_settings
from webhook.model import codes, keys, kinds
from webhook.model.finding import error
from webhook.status import queues, report
from webhook.status.collect import list_reports


@pytest.fixture
def new_size_check():
    def check_pairs(plan):
        return [error(codes.QUEUE_TOO_SMALL, "spec", "pairs are too large.", "Use one pod.") for _ in plan.gangs]

    checks.CHECKS.append(checks.Check(check_pairs, checks.Scope.SUBMITTED | checks.Scope.STORED, codes.Topic.SIZE))
    checks.select_checks.cache_clear()
    yield
    checks.CHECKS.pop()
    checks.select_checks.cache_clear()


def test_a_new_size_check_shows_in_status(scene, new_size_check):
    scene.job()
    scene.named("Invalid", "pairs are too large")


@pytest.mark.parametrize(("resource", "most"), [("count/pods", "1"), (f"requests.{GPU}", "8")])
def test_a_quota_that_was_lowered_after_admission_is_invalid(scene, resource, most):
    scene.job()
    scene.add(kinds.RESOURCE_QUOTA, "lowered", {"hard": {resource: most}})
    scene.named("Invalid", '"lowered"')


def test_a_running_job_is_not_invalid_when_its_queue_closes(scene):
    queue = scene.queue()
    scene.job(labels={keys.QUEUE: queue["metadata"]["name"]})
    scene.bind(scene.pods(2), phase="Running")
    scene.cluster.patch_status(queue, {"state": "Closed"})
    assert scene.named(None)["state"] == "Running"


def test_each_state_is_built_once_and_the_queue_is_sorted_once(scene, monkeypatch):
    labels = {keys.QUEUE: scene.queue(gpus=8, in_use=8)["metadata"]["name"]}
    for index in range(12):
        scene.add(kinds.JOB, f"job-{index:02}", job_spec(1), labels=labels)
    eventually(lambda: [each["cause"] for each in scene.status()] == ["QueueFull"] * 12)
    built, sorted_lines, state_of, sort_line = [], [], report.state_of, queues._sort_line
    monkeypatch.setattr(
        report, "state_of", lambda tree, *rest: built.append(tree.workload.name) or state_of(tree, *rest)
    )
    monkeypatch.setattr(queues, "_sort_line", lambda *given: sorted_lines.append(1) or sort_line(*given))

    async def ask():
        async with await Client.connect(str(scene.kubeconfig)) as client:
            return await list_reports(client, scene.namespace, load_settings({}), datetime.now(UTC))

    reports = asyncio.run(ask()).reports
    assert [each.competitors.ahead for each in reports] == list(range(12))
    # The first workload finds out which kinds have to be read, and is looked at again after each read.
    assert [name for name in built if name != "job-00"] == [f"job-{index:02}" for index in range(1, 12)]
    assert len(sorted_lines) == 1


def test_like_jobs_share_a_pass_and_a_job_that_differs_does_not(scene):
    labels = {keys.QUEUE: scene.queue(gpus=8, in_use=8)["metadata"]["name"]}
    scene.node()
    pods = {"a": pod_spec(), "b": pod_spec(), "c": pod_spec(nodeSelector={"pool": "none"}), "d": pod_spec()}
    for name, pod in pods.items():
        scene.job(name, 1, pod, labels=labels)
    expected = {"a": "QueueFull", "b": "QueueFull", "c": "NoSuchNode", "d": "QueueFull"}
    eventually(lambda: {each["name"]: each["cause"] for each in scene.status()} == expected)
