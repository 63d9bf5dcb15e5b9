"""A job that would start without Gangkeeper is not refused or stranded by it."""

import pytest
import yaml

from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import (
    GPU,
    TPU,
    cluster_queue,
    container,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    priority_class,
    queue,
    role,
    runtime,
    template,
    tpu7x,
    trainjob,
    volcano_job,
)
from webhook.admission.decide import decide
from webhook.admission.restore import restore_edits
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.tree import dig, put

CONTAINERS = ("spec", "template", "spec", "containers")
TREE = (queue("org", capability={GPU: "8"}), queue("team", parent="org"))


def volcano_config(*plugins):
    config = yaml.safe_dump({"actions": "enqueue, allocate", "tiers": [{"plugins": list(plugins)}]})
    data = {"volcano-scheduler.conf": config}
    return manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data)


@pytest.mark.parametrize(("name", "code"), [("org", "QueueNotALeaf"), ("team", "QueueTooSmall")])
@pytest.mark.parametrize(
    ("state", "setting", "refused"),
    [
        ([volcano_config({"name": "proportion"})], "auto", False),
        ([volcano_config({"name": "capacity"})], "auto", False),
        ([volcano_config({"name": "drf", "enableHierarchy": True})], "auto", False),
        ([volcano_config({"name": "capacity", "enableHierarchy": True})], "auto", True),
        ([], "auto", True),
        ([volcano_config({"name": "proportion"})], True, True),
        ([volcano_config({"name": "capacity", "enableHierarchy": True})], False, False),
    ],
)
def test_the_tree_of_queues_counts_only_where_volcano_enforces_it(name, code, state, setting, refused):
    workload = job(1 if name == "org" else 2, labels={keys.QUEUE: name})
    result = check(workload, *TREE, *state, values={"volcano": {"hierarchicalQueues": setting}})
    assert (codes(result.errors), result.warnings) == ([code] * refused, [])


@pytest.mark.parametrize("state", [[], [put(volcano_config(), ("data", "volcano-scheduler.conf"), "{")]])
def test_a_configuration_that_cannot_be_read_in_a_cluster_gives_a_warning(state):
    cache = cache_of(*TREE, *state)
    cache.is_live = True
    decision = decide(kinds.JOB, job(labels={keys.QUEUE: "team"}), cache, SETTINGS)
    assert (decision.errors, codes(decision.warnings)) == ([], ["QueueTooSmall"])


def test_a_pasted_priority_goes_when_the_default_class_is_given():
    state = (namespace({keys.PRIORITY_CLASS: "low"}), priority_class("low"))
    original = jobset(role("a", pod=template(priority=0, preemptionPolicy="Never")))
    result = admitted(original, *state)
    assert result.pods["a"]["spec"].keys().isdisjoint({"priority", "preemptionPolicy"})
    assert restore_edits(kinds.JOB_SET, original, result.obj, cache_of(*state), SETTINGS) == result.obj


def limits_after(edits, suspend=True):
    old = stored(job(pod=tpu7x({"cpu": "8", "memory": "2Gi"}), suspend=suspend))
    new = old
    for (name, resource), amount in edits.items():
        new = put(new, (*CONTAINERS, name, "resources", "limits", resource), amount)
    updated = restore_edits(kinds.JOB, new, old, cache_of(), SETTINGS)
    return [each["resources"]["limits"] for each in dig(updated, *CONTAINERS)]


@pytest.mark.parametrize(
    ("edits", "resource", "shares"),
    [
        ({("main", "cpu"): "16"}, "cpu", ["8", "8"]),
        ({("main", "cpu"): "8"}, "cpu", ["4", "4"]),
        ({("main", "cpu"): "3m"}, "cpu", ["2m", "1m"]),
        ({("main", "ephemeral-storage"): "10Gi"}, "ephemeral-storage", ["5Gi", "5Gi"]),
        ({("main", "memory"): None}, "memory", [None, None]),
        ({("main", "cpu"): "6", ("main-2", "cpu"): "6"}, "cpu", ["6", "6"]),
    ],
)
def test_an_edit_to_a_suspended_jobs_split_container_is_shared_with_its_twin(edits, resource, shares):
    limits = limits_after(edits)
    assert [each.get(resource) for each in limits] == shares
    assert [each[TPU] for each in limits] == ["2", "2"]


def test_an_edit_to_a_running_job_is_left_for_the_api_server_to_refuse():
    assert [each["cpu"] for each in limits_after({("main", "cpu"): "16"}, suspend=False)] == ["16", "4"]


@pytest.mark.parametrize(("partitions", "errors"), [(1, []), (3, ["QueueTooSmall"]), (0, ["QueueTooSmall"])])
def test_a_volcano_job_needs_only_its_minimum_of_partitions(partitions, errors):
    policy = {"totalPartitions": 4, "partitionSize": 2, "minPartitions": partitions}
    workload = put(volcano_job(8), ("spec", "tasks", 0, "partitionPolicy"), policy)
    assert codes(check(workload, queue(capability={GPU: "32"})).errors) == errors


@pytest.mark.parametrize(("topology", "warnings"), [("2x2", []), ("2x4", ["TpuSliceMismatch"])])
def test_pods_on_single_host_slices_are_independent(topology, warnings):
    pod = template(container({TPU: "4"}), nodeSelector={"cloud.google.com/gke-tpu-topology": topology})
    assert codes(admitted(job(4, pod)).warnings) == warnings


@pytest.mark.parametrize(
    "older",
    [
        {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], "nodeSelector": {"pool": "a"}}]},
        {"podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"pool": "a"}}}]},
    ],
)
def test_the_overrides_of_older_trainers_reach_the_pods(older):
    workload = trainjob(numNodes=2)
    workload["spec"] |= older | {"labels": {keys.GANG: "never"}}
    result = admitted(workload, runtime())
    assert (result.pods["node"]["spec"]["nodeSelector"], result.gangs[0].min_member) == ({"pool": "a"}, 1)


@pytest.mark.parametrize(
    ("roles", "subject"), [(8, None), (9, "Kueue before 0.18"), (11, "Kueue before 0.19"), (19, "Kueue")]
)
def test_older_kueues_admit_fewer_roles(roles, subject):
    workload = jobset(*(role(f"r{index}", 1, template(gpus=0)) for index in range(roles)), labels={QUEUE_LABEL: "team"})
    warnings = admitted(workload, local_queue(), cluster_queue(), manifest(kinds.FLAVOR, "gpus")).warnings
    assert [each.problem.partition(" admits")[0] for each in warnings] == [subject] * bool(subject)
