import pytest

from webhook.model.quantity import parse_all
from webhook.status.nodes import obstacle


def node(taints=(), cpu="8", memory="8Gi"):
    metadata = {"name": "n1", "labels": {"zone": "a", "generation": "5"}}
    return {"metadata": metadata, "spec": {"taints": taints}, "status": {"allocatable": {"cpu": cpu, "memory": memory}}}


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("terms", "fits"),
    [
        ([term("zone", "In", "a", "b")], True),
        ([term("zone", "NotIn", "a")], False),
        ([term("rack", "NotIn", "a")], True),
        ([term("rack", "Exists")], False),
        ([term("rack", "DoesNotExist")], True),
        ([term("generation", "Gt", "4")], True),
        ([term("generation", "Lt", "5")], False),
        ([term("zone", "Gt", "4")], False),
        ([term("metadata.name", "In", "n1", part="matchFields")], True),
        ([term("zone", "In", "b"), term("zone", "In", "a")], True),
        ([{}], False),
    ],
)
def test_required_node_affinity_is_read_as_the_scheduler_does(terms, fits):
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    assert (obstacle({"affinity": affinity}, {}, [node()]) is None) == fits


@pytest.mark.parametrize(
    ("taint", "toleration", "fits"),
    [
        ({}, {"key": "gpu", "value": "yes"}, True),
        ({}, {"key": "gpu", "value": "no"}, False),
        ({}, {"operator": "Exists"}, True),
        ({}, {"key": "gpu", "operator": "Exists", "effect": "NoExecute"}, False),
        ({"effect": "PreferNoSchedule"}, {"key": "other"}, True),
        ({"key": "node.kubernetes.io/unschedulable"}, {"key": "other"}, True),
    ],
)
def test_only_a_lasting_taint_that_is_not_tolerated_rules_a_node_out(taint, toleration, fits):
    tainted = node([{"key": "gpu", "value": "yes", "effect": "NoSchedule"} | taint])
    assert (obstacle({"tolerations": [toleration]}, {}, [tainted]) is None) == fits


def test_one_node_must_have_everything():
    nodes = [node(cpu="64"), node(memory="64Gi")]
    message, _ = obstacle({}, parse_all({"cpu": "32", "memory": "32Gi"}), nodes)
    assert message == "a pod needs 32 cpu and 32Gi memory; no node it may use has all of that"
