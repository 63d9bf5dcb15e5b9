"""What a workload asks of Volcano reaches its group, and no sound gang is stranded."""

import pytest

from tests.core import admitted, check, codes
from tests.manifests import (
    GPU,
    bare_pod,
    cluster_queue,
    container,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    node,
    priority_class,
    role,
    template,
)
from tests.operator_manifests import ray_cluster
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of, labels_of, put
from webhook.schedulers.volcano.options import MODE, TIER
from webhook.schedulers.volcano.tasks import PRIORITY
from webhook.workloads.kinds.vcjob import TASK

ELASTIC = {keys.MIN_MEMBER: "1"}
SLA = "volcano.sh/sla-waiting-time"


def spread(when):
    return template(topologySpreadConstraints=[{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": when}])


def near(name, **fields):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"jobset.sigs.k8s.io/replicatedjob-name": name}}}
    return template(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}, **fields)


@pytest.mark.parametrize(
    ("pod", "named"),
    [
        (template(), True),
        (spread("ScheduleAnyway"), True),
        (spread("DoNotSchedule"), False),
        (template(annotations={"kueue.x-k8s.io/podset-required-topology": "rack"}), False),
    ],
)
def test_roles_are_not_named_where_their_pods_are_not_interchangeable(pod, named):
    result = admitted(jobset(role("a", 1), role("b", 4, pod, annotations=ELASTIC)))
    assert result.pod_groups[0]["spec"]["minTaskMember"] == {"a": 1, "b" if named else "": 1}
    assert [TASK in annotations_of(each) for each in result.pods.values()] == [True, named]


def test_a_role_with_no_name_is_counted_by_the_label_that_volcano_reads_instead():
    pod = put(spread("DoNotSchedule"), ("metadata", "labels"), {TASK: "own"})
    result = admitted(jobset(role("a", 1), role("b", 4, pod, annotations=ELASTIC)))
    assert result.pod_groups[0]["spec"]["minTaskMember"] == {"a": 1, "own": 1}


def test_roles_are_not_named_where_a_kueue_flavor_implies_a_topology():
    state = (local_queue(), cluster_queue(), manifest(kinds.FLAVOR, "gpus", spec={"topologyName": "racks"}))
    obj = jobset(role("a", 1), role("b", 3, template(gpus=1), annotations=ELASTIC), labels={QUEUE_LABEL: "team"})
    assert admitted(obj, *state).pod_groups[0]["spec"]["minTaskMember"] == {"a": 1, "": 1}


@pytest.mark.parametrize(
    ("pods", "priorities"),
    [
        ({"a": near("c"), "b": near("a"), "c": template()}, ["-1", "-2", None]),
        ({"a": near("a"), "b": near("a")}, [None, "-1"]),
        ({"a": near("b"), "b": near("a")}, [None, None]),
        ({"a": near("train-b-0"), "b": template()}, ["-1", None]),
        ({"a": near("b", annotations={PRIORITY: "7"}), "b": template()}, ["7", None]),
    ],
)
def test_a_follower_is_placed_after_the_role_that_it_must_be_near(pods, priorities):
    result = admitted(jobset(*(role(name, 1, pod) for name, pod in pods.items())))
    assert [annotations_of(pod).get(PRIORITY) for pod in result.pods.values()] == priorities


@pytest.mark.parametrize(
    "obj",
    [
        job(annotations={MODE: "soft", TIER: "2"}),
        job(pod=template(annotations={MODE: "soft", TIER: "2"})),
        ray_cluster(labels={MODE: "soft", f"{TIER}-allowed": "2"}),
    ],
)
def test_each_spelling_of_a_topology_reaches_the_group(obj):
    result = admitted(obj)
    assert (result.warnings, result.pod_groups[0]["spec"]["networkTopology"]) == (
        [],
        {"mode": "soft", "highestTierAllowed": 2},
    )


def test_a_bad_topology_on_a_pod_template_is_refused():
    (error,) = check(job(pod=template(annotations={MODE: "firm", TIER: "1"}))).errors
    assert error.field == f"spec.template.metadata.annotations[{MODE}]"


def test_only_the_keys_that_volcano_reads_reach_the_group():
    own = {SLA: "1h", "argocd.argoproj.io/tracking-id": "app"}
    pod = template(
        annotations={SLA: "9h", "volcano.sh/jdb-min-available": "1"}, labels={"volcano.sh/preemptable": "true"}
    )
    (group,) = admitted(job(pod=pod, annotations=own)).pod_groups
    assert annotations_of(group) == {SLA: "1h", "volcano.sh/jdb-min-available": "1", keys.WORKLOAD: "Job/train"}
    assert labels_of(group)["volcano.sh/preemptable"] == "true"


def test_the_default_class_does_not_replace_one_that_a_role_names():
    state = (namespace({keys.PRIORITY_CLASS: "high"}), priority_class("high", 900), priority_class("low", 1))
    result = admitted(jobset(role("a", pod=template(priorityClassName="low")), role("b")), *state)
    assert result.pod_groups[0]["spec"]["priorityClassName"] == "low"


@pytest.mark.parametrize(("classes", "given"), [([priority_class("usual")], "usual"), ([], None)])
def test_a_queued_service_gets_the_default_class_if_that_exists(classes, given):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "serve", "uid": "1", "controller": True}
    fenced = namespace({keys.PRIORITY_CLASS: "usual"}, {keys.ALLOWED_QUEUES: "default"})
    pod = admitted(put(bare_pod(), ("metadata", "ownerReferences"), [owner]), fenced, *classes).obj
    assert (pod["spec"]["schedulerName"], pod["spec"].get("priorityClassName")) == ("volcano", given)


@pytest.mark.parametrize(
    "obj", [job(pod=template(container({GPU: 1, "nvidia.com/gpumem": 3000}))), jobset(scheduling={})]
)
def test_a_workload_for_another_scheduler_is_left_to_it(obj):
    result = admitted(obj, node())
    assert (codes(result.warnings), result.pod_groups) == (["OwnScheduling"], [])
    assert not any("schedulerName" in pod["spec"] for pod in result.pods.values())
