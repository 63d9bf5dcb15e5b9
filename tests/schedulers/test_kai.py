"""How pods join KAI's groups, what those groups hold, and what becomes of other people's."""

import re

import pytest

from tests.core import admitted, check, codes
from tests.kai import kai_group, kai_namespace, kai_queue, kai_topology
from tests.manifests import GPU, bare_pod, container, job, jobset, manifest, priority_class, role, template
from tests.operator_manifests import lws
from webhook.config.settings import load_settings
from webhook.model import keys
from webhook.model.finding import Invalid
from webhook.model.tree import annotations_of, labels_of, put
from webhook.schedulers.kai import GROUP_NAME, SKIP_POD_GROUPER, SUBGROUP_NAME, subgroup_of
from webhook.schedulers.kai.options import NODE_POOL, PREEMPTIBILITY, QUEUE_LABEL, TOPOLOGY_KEYS
from webhook.workloads.kinds import ray

STATE = (kai_namespace(), kai_queue(), kai_queue("vision"))
FENCED = kai_namespace({keys.QUEUE: "vision"}, {keys.ALLOWED_QUEUES: "vision", keys.ALLOWED_PRIORITY_CLASSES: "low"})
TOPOLOGY, REQUIRED, PREFERRED = TOPOLOGY_KEYS.values()


def group_of(obj, *state, values=None):
    (group,) = admitted(obj, *STATE, *state, values=values).pod_groups
    return group


def test_any_role_name_gives_a_subgroup_name_that_is_valid_and_its_own():
    roles = ["a-b", "a_b", "A-B", "a.b", "-", "_", "é", "x" * 63, "x" * 64, "x" * 65, "x" * 51 + "-" * 20]
    names = [subgroup_of(each) for each in roles]
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in names)
    assert len(set(names)) == len(roles)


def test_a_role_that_counts_no_pods_is_still_a_subgroup_of_its_own_stage():
    later = role("later", after={"workers": "Complete"})
    groups = admitted(jobset(role("spare", replicas=0), role("workers", 3), later), *STATE).pod_groups
    assert [(group["spec"]["minMember"], group["spec"]["subGroups"]) for group in groups] == [
        (3, [{"name": "spare", "minMember": 0}, {"name": "workers", "minMember": 3}]),
        (2, [{"name": "later", "minMember": 2}]),
    ]


def test_the_pods_of_an_autoscaled_ray_group_name_a_subgroup_that_is_listed():
    workers = {"groupName": "Big.GPUs", "replicas": 2, "minReplicas": 0, "template": template()}
    spec = {"enableInTreeAutoscaling": True, "headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]}
    result = admitted(manifest(ray.CLUSTER, "ray", spec=spec), *STATE)
    head, worker = (labels_of(pod)[SUBGROUP_NAME] for pod in result.pods.values())
    assert result.pod_groups[0]["spec"]["subGroups"] == [
        {"name": head, "minMember": 1},
        {"name": worker, "minMember": 0},
    ]


def test_a_group_of_the_users_own_is_kept_from_the_pod_grouper_and_needs_no_default_queue():
    result = admitted(job(pod=template(annotations={GROUP_NAME: "own"})), kai_namespace())
    assert annotations_of(result.pods["main"]) == {GROUP_NAME: "own", SKIP_POD_GROUPER: "true"}
    assert (result.pod_groups, SUBGROUP_NAME in labels_of(result.pods["main"])) == ([], False)


def test_a_leaderworkerset_gets_its_queue_and_is_left_to_the_pod_grouper():
    state = (
        *STATE,
        FENCED,
        priority_class("usual"),
        kai_namespace({keys.QUEUE: "vision", keys.PRIORITY_CLASS: "usual"}),
    )
    result = admitted(lws(), *state)
    assert (result.warnings, result.pod_groups) == ([], [])
    pod = result.pods["worker"]
    assert pod["metadata"] == {"labels": {QUEUE_LABEL: "vision"}}
    assert (pod["spec"]["schedulerName"], pod["spec"].get("priorityClassName")) == ("kai-scheduler", None)


@pytest.mark.parametrize("place", ["workload", "pod"])
def test_the_priority_label_gives_the_group_its_class_within_the_allow_list(place):
    labels = {"priorityClassName": "build"}
    obj = job(labels=labels) if place == "workload" else job(pod=template(labels=labels), labels={"a": "b"})
    state = (*STATE, priority_class("build", 10))
    assert admitted(obj, *state).pod_groups[0]["spec"]["priorityClassName"] == "build"
    fenced = kai_namespace(annotations={keys.ALLOWED_PRIORITY_CLASSES: "other"})
    assert codes(check(obj, *state, fenced).errors) == ["PriorityClassNotAllowed"]


def test_a_role_can_name_a_level_of_its_workloads_topology():
    obj = jobset(role("a"), role("b", annotations={REQUIRED: "rack"}), annotations={TOPOLOGY: "fabric"})
    state = (*STATE, kai_topology("fabric", {"nodeLabel": "rack"}))
    spec = admitted(obj, *state).pod_groups[0]["spec"]
    assert "topologyConstraint" not in spec
    assert [subgroup.get("topologyConstraint") for subgroup in spec["subGroups"]] == [
        None,
        {"topology": "fabric", "requiredTopologyLevel": "rack"},
    ]
    assert codes(check(obj, *STATE, kai_topology("fabric", {"nodeLabel": "block"})).errors) == ["InvalidTopology"]


@pytest.mark.parametrize("on_the_pod", [False, True])
def test_kais_labels_reach_the_group(on_the_pod):
    labels = {QUEUE_LABEL: "east", PREEMPTIBILITY: "non-preemptible", NODE_POOL: "east"}
    obj = job(pod=template(labels=labels)) if on_the_pod else job(labels=labels)
    group = group_of(obj, kai_queue("east", labels={NODE_POOL: "east"}))
    assert (group["spec"]["queue"], group["spec"]["preemptibility"]) == ("east", "non-preemptible")
    assert labels_of(group)[NODE_POOL] == "east"


@pytest.mark.parametrize(
    ("metadata", "code"),
    [
        ({"labels": {PREEMPTIBILITY: "never"}}, "KaiKeyIgnored"),
        ({"annotations": {"kai.scheduler/batch-min-member": "1"}}, "KaiKeyIgnored"),
        ({"pod": template(annotations={"kai.scheduler/segment-size": "2"})}, "KaiKeyIgnored"),
        ({"annotations": {REQUIRED: "rack"}}, "KaiKeyIgnored"),
        ({"annotations": {QUEUE_LABEL: "vision"}}, "KaiKeyIgnored"),
        ({"annotations": {PREEMPTIBILITY: "preemptible"}}, "KaiKeyIgnored"),
        ({"pod": template(annotations={REQUIRED: "rack"})}, "KaiKeyIgnored"),
        ({"labels": {NODE_POOL: "east"}}, "QueueInOtherNodePool"),
    ],
)
def test_a_key_that_will_not_work_gets_a_warning(metadata, code):
    result = admitted(job(**metadata), *STATE)
    assert codes(result.warnings) == [code]
    assert not {"preemptibility", "topologyConstraint"} & result.pod_groups[0]["spec"].keys()


def labelled(name, labels, **fields):
    return role(name, pod=template(labels=labels), **fields)


@pytest.mark.parametrize(
    ("second", "ignored"),
    [
        (labelled("b", {PREEMPTIBILITY: "preemptible", NODE_POOL: "east"}), []),
        (labelled("b", {PREEMPTIBILITY: "non-preemptible"}, after={"a": "Complete"}), [PREEMPTIBILITY]),
        (labelled("b", {NODE_POOL: "west"}), [NODE_POOL]),
        (labelled("b", {NODE_POOL: "west"}, after={"a": "Complete"}), []),
        (role("b", labels={QUEUE_LABEL: "vision"}), [QUEUE_LABEL]),
    ],
)
def test_a_label_of_a_role_is_never_ignored_in_silence(second, ignored):
    result = admitted(jobset(labelled("a", {PREEMPTIBILITY: "preemptible", NODE_POOL: "east"}), second), *STATE)
    fields = [each.field for each in result.warnings if each.code == "KaiKeyIgnored"]
    assert [re.fullmatch(r"spec.replicatedJobs\[1\].*labels\[(.*)\]", field)[1] for field in fields] == ignored


@pytest.mark.parametrize(
    ("annotations", "complaint"),
    [
        ({TOPOLOGY: "cluster", REQUIRED: "example.com/rack"}, None),
        ({TOPOLOGY: "cluster", PREFERRED: "rack"}, None),
        ({TOPOLOGY: "clustre", REQUIRED: "rack"}, 'Did you mean "cluster"?'),
        ({TOPOLOGY: "cluster", PREFERRED: "rakc"}, 'has no level "rakc"'),
        ({TOPOLOGY: "cluster"}, "no level of it"),
    ],
)
def test_a_topology_and_its_levels_must_exist(annotations, complaint):
    topology = kai_topology("cluster", {"nodeLabel": "example.com/rack", "alias": "rack"})
    errors = check(job(annotations=annotations), *STATE, topology).errors
    assert [complaint in each.message for each in errors] == [True] * bool(complaint)


@pytest.mark.parametrize(
    ("annotations", "limits", "valid"),
    [
        ({"gpu-fraction": "0.5", "gpu-fraction-num-devices": "2", "mps": "true"}, {}, True),
        ({"gpu-fraction": "5e-1"}, {}, True),
        ({"gpu-memory": "4096"}, {}, True),
        ({"mps": "false"}, {GPU: 1}, True),
        *(({"gpu-fraction": value}, {}, False) for value in ("1", "0", "", "500m", "nan", "1e999", "-0.5", "half")),
        *(({"gpu-memory": value}, {}, False) for value in ("0", "4Gi", "1.5", "+1", "9" * 20, "9" * 5000)),
        ({"gpu-fraction": "0.5", "gpu-fraction-num-devices": "0"}, {}, False),
        ({"gpu-fraction": "0.5", "gpu-memory": "4096"}, {}, False),
        ({"gpu-fraction": "0.5"}, {GPU: 0}, False),
        ({"gpu-memory": "4096"}, {GPU: 1}, False),
        ({"gpu-fraction-num-devices": "2"}, {GPU: 2}, False),
        ({"mps": "true"}, {GPU: 1}, False),
    ],
)
def test_gpu_sharing_that_kais_webhook_would_refuse_is_refused(annotations, limits, valid):
    result = check(job(pod=template(container(limits), annotations=annotations)), *STATE)
    assert codes(result.errors) == ([] if valid else ["InvalidGpuSharing"])


@pytest.mark.parametrize(("value", "written"), [(None, "-1s"), ("1h30m", "1h30m"), ("", None)])
def test_the_staleness_grace_period_follows_the_chart(value, written):
    group = group_of(job(), values={"kai": {"stalenessGracePeriod": value}})
    assert group["spec"].get("stalenessGracePeriod") == written


@pytest.mark.parametrize("value", ["60", "1d", "never", "1s\n", 60])
def test_a_grace_period_that_kai_could_not_read_is_an_error(value):
    with pytest.raises(Invalid, match=r"kai\.stalenessGracePeriod"):
        load_settings({"kai": {"stalenessGracePeriod": value}})


@pytest.mark.parametrize(
    ("spec", "errors"),
    [
        ({}, []),
        ({"queue": "default-queue", "priorityClassName": "low"}, []),
        ({"queue": "vision", "priorityClassName": "train"}, []),  # The pod-grouper's default, which is absent here.
        ({"queue": "default"}, ["QueueNotAllowed"]),
        ({"priorityClassName": "build"}, ["PriorityClassNotAllowed"]),
    ],
)
def test_other_peoples_groups_are_held_to_the_allow_lists(spec, errors):
    result = check(kai_group(**spec), *STATE, FENCED, priority_class("low", 10), priority_class("build"))
    assert codes(result.errors) == errors
    assert errors or result.obj["spec"]["queue"] == "vision"


def test_a_deployments_pod_gets_the_queue_label_and_is_left_to_the_pod_grouper():
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "serve", "uid": "1", "controller": True}
    pod = admitted(put(bare_pod(), ("metadata", "ownerReferences"), [owner]), *STATE, FENCED).obj
    assert (pod["spec"]["schedulerName"], labels_of(pod), annotations_of(pod)) == (
        "kai-scheduler",
        {QUEUE_LABEL: "vision"},
        {},
    )
