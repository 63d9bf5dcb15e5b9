import pytest
import yaml

from webhook.model.placement import Taint, blocking_taints, selects, toleration_for, untolerated

LABELS = {"zone": "a", "generation": "5"}
TAINT = Taint("gpu", "true", "NoSchedule")


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("terms", "selected"),
    [
        ([term("zone", "In", "a", "b")], True),
        ([term("zone", "NotIn", "a")], False),
        ([term("rack", "NotIn", "a")], True),
        ([term("rack", "Exists")], False),
        ([term("rack", "DoesNotExist")], True),
        ([term("generation", "Gt", "4")], True),
        ([term("generation", "Gt", " 4")], False),
        ([term("generation", "Lt", "5")], False),
        ([term("generation", "Lt", "10")], True),
        ([term("zone", "Gt", "4")], False),
        ([term("metadata.name", "In", "n1", part="matchFields")], True),
        ([term("zone", "In", "b"), term("zone", "In", "a")], True),
        ([{}], False),
    ],
)
def test_required_node_affinity_is_read_as_the_scheduler_does(terms, selected):
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    assert selects({"affinity": affinity}, LABELS, "n1") == selected


@pytest.mark.parametrize(
    ("selector", "selected"), [({}, True), (LABELS, True), ({"zone": "b"}, False), ({"rack": None}, False)]
)
def test_a_node_needs_every_pair_of_the_node_selector(selector, selected):
    assert selects({"nodeSelector": selector}, LABELS) == selected


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"key": "gpu", "value": "true"}, True),
        ({"key": "gpu", "value": "false"}, False),
        ({"key": "gpu"}, False),
        ({"key": "other", "operator": "Exists"}, False),
        ({"operator": "Exists"}, True),
        ({"key": "gpu", "operator": "Gt", "value": "9"}, True),
        ({"key": "gpu", "operator": "Exists", "effect": "NoExecute"}, False),
    ],
)
def test_a_toleration_matches_by_key_effect_and_value(toleration, tolerated):
    assert untolerated([TAINT], [toleration]) == ([] if tolerated else [TAINT])


def test_a_preference_keeps_no_pod_away():
    taints = [{"key": "a", "effect": "PreferNoSchedule"}, {"key": "b", "effect": "NoExecute"}]
    assert list(map(str, blocking_taints(taints))) == ["b:NoExecute"]


@pytest.mark.parametrize("taint", [TAINT, Taint("dedicated", "", "NoExecute")])
def test_the_toleration_to_paste_tolerates_its_taint(taint):
    assert not untolerated([taint], [yaml.safe_load(toleration_for(taint))])
