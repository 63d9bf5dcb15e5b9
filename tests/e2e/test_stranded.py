"""JobSets that fit the nodes, but that a careless PodGroup leaves Pending under Volcano's stock configuration."""

import pytest

from tests.e2e.manifests import GPU, jobset, pod_spec, role, spread_over
from tests.e2e.projects import JOBSET, STOCK_VOLCANO
from tests.e2e.scene import is_bound, is_turned_down, role_of, soon
from webhook.model import keys
from webhook.model.tree import dig, put

PROJECTS = (STOCK_VOLCANO, JOBSET)

ZONE = "topology.kubernetes.io/zone"
POOL = {"example.com/pool": "drivers"}
SMALL = pod_spec({"cpu": 1})
_POD_LABELS = ("template", "spec", "template", "metadata", "labels")
SELECTORS = {
    "a label of its own": {"matchLabels": {"example.com/leads": "yes"}},
    "any value of that label": {"matchExpressions": [{"key": "example.com/leads", "operator": "Exists"}]},
    "the name of its role": {"matchLabels": {"jobset.sigs.k8s.io/replicatedjob-name": "server"}},
    "the name of its Job": {"matchLabels": {"batch.kubernetes.io/job-name": "pair-server-0"}},
}


def spread_workers():
    """Four of the five are enough to start."""
    workers = role("workers", 5, pod_spec(topologySpreadConstraints=[spread_over(ZONE, "spread")]))
    workers["template"]["metadata"] = {"annotations": {keys.MIN_MEMBER: "4"}}
    return put(workers, _POD_LABELS, {"app": "spread"})


def test_an_elastic_role_spreads_over_zones_beside_another_role(scene):
    for zone in "ab":
        scene.nodes(2, labels={ZONE: zone})

    workload = scene.cluster.create(jobset(scene.namespace(), "spread", role("driver", 1, SMALL), spread_workers()))

    scene.placed(workload, driver=1, workers=4)


def test_a_spare_pod_of_that_role_does_not_make_up_for_a_missing_driver(scene):
    for zone in "ab":
        scene.nodes(3, labels={ZONE: zone})
    driver = role("driver", 1, SMALL | {"nodeSelector": POOL})
    workload = scene.cluster.create(jobset(scene.namespace(), "spread", spread_workers(), driver))
    scene.held(workload, 6)

    scene.nodes(1, {"cpu": 1}, POOL)

    scene.running(workload, driver=1, workers=5)


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_role_with_an_affinity_to_another_is_placed_after_it(scene, selector):
    """Volcano's own order is by age and then by UID, so the leader would seldom be the first of the nine."""
    scene.nodes(3, labels={ZONE: "a"})
    terms = [{"topologyKey": ZONE, "labelSelector": SELECTORS[selector]}]
    follower = pod_spec({GPU: 1}, affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})
    leader = put(role("server", 1), _POD_LABELS, {"example.com/leads": "yes"})

    workload = scene.cluster.create(jobset(scene.namespace(), "pair", role("clients", 8, follower), leader))

    scene.running(workload, clients=8, server=1)


def test_spare_pods_of_another_role_do_not_make_up_for_a_role_that_spreads(scene):
    scene.nodes(3, labels={ZONE: "a"})
    scene.nodes(1, labels={ZONE: "b"})
    helpers = put(role("helpers", 4, SMALL), ("template", "metadata"), {"annotations": {keys.MIN_MEMBER: "1"}})
    workload = scene.cluster.create(jobset(scene.namespace(), "spread", spread_workers(), helpers))
    scene.held(workload, 9)

    scene.nodes(1, labels={ZONE: "b"})

    scene.running(workload, helpers=4, workers=5)


def coordinated(namespace):
    workers = role("workers", 4, after={"coordinator": "Ready"})
    return jobset(namespace, "staged", role("coordinator", 1, SMALL), workers)


@pytest.mark.parametrize("nodes", ["autoscaled", "unknown"])
def test_the_gpu_pods_of_a_later_stage_appear_while_their_pool_has_no_nodes(scene, nodes):
    scene.nodes(1, {"cpu": 8})
    workload = scene.cluster.create(coordinated(scene.namespace(nodes=nodes)))

    soon(lambda: [role_of(pod) for pod in scene.pods(workload) if is_turned_down(pod)] == ["workers"] * 4)
    scene.nodes(4)

    scene.running(workload, coordinator=1, workers=4)


def test_the_followers_of_exclusive_placement_appear_while_their_pool_is_too_small(scene):
    """An autoscaler has added one node for the first pod. It adds more only for followers that exist."""
    scene.nodes(1, labels=POOL)
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "example.com/pool"}
    workload = scene.cluster.create(jobset(scene.namespace(), "slice", role("workers", 3), annotations=exclusive))

    soon(lambda: sum(is_turned_down(pod) and not is_bound(pod) for pod in scene.pods(workload)) == 2)
    scene.nodes(2, labels=POOL)

    scene.running(workload, workers=3)


def test_a_stage_stops_reserving_ahead_when_its_namespace_or_its_nodes_change(scene):
    """The coordinator never becomes ready here, so its group is not touched for any other reason."""
    nodes = scene.nodes(4)
    namespace = scene.namespace()

    def reserves(gpus):
        soon(lambda: [dig(group, "spec", "minResources", GPU) for group in scene.groups(namespace)] == [gpus], 25)

    with scene.kubelet.pulling_images():
        pods = scene.placed(scene.cluster.create(coordinated(namespace)), coordinator=1)
        reserves("32")
        scene.label(namespace, nodes="autoscaled")
        reserves(None)
        scene.label(namespace, nodes=None)
        reserves("32")
        scene.cluster.delete(next(node for node in nodes if node["metadata"]["name"] != pods[0]["spec"]["nodeName"]))
        reserves(None)
