"""What KAI's queues can never hold."""

import pytest

from tests.core import SETTINGS, cache_of, check, codes
from tests.kai import kai_namespace, kai_queue
from tests.manifests import GPU, TPU, container, job, jobset, priority_class, role, template
from webhook.model import keys
from webhook.model.quantity import parse_all, render
from webhook.offline.documents import Unreadable
from webhook.schedulers import kai
from webhook.schedulers.kai import queues as kai_queues
from webhook.schedulers.kai.options import PREEMPTIBILITY

FLAT = {"kai": {"hierarchicalQueues": False}}


def errors_of(obj, *state, values=None):
    return check(obj, kai_namespace(), *state, values=values).errors


def asking(limits=None, **fields):
    return template(container(limits), **fields)


@pytest.mark.parametrize(
    ("pod", "resource", "exactly", "less"),
    [
        (asking({GPU: 2, "amd.com/gpu": 1}), "gpu", 6, 5.99),
        (asking({"nvidia.com/mig-3g.20gb": 2}), "gpu", 12, 11),
        (asking(annotations={"gpu-fraction": "0.35", "gpu-fraction-num-devices": "3"}), "gpu", 2.1, 2.09),
        (asking(annotations={"gpu-fraction": "0.334"}), "gpu", 0.66, 0.65),
        (asking({"cpu": "1500m"}), "cpu", 3000, 2999),
        (asking({"memory": "1Gi"}), "memory", 2147.483648, 2147.483),
        (asking({"memory": "1G"}), "memory", 2000, 1999),
    ],
)
def test_two_pods_are_counted_in_kais_units(pod, resource, exactly, less):
    assert errors_of(job(2, pod), kai_queue(**{resource: {"limit": exactly}})) == []
    assert codes(errors_of(job(2, pod), kai_queue(**{resource: {"limit": less}}))) == ["QueueTooSmall"]


@pytest.mark.parametrize(
    "pod", [asking({TPU: 4}), asking(annotations={"gpu-memory": "4096"}), asking(resources={"limits": {"cpu": 4}})]
)
def test_what_kai_may_not_count_fits_in_a_queue_that_allows_nothing(pod):
    assert errors_of(job(2, pod), kai_queue(gpu=None, cpu=None, memory=None)) == []


@pytest.mark.parametrize(
    ("classes", "name", "label", "reason"),
    [
        ([], "", None, None),
        ([priority_class("usual", 99)], "usual", None, None),
        ([priority_class("build", 100)], "build", None, 'priority class "build"'),
        ([priority_class("build", 100)], "build", "preemptible", None),
        ([priority_class("usual", 100, globalDefault=True)], "", None, 'default priority class "usual"'),
        ([], "", "non-preemptible", 'labelled "non-preemptible"'),
    ],
)
def test_only_a_gang_that_cannot_be_preempted_is_held_to_the_quota(classes, name, label, reason):
    obj = job(pod=template(priorityClassName=name), labels=label and {PREEMPTIBILITY: label})
    errors = errors_of(obj, kai_queue(parent="lab"), kai_queue("lab", gpu={"quota": 15}), *classes)
    assert [reason in each.problem and "a quota of 15" in each.problem for each in errors] == [True] * bool(reason)


def test_an_earlier_stage_that_can_be_preempted_counts_against_the_limit_but_not_the_quota():
    later = role("later", pod=template(priorityClassName="build"), after={"first": "Ready"})
    obj, build = jobset(role("first"), later), priority_class("build")
    assert errors_of(obj, kai_queue(gpu={"quota": 16, "limit": 32}), build) == []
    assert codes(errors_of(obj, kai_queue(gpu={"quota": 16, "limit": 31}), build)) == ["QueueTooSmall"]


@pytest.mark.parametrize(
    ("queues", "hierarchical", "flat"),
    [
        ([kai_queue()], [], ["BrokenQueueTree"]),
        ([kai_queue(parent="lab"), kai_queue("lab", gpu={"limit": 1})], ["QueueTooSmall"], []),
        ([kai_queue(parent="lab"), kai_queue("lab", "gone")], ["BrokenQueueTree"], []),
        ([kai_queue(parent="a"), kai_queue("a", "b"), kai_queue("b", "a")], ["BrokenQueueTree"], []),
        ([kai_queue(parent="lab"), kai_queue("lab"), kai_queue("child", "default-queue")], ["QueueNotALeaf"], []),
    ],
)
def test_a_queues_place_in_the_tree_decides_whether_it_takes_jobs(queues, hierarchical, flat):
    assert codes(errors_of(job(), *queues)) == hierarchical
    assert codes(errors_of(job(), *queues, values=FLAT)) == flat


def test_a_very_deep_tree_is_followed_to_its_top():
    chain = [kai_queue(f"q{level}", f"q{level + 1}") for level in range(3000)]
    (error,) = errors_of(job(), kai_queue(parent="q0"), *chain, kai_queue("q3000", gpu={"limit": 8}))
    assert 'is under "q3000", which has a limit of 8.' in error.problem


def test_the_fix_names_only_allowed_queues_that_would_hold_the_job():
    queues = [
        kai_queue(gpu={"limit": 8}),
        kai_queue("forbidden"),
        kai_queue("orphan", "gone"),
        kai_queue("parent"),
        kai_queue("roomy", "parent"),
        kai_queue("small", gpu={"limit": 8}),
        kai_queue("under-small", "small"),
    ]
    allowed = kai_namespace(annotations={keys.ALLOWED_QUEUES: "default-queue,orphan,parent,roomy,small,under-small"})
    (error,) = errors_of(job(), *queues, allowed)
    assert error.fix == 'Ask for less, or use queue "roomy".'


@pytest.mark.parametrize("limit", ["8", float("nan"), float("inf"), 10**400], ids=["text", "nan", "inf", "huge"])
def test_a_limit_that_is_not_a_usable_number_is_named(limit):
    with pytest.raises(Unreadable, match=r"spec\.resources\.gpu\.limit"):
        cache_of(kai_queue(gpu={"limit": limit}))


@pytest.mark.parametrize(("gpus", "said"), [(6, None), (7, 'needs 7 GPUs; 9.5 of parent queue "lab"\'s 16 are in use')])
def test_status_names_the_queue_that_is_full(gpus, said):
    lab = kai_queue("lab", gpu={"limit": 16}) | {"status": {"allocated": {GPU: "9500m"}}}
    cache = cache_of(kai_queue("vision", "lab"), lab)
    assert kai_queues.shortage("vision", parse_all({GPU: gpus}), cache, SETTINGS) == said
    assert [render("gpu", each["gpu"]) for each in kai_queues.usage("lab", cache)] == ["16", "9500m"]


def test_doctor_names_each_queue_at_which_a_tree_is_broken():
    parents = {"top": None, "leaf": "top", "orphan": "gone", "below": "orphan", "loop": "loop", "below-loop": "loop"}
    cache = cache_of(*(kai_queue(name, parent) for name, parent in parents.items()))
    problems = kai.SCHEDULER.diagnosis.check(cache, SETTINGS)
    assert sorted(each.field for each in problems) == ["Queue loop", "Queue orphan"]
