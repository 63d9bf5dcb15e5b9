import pytest

from tests.core import check, codes
from tests.manifests import (
    GPU,
    bare_pod,
    cluster_queue,
    container,
    gpu_quota,
    job,
    jobset,
    local_queue,
    manifest,
    role,
    template,
)
from webhook.kueue import POD_GROUP_LABEL, POD_GROUP_SIZE, QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.placement import REQUIRED

TEAM = {QUEUE_LABEL: "team"}
TAINT = {"key": "reserved", "value": "vision", "effect": "NoSchedule"}
H100, L4 = {"nodeLabels": {"pool": "h100"}}, {"nodeLabels": {"pool": "l4"}}
RACKS = {"topologyName": "racks"}
IN_ONE_RACK = {"kueue.x-k8s.io/podset-required-topology": "example.com/rack"}


def affinity(*terms):
    """Each term is a list of requirements, which are each a key, an operator and values."""
    expressions = ([{"key": key, "operator": op, "values": values} for key, op, *values in term] for term in terms)
    return {
        "affinity": {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": each} for each in expressions]}}
        }
    }


def kueue_with(*flavors):
    """Each flavor is a spec and its quota of GPUs."""
    quotas = [gpu_quota(gpus, f"f{index}")[0]["flavors"][0] for index, (_, gpus) in enumerate(flavors)]
    stored = [manifest(kinds.FLAVOR, f"f{index}", spec=spec) for index, (spec, _) in enumerate(flavors)]
    return local_queue(), cluster_queue(quota=[{"coveredResources": [GPU], "flavors": quotas}]), *stored


# The flavors, the fields of a pod spec, and the refusal of a Job of 16 GPUs. The real Kueue is tested with these too.
VERDICTS = {
    "a taint": ([({"nodeTaints": [TAINT]}, 16)], {}, "NoKueueFlavor"),
    "tolerated": ([({"nodeTaints": [TAINT]}, 16)], {"tolerations": [TAINT]}, None),
    "for another value": ([({"nodeTaints": [TAINT]}, 16)], {"tolerations": [TAINT | {"value": "x"}]}, "NoKueueFlavor"),
    "by the flavor": ([({"nodeTaints": [TAINT], "tolerations": [TAINT]}, 16)], {}, None),
    "a soft taint": ([({"nodeTaints": [TAINT | {"effect": "PreferNoSchedule"}]}, 16)], {}, None),
    "a selector typo": ([(H100, 16), (L4, 16)], {"nodeSelector": {"pool": "h10"}}, "NoKueueFlavor"),
    "a key that it lacks": ([(H100, 16), ({"nodeLabels": {"zone": "a"}}, 16)], {"nodeSelector": {"zone": "b"}}, None),
    "the small flavor": ([(H100, 8), (L4, 64)], {"nodeSelector": {"pool": "h100"}}, "AboveKueueQuota"),
    "the large flavor": ([(H100, 8), (L4, 64)], {"nodeSelector": {"pool": "l4"}}, None),
    "an affinity": ([(H100, 16)], affinity([("pool", "NotIn", "h100")]), "NoKueueFlavor"),
    "its second term": ([(H100, 16)], affinity([("pool", "In", "l4")], [("pool", "Exists")]), None),
    "a term of other keys": ([(H100, 16)], affinity([("pool", "In", "l4")], [("zone", "In", "a")]), None),
    "all of one term": ([(H100, 16)], affinity([("zone", "In", "a"), ("pool", "In", "l4")]), "NoKueueFlavor"),
}


@pytest.mark.parametrize(("flavors", "spec", "code"), VERDICTS.values(), ids=VERDICTS)
def test_only_the_flavors_that_match_count(flavors, spec, code):
    result = check(job(pod=template(**spec), labels=TEAM), *kueue_with(*flavors))
    assert (codes(result.errors), result.warnings) == ([code] if code else [], [])


@pytest.mark.parametrize(
    ("make", "plugin", "expected"),
    [(bare_pod, True, []), (bare_pod, False, ["NoKueueFlavor"]), (job, True, ["NoKueueFlavor"])],
)
def test_only_a_bare_pod_reaches_kueue_with_the_toleration_for_its_gpus(make, plugin, expected):
    state = kueue_with(({"nodeTaints": [{"key": GPU, "effect": "NoSchedule"}]}, 16))
    result = check(make(labels=TEAM), *state, values={"nodes": {"extendedResourceToleration": plugin}})
    assert codes(result.errors) == expected


def test_roles_that_match_the_same_flavors_add_up_in_them():
    pinned, state = template(nodeSelector={"pool": "h100"}), kueue_with((H100, 16), (L4, 64))
    assert check(jobset(role("a", 2, pinned), role("b"), labels=TEAM), *state).errors == []
    (error,) = check(jobset(role("a", 2, pinned), role("b", 1, pinned), role("c"), labels=TEAM), *state).errors
    assert 'only flavor "f0" need 24' in error.message


def test_a_role_needs_no_flavor_of_a_group_that_it_asks_nothing_of():
    workload = jobset(
        role("launcher", 1, template(container())), role("a", pod=template(tolerations=[TAINT])), labels=TEAM
    )
    assert check(workload, *kueue_with(({"nodeTaints": [TAINT]}, 16))).errors == []


@pytest.mark.parametrize(
    ("flavors", "pod", "warns"),
    [
        ([H100], template(annotations=IN_ONE_RACK), True),
        ([H100, L4 | RACKS], template(annotations=IN_ONE_RACK), False),
        ([H100, L4 | RACKS], template(annotations=IN_ONE_RACK, nodeSelector={"pool": "h100"}), True),
        ([H100, L4 | RACKS], template(nodeSelector={"pool": "l4"}), True),
        ([H100, L4 | RACKS], template(), False),
        ([L4 | RACKS], template(), False),
    ],
)
def test_a_role_and_its_flavors_must_agree_about_topology(flavors, pod, warns):
    result = check(job(pod=pod, labels=TEAM), *kueue_with(*((each, 16) for each in flavors)))
    assert (result.errors, codes(result.warnings)) == ([], ["KueueTopologyMismatch"] * warns)


def in_kueue_group(size, labels=None, annotations=None):
    labels = TEAM | {POD_GROUP_LABEL: "ring"} | (labels or {})
    return bare_pod(labels=labels, annotations={POD_GROUP_SIZE: str(size)} | (annotations or {}))


@pytest.mark.parametrize(
    ("workload", "warnings"),
    [
        (job(annotations=TEAM), ["MisplacedKey"]),
        (job(pod=template(annotations=TEAM)), ["MisplacedKey"]),
        (jobset(role("a", annotations=TEAM)), ["MisplacedKey"]),
        (job(labels=TEAM, annotations=TEAM), []),
        (in_kueue_group(2), ["KueueGroupIsNoGang"]),
        (in_kueue_group(1), []),
        (in_kueue_group(2, {keys.GANG: "never"}), []),
        (in_kueue_group(2, {keys.GROUP: "ring"}, {keys.MIN_MEMBER: "2"}), []),
    ],
)
def test_kueues_labels_must_be_where_they_have_the_effect_that_is_meant(workload, warnings):
    result = check(workload, *kueue_with(({}, 16)))
    assert (result.errors, codes(result.warnings)) == ([], warnings)
