"""The pods that must run together, against the nodes."""

import pytest

from tests.core import check
from tests.manifests import GPU, container, jobset, namespace, node, role, template
from tests.nodes.generated import case, fits
from webhook.model import keys
from webhook.model.node_index import NodeIndex
from webhook.model.placement import REQUIRED
from webhook.model.quantity import parse_all
from webhook.model.tree import put
from webhook.nodes.size import count_places

FIXED = namespace({keys.NODES: "fixed"})
NODES = [node("east-1", labels={"pool": "east"}), node("west-1", labels={"pool": "west"})]
HOSTNAME = "kubernetes.io/hostname"


def refusals(*roles, nodes=NODES, **spec):
    return [str(each) for each in check(jobset(*roles, **spec), FIXED, *nodes).errors]


def apart(selector, **term):
    term = {"topologyKey": HOSTNAME, "labelSelector": selector, **term}
    return template(gpus=1, labels={"app": "llm"}, affinity={"podAntiAffinity": {REQUIRED: [term]}})


def with_port(section="containers", fields=None, spec=None, **port):
    server = container(name="server", ports=[{"containerPort": 80, **port}], **(fields or {}))
    pod = template(gpus=1, **(spec or {}))
    return put(pod, ("spec", section), [*pod["spec"].get(section, ()), server])


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (
            [role("a", 3, template(container({GPU: "5", "cpu": "1"})))],
            "3 pods of 5 nvidia.com/gpu must run together, but the nodes that they may use hold 2. "
            "Use fewer or smaller pods.",
        ),
        ([role("a", 1, replicas=3)], "3 pods of 8 nvidia.com/gpu"),
        ([role("a", 2), role("b", 1)], "3 pods of 8 nvidia.com/gpu"),
        ([role("a", 2, template(nodeSelector={"pool": "east"}))], "they may use hold 1."),
        ([role("a", 2, template(gpus=5)), role("b", 1, template(gpus=6))], "3 pods of at least 5 nvidia.com/gpu"),
        (
            [role("a", 221, template(container({"cpu": "1m"})))],
            "221 pods must run together, but the nodes that they may use hold 220. Use fewer pods.",
        ),
        (
            [role("a", 2), role("b", 1, template(gpus=1))],
            "3 pods that need 17 nvidia.com/gpu in all must run together, but the nodes that they may use have 16.",
        ),
        ([role("a", 2), role("b", 1, after={"a": "Ready"})], "counting those that start earlier and keep running"),
        ([role("a", 3), role("b", 1, after={"a": "Ready"})], "3 pods of 8 nvidia.com/gpu must run together, but"),
        ([role("a", 3, with_port(hostPort=8080))], "3 pods need a node each, because each takes hostPort 8080, but"),
        ([role("a", 3, with_port(spec={"hostNetwork": True}))], "port 80 under hostNetwork, but they may use only 2"),
        ([role("a", 3, with_port("initContainers", {"restartPolicy": "Always"}, hostPort=80))], "hostPort 80"),
        ([role("a", 3, apart({"matchLabels": {"app": "llm"}}))], "podAntiAffinity"),
        ([role("a", 3, apart({"matchExpressions": [{"key": "app", "operator": "Exists"}]}))], "podAntiAffinity"),
    ],
)
def test_a_gang_above_its_nodes_is_refused_once_with_both_numbers(roles, expected):
    (refusal,) = refusals(*roles)
    assert expected in refusal


@pytest.mark.parametrize(
    "roles",
    [
        [role("a", 2), role("b", 2, after={"a": "Complete"})],
        [role("a", 2), role("b", 4, template(container({"cpu": "48"})))],
        [role("a", 1, template(gpus=5, nodeSelector={"pool": "east"})), role("b", 1)],
        [role("a", 3, with_port())],
        [role("a", 3, with_port("initContainers", hostPort=80))],
        [role("a", 3, apart({"matchLabels": {"app": "other"}}))],
        [role("a", 3, apart({"matchExpressions": [{"key": "job-name", "operator": "DoesNotExist"}]}))],
        [role("a", 3, apart({}, namespaces=["other"]))],
        [role("a", 3, apart(None))],
    ],
)
def test_a_gang_that_could_be_placed_is_admitted(roles):
    assert refusals(*roles) == []


def test_anti_affinity_does_not_apply_on_a_node_without_the_topology_label():
    bare = put(node(), ("metadata", "labels"), None)
    assert refusals(role("a", 3, apart({})), nodes=[bare]) == []


def test_the_last_of_many_stages_that_keep_running_is_tested():
    stages = [role(f"stage-{number}", 1, template(container({"cpu": "1"}))) for number in range(193)]
    (refusal,) = refusals(*stages, startupPolicy={"startupPolicyOrder": "InOrder"})
    assert refusal.startswith("spec.replicatedJobs[192]")


@pytest.mark.parametrize(
    ("requests", "held"),
    [({"cpu": "1m"}, 110 + 4 + 2000), ({"cpu": "1"}, 7 + 4 + 2), ({"cpu": "1", GPU: "3"}, 2 + 1 + 2)],
)
def test_each_node_holds_what_its_scarcest_resource_allows(requests, held):
    without_pods = put(node("c", cpu="2"), ("status", "allocatable", "pods"), None)
    index = NodeIndex([node("a", cpu="7500m"), node("b", 4, pods="4"), without_pods])
    assert count_places(index.everyone, parse_all(requests), index, 10**9) == held


def test_nothing_that_fits_is_refused_and_most_that_does_not_is():
    impossible = caught = 0
    for each in map(case, range(1000)):
        refused = refusals(*each.roles, nodes=each.nodes)
        if fits(each.nodes, each.roles):
            assert refused == [], each.name
        else:
            assert refused or len(each.roles) > 1, each.name  # For one role the check is exact.
            impossible, caught = impossible + 1, caught + bool(refused)
    assert 250 < impossible < 750
    assert caught > 0.9 * impossible
