"""Mistakes in namespaces' labels, defaults, allow-lists and limits."""

import pytest

from tests.core import SETTINGS
from tests.doctor.site import (
    ENFORCE,
    GANG,
    HIERARCHY,
    volcano_config,
)
from tests.manifests import (
    GPU,
    job,
    manifest,
    namespace,
    priority_class,
    queue,
)
from webhook.doctor import limits
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.objects import Objects
from webhook.model.tree import put


@pytest.mark.parametrize(
    ("labels", "annotations", "code", "words"),
    [
        ({"gangkeper.io/mode": "enforce"}, {}, "UnknownKey", "Did you mean gangkeeper.io/mode?"),
        ({}, {keys.QUEUE: "default"}, "MisplacedKey", "Make it a label"),
        ({keys.MODE: "enfroce"}, {}, "InvalidNamespaceLabel", '"enfroce" is not valid'),
        (ENFORCE | {keys.SCHEDULER: "coscheduling"}, {}, "SchedulerNotInstalled", "podgroups.scheduling.x-k8s.io"),
        ({keys.SCHEDULER: "hived"}, {}, "SchedulerNotInstalled", "hivedscheduler-config"),
        (ENFORCE | {keys.QUEUE: "defualt"}, {}, "QueueNotFound", 'Did you mean "default"?'),
        ({keys.MODE: "audit"}, {keys.ALLOWED_QUEUES: "default,gone"}, "QueueNotFound", keys.ALLOWED_QUEUES),
        (ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "default"}, "QueueNotFound", "LocalQueue"),
        (ENFORCE | {keys.QUEUE: "other"}, {keys.ALLOWED_QUEUES: "default"}, "QueueNotAllowed", '"other"'),
        (ENFORCE | {keys.QUEUE: "default"}, {keys.QUEUE_NAME: "other"}, "TwoQueues", "Keep one"),
        (ENFORCE | {keys.PRIORITY_CLASS: "gone"}, {}, "PriorityClassNotFound", keys.PRIORITY_CLASS),
        (ENFORCE, {keys.ALLOWED_PRIORITY_CLASSES: "gone"}, "PriorityClassNotFound", keys.ALLOWED_PRIORITY_CLASSES),
    ],
)
def test_a_mistake_on_a_namespace_is_found(site, labels, annotations, code, words):
    with site.namespace(labels, annotations):
        [problem] = site.problems()
    assert problem["code"] == code
    assert words in " ".join(problem.values())


def test_a_default_that_cannot_be_used_is_found(site):
    only_low = {keys.ALLOWED_PRIORITY_CLASSES: "low"}
    with (
        site.having(queue("closed"), queue("root"), priority_class("low"), priority_class("high")) as (closed, *_),
        site.having(volcano_config(GANG, HIERARCHY)),
        site.namespace(ENFORCE | {keys.QUEUE: "closed"}),
        site.namespace(ENFORCE | {keys.QUEUE: "root", keys.PRIORITY_CLASS: "high"}, only_low),
    ):
        site.cluster.patch_status(closed, {"state": "Closed"})
        assert site.codes() == ["PriorityClassNotAllowed", "QueueClosed", "QueueNotALeaf"]


def test_limits_that_stop_no_job_are_named(site):
    team = put(queue("team"), ("metadata", "labels", keys.MAX_TIME_LIMIT), "2hours")
    clocked = job(namespace="default", annotations={keys.LIFETIME: "{"}, suspend=True)
    with (
        site.namespace(ENFORCE | {keys.MAX_TIME_LIMIT: "1h"}, {keys.MAX_RESOURCES: "gpus"}),
        site.having(team, clocked),
    ):
        problems = site.problems(values={"lifetime": {"suspendWorkloads": False}})
    assert sorted(problem["code"] for problem in problems) == [
        *["InvalidLimit"] * 2,
        "TimeLimitNotEnforced",
        "UnreadableClock",
    ]


def test_with_no_gang_scheduler_an_allow_list_names_local_queues(site):
    def describe():
        return [(problem["code"], problem["subject"], problem["fix"]) for problem in site.problems()]

    with site.namespace(ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team,taem"}) as name:
        site.cluster.create(manifest(kinds.LOCAL_QUEUE, "team", name, spec={"clusterQueue": "gpus"}))
        subject = f"Namespace[{name}].metadata.annotations[{keys.ALLOWED_QUEUES}]"
        assert describe() == [
            ("QueueNotFound", subject, 'Did you mean "team"? Create it, or correct this name.'),
            ("QueueNotFound", f"LocalQueue {name}/team", "Create it, or correct this name."),
        ]
        site.cluster.patch(Ref(kinds.NAMESPACE, name), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: "team"}}})
        with site.having(manifest(kinds.CLUSTER_QUEUE, "gpus", None, spec={})):
            assert describe() == []


def test_with_neither_a_gang_scheduler_nor_kueue_an_allow_list_does_nothing():
    class WithoutKueue(Objects):
        def serves(self, kind):
            return False

    cache = WithoutKueue()
    cache.add(kinds.NAMESPACE, namespace(ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team"}))
    assert [finding.code for finding in limits.check(cache, SETTINGS)] == ["AllowedQueuesIgnored"]


def test_an_allow_list_of_queues_does_nothing_under_coscheduling(site):
    with site.namespace(ENFORCE | {keys.SCHEDULER: "coscheduling"}, {keys.ALLOWED_QUEUES: "research"}) as name:
        [problem] = site.problems_of("AllowedQueuesIgnored")
    assert problem["subject"] == f"Namespace[{name}].metadata.annotations[{keys.ALLOWED_QUEUES}]"


@pytest.mark.parametrize(
    ("scheduler", "hard", "is_problem"),
    [
        ("hived", {f"requests.{GPU}": "8"}, True),
        ("hived", {f"requests.{GPU}": "0", "pods": "8"}, False),
        ("volcano", {f"requests.{GPU}": "8"}, False),
    ],
)
def test_under_hived_a_quota_on_gpus_does_not_limit_their_sum(site, scheduler, hard, is_problem):
    with site.namespace(ENFORCE | {keys.SCHEDULER: scheduler}) as name:
        site.cluster.create(manifest(kinds.RESOURCE_QUOTA, "gpus", name, spec={"hard": hard}))
        subjects = [problem["subject"] for problem in site.problems_of("QuotaNotEnforced")]
    assert subjects == [f"ResourceQuota {name}/gpus"] * is_problem
