"""One replica mutates a workload, and another with different chart values validates it."""

import asyncio
import itertools

import pytest

from tests.core import admitted, cache_of
from tests.kai import kai_namespace, kai_queue
from tests.manifests import job, jobset, namespace, priority_class, queue, role, tpu7x
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.tree import put
from webhook.server.hooks import Hooks
from webhook.server.metrics import Metrics
from webhook.server.review import Review

STATE = (queue("next"), priority_class("low"))
NEXT = {"defaults": {"queue": "next"}}
VALUES = [
    {},
    NEXT,
    {"defaults": {"gang": "never"}},
    {"defaults": {"scheduler": "none"}},
    {"defaults": {"scheduler": "coscheduling"}},
    {"defaults": {"queue": "next", "priorityClass": "low", "parallelContainers": "never"}},
]


def refusal_of(obj, *state, values=None):
    settings = load_settings(values or {})
    hooks = Hooks(cache_of(*state), None, settings, Metrics(WatchCache(settings), lambda: None), bytes)
    review = Review("uid", "CREATE", kind_of(obj), obj, {})
    response = asyncio.run(hooks.validate(review, enforced=True))
    return None if response["allowed"] else response["status"]["message"]


@pytest.mark.parametrize("workload", [job(), job(pod=tpu7x()), jobset(role("leader", 1), role("workers"))])
@pytest.mark.parametrize(("mutating", "validating"), list(itertools.permutations(VALUES, 2)))
def test_a_change_of_defaults_refuses_nothing(workload, mutating, validating):
    assert refusal_of(admitted(workload, *STATE, values=mutating).obj, *STATE, values=validating) is None


def test_a_schedulers_own_default_queue_may_change_too():
    state = (kai_namespace(), kai_queue(), kai_queue("next"))
    assert refusal_of(admitted(job(), *state, values={"kai": {"defaultQueue": "next"}}).obj, *state) is None


@pytest.mark.parametrize(
    ("forged_with", "fence"),
    [
        (NEXT, namespace(annotations={keys.ALLOWED_QUEUES: "default"})),
        (NEXT, namespace({keys.QUEUE: "default"})),
        (NEXT, queue("next", state="Closed")),
        (VALUES[-1], namespace(annotations={keys.ALLOWED_PRIORITY_CLASSES: "high"})),
        ({"defaults": {"scheduler": "none"}}, namespace({keys.SCHEDULER: "volcano"})),
    ],
)
def test_a_record_overrides_nothing_that_the_namespace_or_the_cluster_says(forged_with, fence):
    assert "[NotStamped]" in refusal_of(admitted(job(), *STATE, values=forged_with).obj, *STATE, fence)


def test_the_pods_must_match_the_record():
    obj = put(admitted(job(), *STATE, values=NEXT).obj, ("spec", "template", "spec", "schedulerName"), None)
    assert "[NotStamped]" in refusal_of(obj, *STATE)
