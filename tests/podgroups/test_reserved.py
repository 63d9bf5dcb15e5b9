"""What a group reserves for the pods that come after its own."""

import pytest

from tests.core import SETTINGS, admitted, cache_of, stored
from tests.manifests import GPU, container, job, jobset, namespace, node, owned_by, role, template
from tests.operator_manifests import ray_cluster, ray_job
from webhook import workloads
from webhook.model import keys, kinds
from webhook.model.record import record_of
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

STAGED = jobset(role("first", 1, template(container({"cpu": 1}))), role("second", 4, after={"first": "Ready"}))
EXCLUSIVE = jobset(role("slice", 4), annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": "pool"})


def reserved_by(obj, *state):
    return admitted(obj, *state).pod_groups[0]["spec"]["minResources"]


@pytest.mark.parametrize(
    ("state", "gpus"),
    [
        ([], "32"),
        ([node(f"n{index}") for index in range(4)], "32"),
        ([node(f"n{index}") for index in range(3)], None),
        ([node(gpus=0)], None),
        ([namespace({keys.NODES: "autoscaled"})], None),
    ],
)
def test_nothing_is_reserved_for_a_later_stage_that_the_nodes_do_not_have(state, gpus):
    assert reserved_by(STAGED, *state).get(GPU) == gpus


def test_an_autoscaled_pool_is_not_asked_for_pods_that_do_not_exist_yet():
    assert reserved_by(EXCLUSIVE)[GPU] == "32"
    assert reserved_by(EXCLUSIVE, namespace({keys.NODES: "autoscaled"}))[GPU] == "8"


@pytest.mark.parametrize(("nodes", "gpus"), [(1, "8"), (3, "8"), (4, "32")])
def test_followers_that_need_more_nodes_do_not_keep_their_first_pod_waiting(nodes, gpus):
    assert reserved_by(EXCLUSIVE, *(node(f"n{index}") for index in range(nodes)))[GPU] == gpus


def test_where_no_node_can_be_added_a_first_pod_waits_for_room_for_its_followers():
    obj, cache = stored(EXCLUSIVE), cache_of(namespace({keys.NODES: "fixed"}), node())
    workload = workloads.read(kinds.JOB_SET, obj, cache)
    (wanted,) = wanted_gangs(StoredWorkload(workload, record_of(obj)), cache, SETTINGS)
    assert wanted.group.manifest["spec"]["minResources"][GPU] == "32"


def test_a_ray_jobs_cluster_reserves_room_for_the_submitter_until_that_exists():
    owner = stored(ray_job())
    cluster = owned_by(ray_cluster(name="train-abcde"), owner)
    assert reserved_by(cluster, owner) == {GPU: "24", "cpu": "500m", "memory": "200Mi"}
    assert reserved_by(cluster, owner, owned_by(job(1), owner)) == {GPU: "24"}
    assert reserved_by(cluster, owner | {"status": {"jobDeploymentStatus": "Complete"}}) == {GPU: "24"}
