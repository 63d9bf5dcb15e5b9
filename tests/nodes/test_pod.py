"""One pod against the nodes."""

import pytest

from tests.core import check, codes
from tests.manifests import GPU, container, job, manifest, namespace, node, template
from webhook.model import keys, kinds
from webhook.model.placement import REQUIRED
from webhook.model.tree import put

FIXED = namespace({keys.NODES: "fixed"})
TRAINING = {"key": "dedicated", "value": "training", "effect": "NoSchedule"}
RESERVED = {"key": "reserved", "effect": "NoExecute"}
NODES = [
    node("gpu-1", 8, {"example.com/model": "NVIDIA-H100", "zone": "east", "generation": "9"}),
    node("gpu-2", 4, {"example.com/model": "NVIDIA-L4", "zone": "west", "generation": "8"}, cpu="200", memory="64Gi"),
    node("cpu-1", None, {"pool": "cpu"}, memory="263921404Ki"),
]


def affinity(*terms, part="matchExpressions"):
    """Each term is a list of (key, operator, *values)."""
    terms = [{part: [{"key": key, "operator": op, "values": values} for key, op, *values in term]} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def asking(requests, **spec):
    return template(container(requests), **spec)


def refusals(pod, *state, values=None):
    result = check(job(1, pod), FIXED, *state, values=values)
    assert result.warnings == []
    return [f"{each.code} {each}".replace("spec.template.spec.", "") for each in result.errors]


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        (
            template(gpus=16),
            "PodAboveNodes containers[0].resources: a pod needs 16 nvidia.com/gpu, but no node that it may use has "
            "more than 8. Use 2 pods of 8.",
        ),
        (template(gpus=6, nodeSelector={"zone": "west"}), "has more than 4. Ask for at most 4 in each pod."),
        (template(nodeSelector={"pool": "cpu"}), "no node that it may use has any. Select nodes that have it"),
        (asking({"memory": "256Gi"}, nodeSelector={"pool": "cpu"}), "than 263921404Ki. Ask for at most 251Gi in"),
        (asking({"cpu": "100", "memory": "100Gi"}), "needs 100 cpu and 100Gi memory, but no node that it may use has"),
        (
            asking({"nvdia.com/gpu": "8"}),
            'ResourceNotOnNodes containers[0].resources: no node has the resource "nvdia.com/gpu". '
            'Did you mean "nvidia.com/gpu"?',
        ),
        (asking({"rdma/hca": "1"}), 'Nodes have only "nvidia.com/gpu".'),
        (
            template(nodeSelector={"example.com/model": "nvidia-h100"}),
            'NoNodeMatches nodeSelector[example.com/model]: no node matches "example.com/model=nvidia-h100". '
            'Did you mean "NVIDIA-H100"?',
        ),
        (template(nodeSelector={"zone": "south"}), 'Nodes have only "east" and "west".'),
        (template(nodeSelector={"example.com/modle": "x"}), 'label "example.com/modle". Did you mean "example.com/mo'),
        (
            template(nodeSelector={"zone": "east", "example.com/model": "NVIDIA-H100", "generation": "8"}),
            'no node matches "zone=east" and "generation=8" together.',
        ),
        (
            template(nodeSelector={"zone": "east"}, affinity=affinity([("generation", "Lt", "9")])),
            'no node matches "zone=east" and the required node affinity together.',
        ),
        (
            template(affinity=affinity([("zone", "Exists"), ("zone", "In", "eats")], [("generation", "Gt", "9")])),
            'nodeSelectorTerms[0].matchExpressions[1]: no node matches "zone=eats", and none matches the other terms '
            'either. Did you mean "east"?',
        ),
        (template(affinity=affinity([])), "nodeSelectorTerms[0]: this is empty, so it matches no node."),
        (template(affinity=affinity([("metadata.name", "In", "gone")], part="matchFields")), "metadata.name=gone"),
    ],
)
def test_a_refusal_names_the_field_the_cause_and_the_fix(pod, expected):
    (refusal,) = (each for each in refusals(pod, *NODES) if "Node" in each.split()[0])
    assert expected in refusal


def test_names_are_reported_together_and_sizes_only_once_the_names_are_right():
    pod = asking({"nvdia.com/gpu": "8", "cpu": "1000"}, nodeSelector={"zone": "eats", "pol": "cpu"})
    assert codes(check(job(1, pod), FIXED, *NODES).errors) == ["ResourceNotOnNodes", "NoNodeMatches", "NoNodeMatches"]


@pytest.mark.parametrize("key", ["kubernetes.io/hostname", "example.com/host"])
def test_no_message_names_a_node(key):
    (refusal,) = refusals(template(nodeSelector={key: "secret-2"}), node("secret-1", 8, {key: "secret-1"}))
    assert "secret-1" not in refusal


@pytest.mark.parametrize(
    ("taints", "expected"),
    [
        (
            [[TRAINING], [TRAINING, RESERVED]],
            "NodesTainted tolerations: every node that could hold the pod is tainted, and some have only "
            "dedicated=training:NoSchedule. If those nodes are meant for you, add the toleration "
            '{key: "dedicated", value: "training", effect: NoSchedule}.',
        ),
        ([[TRAINING, RESERVED]], "has the taints dedicated=training:NoSchedule and reserved:NoExecute."),
        ([[RESERVED], [TRAINING], [RESERVED]], '{key: "reserved", operator: Exists, effect: NoExecute}'),
    ],
)
def test_the_tolerations_to_paste_are_enough_for_a_node_that_is_large_enough(taints, expected):
    nodes = [node(f"gpu-{number}", taints=each) for number, each in enumerate(taints)]
    (refusal,) = refusals(template(), *nodes, node("small", 4))
    assert expected in refusal


def runtime_class(**scheduling):
    return manifest(kinds.RUNTIME_CLASS, "kata", handler="kata", scheduling=scheduling)


GPU_TAINT = {"key": GPU, "value": "present", "effect": "NoSchedule"}
DEFAULT_TOLERATIONS = {
    "scheduler.alpha.kubernetes.io/defaultTolerations": '[{"key": "reserved", "operator": "Exists"}]'
}
DEVICE_CLASS = manifest(kinds.DEVICE_CLASS, "fpga", spec={"extendedResourceName": "example.com/fpga"})


@pytest.mark.parametrize(
    ("pod", "state", "values"),
    [
        (template(), [node(taints=[GPU_TAINT])], {}),
        (template(gpus=0), [node(taints=[GPU_TAINT])], {}),
        (template(), [node(taints=[{"key": "cloud.google.com/gke-spot", "effect": "NoSchedule"}])], {}),
        (template(), [node(taints=[RESERVED])], {"ignoredTaints": ["reser"]}),
        (template(), [node(taints=[RESERVED]), namespace({keys.NODES: "fixed"}, DEFAULT_TOLERATIONS)], {}),
        (
            template(runtimeClassName="kata"),
            [node(taints=[RESERVED]), runtime_class(tolerations=[{"operator": "Exists"}])],
            {},
        ),
        (template(nodeSelector={"example.com/a": "b"}), [node()], {"ignoredLabels": ["example.com/"]}),
        (template(affinity=affinity([("example.com/a", "Exists")])), [node()], {"ignoredLabels": ["example.com/"]}),
        (asking({"example.com/fpga": "1"}), [node()], {"ignoredResources": ["example.com/"]}),
        (asking({"example.com/fpga": "1"}), [node(), DEVICE_CLASS], {}),
        (asking({"volcano.sh/vgpu-memory": "3000"}), [node()], {}),
        (asking({"deviceclass.resource.kubernetes.io/gpu": "1"}), [node()], {}),
        (template(gpus=64), [node(gpus=0)], {}),
    ],
)
def test_what_can_still_change_after_the_review_is_no_reason_to_refuse(pod, state, values):
    assert refusals(pod, *state, values={"nodes": values}) == []


@pytest.mark.parametrize(
    ("taint", "values"), [(GPU_TAINT, {"extendedResourceToleration": False}), (GPU_TAINT | {"effect": "NoExecute"}, {})]
)
def test_a_gpu_request_tolerates_only_what_the_admission_plugin_would(taint, values):
    assert "NodesTainted" in refusals(template(), node(taints=[taint]), values={"nodes": values})[0]


def test_a_runtime_class_selects_nodes_too():
    (refusal,) = refusals(template(runtimeClassName="kata"), node(), runtime_class(nodeSelector={"kata": "true"}))
    assert 'runtimeClassName: no node has the label "kata", which this RuntimeClass selects.' in refusal


def test_overhead_counts_against_the_node():
    heavy = put(runtime_class(), ("overhead", "podFixed", "cpu"), "1")
    assert "needs 97 cpu" in refusals(asking({"cpu": "96"}, runtimeClassName="kata"), node(), heavy)[0]
