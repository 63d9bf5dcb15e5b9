import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import admitted, codes
from tests.manifests import GPU, GROUP_NAME, bare_pod, group_pod, job, jobset, priority_class, role, template
from webhook.gangs.names import is_ours, name_groups
from webhook.model import keys
from webhook.workloads.kinds.jobset import EXCLUSIVE, NODE_SELECTOR_STRATEGY
from webhook.workloads.workload import Role

TASK = "volcano.sh/task-spec"
READY, COMPLETE = {"a": "Ready"}, {"a": "Complete"}

# Each gang's members, and its GPUs at 8 for a pod.
CASES = {
    "an Indexed Job": (job(4), [({"main": 4}, 32)]),
    "fewer completions than parallelism": (job(4, completions=3), [({"main": 3}, 24)]),
    "more completions than parallelism": (job(4, completions=100), [({"main": 1}, 8)]),
    "parallelism defaults to one": (job(None, completions=5), [({"main": 1}, 8)]),
    "a work queue is not ganged": (job(4, completionMode=None), [({"main": 1}, 8)]),
    "unless it asks": (job(4, completionMode=None, labels={keys.GANG: "ALWAYS"}), [({"main": 4}, 32)]),
    "a minimum": (job(4, annotations={keys.MIN_MEMBER: "3"}), [({"main": 3}, 24)]),
    "no pods": (job(0), []),
    "a Pod": (bare_pod(), [({"main": 1}, 8)]),
    "a Pod of a group": (group_pod(3), [({"main": 3}, 24)]),
    "roles start together": (jobset(role("a", 1), role("b", 2, replicas=3)), [({"a": 1, "b": 6}, 56)]),
    "a role with no pods": (jobset(role("a"), role("b", replicas=0)), [({"a": 2}, 16)]),
    "a minimum for each Job": (jobset(role("a", 4, replicas=2, annotations={keys.MIN_MEMBER: "3"})), [({"a": 6}, 48)]),
    "roles with the same dependencies": (
        jobset(role("a", 1), role("b", after=READY), role("c", after=COMPLETE), role("d", after=READY)),
        [({"a": 1}, 8), ({"b": 2, "d": 2}, 32), ({"c": 2}, 16)],
    ),
    "InOrder": (
        jobset(role("a", 1), role("b"), role("c"), startupPolicy={"startupPolicyOrder": "InOrder"}),
        [({"a": 1}, 8), ({"b": 2}, 16), ({"c": 2}, 16)],
    ),
    "ganging off": (jobset(role("a"), role("b"), labels={keys.GANG: "never"}), [({"a": 1}, 8), ({"b": 1}, 8)]),
    "exclusive placement": (jobset(role("a", 4, replicas=2), annotations={EXCLUSIVE: "rack"}), [({"a": 2}, 64)]),
    "its node-selector strategy": (
        jobset(role("a", 4, replicas=2), annotations={EXCLUSIVE: "rack", NODE_SELECTOR_STRATEGY: "true"}),
        [({"a": 8}, 64)],
    ),
}


@pytest.mark.parametrize(("workload", "gangs"), CASES.values(), ids=CASES)
def test_a_gang_is_the_pods_that_start_together(workload, gangs):
    result = admitted(workload, values={"podGroups": {"reserveLaterStages": False}})
    assert [(gang.counts, gang.resources[GPU] // 1000) for gang in result.gangs] == gangs
    for (members, gpus), group in zip(gangs, result.pod_groups, strict=True):
        assert group["spec"] == {
            "minMember": sum(members.values()),
            "minResources": {GPU: str(gpus)},
            "queue": "default",
        }
        for name in members:
            assert result.pods[name]["metadata"]["annotations"][GROUP_NAME] == group["metadata"]["name"]
            assert TASK not in result.pods[name]["metadata"]["annotations"]
            assert result.pods[name]["spec"]["schedulerName"] == "volcano"


@pytest.mark.parametrize(
    ("workload", "counts"),
    [
        (jobset(role("a", 1), role("b", 4, annotations={keys.MIN_MEMBER: "2"})), {"a": 1, "b": 2}),
        (jobset(role("a", 1), role("b", 4, replicas=2), annotations={EXCLUSIVE: "rack"}), {"a": 1, "b": 2}),
    ],
)
def test_volcano_is_told_the_roles_only_where_the_wrong_pods_could_make_up_the_minimum(workload, counts):
    result = admitted(workload)
    assert result.pod_groups[0]["spec"]["minTaskMember"] == counts
    assert [pod["metadata"]["annotations"][TASK] for pod in result.pods.values()] == ["a", "b"]


def test_a_role_name_that_came_with_the_template_is_taken_out():
    assert TASK not in admitted(job(pod=template(annotations={TASK: "main"}))).pods["main"]["metadata"]["annotations"]


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ([priority_class("named", 100), priority_class("usual", 500, globalDefault=True)], "usual"),
        ([priority_class("named", 900), priority_class("usual", 500, globalDefault=True)], "named"),
        ([priority_class("named", 100)], "named"),
        ([priority_class("named", -5)], None),
    ],
)
def test_a_role_with_no_class_has_the_global_default(state, expected):
    (group,) = admitted(jobset(role("a"), role("b", pod=template(priorityClassName="named"))), *state).pod_groups
    assert group["spec"].get("priorityClassName") == expected


def test_a_gang_queues_at_the_highest_of_its_classes():
    roles = (role(name, pod=template(priorityClassName=name)) for name in ("low", "high"))
    result = admitted(jobset(*roles), priority_class("low", 1), priority_class("high", 2))
    assert result.pod_groups[0]["spec"]["priorityClassName"] == "high"
    assert codes(result.warnings) == ["MixedPriority"]


def test_min_resources_can_be_left_out_for_clusters_that_scale_from_nothing():
    (group,) = admitted(job(), values={"podGroups": {"minResources": False}}).pod_groups
    assert "minResources" not in group["spec"]


@given(st.sets(st.tuples(st.sampled_from(["Job", "Pods"]), st.text("aB.-", min_size=1), st.text("a-", min_size=1))))
def test_group_names_are_distinct_label_values(gangs):
    names = {name_groups("ml", f"{kind}/{name}", [Role(role, {}, (), "")], True)[role] for kind, name, role in gangs}
    assert len(names) == len(gangs)
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in names)
    assert all(map(is_ours, names))


def test_a_name_that_only_looks_like_ours_is_not():
    assert not is_ours("train-main-20260101120000")
