from random import Random

import pytest

from tests.manifests import GPU, TPU, node
from webhook.config.watches import NODE
from webhook.model.masks import Ranking
from webhook.model.node_index import NAME_FIELD, UNLIMITED, NodeIndex
from webhook.model.quantity import ONE
from webhook.model.tree import put
from webhook.model.watch import trim

GKE_GPU = {"cloud.google.com/gke-accelerator": "nvidia-l4"}


def contents(index):
    """Everything in the index, with names in place of bits."""

    def names(nodes):
        assert not nodes & ~index.everyone
        return {name for name, bit in index.fields.values(NAME_FIELD).items() if bit & nodes}

    tables = (index.labels, index.taints, index.resources)
    keys = [{key: names(nodes) for key, nodes in table.keys.items()} for table in tables]
    pairs = {(key, v): names(nodes) for table in tables for key in table.keys for v, nodes in table.values(key).items()}
    return names(index.everyone), keys, pairs, names(index.by_amount(GPU).at_least(8 * ONE))


@pytest.mark.parametrize("seed", range(20))
def test_after_any_events_the_index_is_what_a_new_one_would_be(seed):
    random, index, nodes = Random(seed), NodeIndex(), {}
    for _ in range(60):
        name = f"node-{random.randrange(6)}"
        if random.random() < 0.3:
            nodes.pop(name, None)
            index.discard(name)
        else:
            taints = [{"key": "team", "value": value, "effect": "NoSchedule"} for value in random.sample("abc", 2)]
            labels = {key: random.choice("xy") for key in random.sample("klm", 2)}
            nodes[name] = node(name, random.choice([None, 0, 4, 8]), labels, taints[: random.randint(0, 2)])
            index.put(nodes[name])
        assert contents(index) == contents(NodeIndex(nodes.values()))
        assert index.everyone.bit_length() <= 6  # The bits of deleted nodes are used again.


@pytest.mark.parametrize(
    ("path", "value", "changes"),
    [
        (("status", "conditions"), [{"type": "Ready", "status": "False"}], False),
        (("spec", "taints"), [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}], False),
        (("status", "allocatable", GPU), "7", False),
        (("status", "allocatable", "cpu"), "95", True),
        (("spec", "taints"), [{"key": "reserved", "effect": "NoSchedule"}], True),
        (("metadata", "labels", "pool"), "east", True),
    ],
)
def test_a_heartbeat_a_cordon_or_a_sick_device_changes_nothing(path, value, changes):
    assert NodeIndex([node()]).put(put(node(), path, value)) == changes


def test_the_watch_keeps_nothing_that_a_heartbeat_changes():
    later = put(node(), ("status", "conditions"), [{"type": "Ready", "lastHeartbeatTime": "2026-01-01T00:05:00Z"}])
    later = put(later, ("metadata", "resourceVersion"), "2")
    assert trim(later, NODE.shape) == trim(node(), NODE.shape)


@pytest.mark.parametrize(
    ("gpus", "labels", "resource", "down"),
    [
        (0, {}, GPU, True),
        (None, {}, GPU, False),
        (None, GKE_GPU, GPU, True),
        (None, {"nvidia.com/gpu.present": "true"}, "nvidia.com/mig-1g.10gb", True),
        (None, {"cloud.google.com/gke-tpu-accelerator": "tpu7x"}, TPU, True),
        (None, GKE_GPU, TPU, False),
        (8, GKE_GPU, GPU, False),
        (8, GKE_GPU, "nvidia.com/gpus", False),
    ],
)
def test_a_zero_or_a_label_shows_that_a_device_plugin_is_down(gpus, labels, resource, down):
    assert bool(NodeIndex([node(gpus=gpus, labels=labels)]).without_plugin(resource)) == down


def test_a_node_without_its_plugin_gets_the_most_that_any_node_has_or_else_no_limit():
    index = NodeIndex([node("down", 0)])
    down = index.everyone
    assert index.by_amount(GPU).largest(down) == UNLIMITED
    index.put(node("small", 4))
    index.put(node("large", 8))
    assert index.by_amount(GPU).largest(down) == 8 * ONE


@pytest.mark.parametrize("nodes", range(1, 16))
def test_a_ranking_finds_the_largest_and_smallest_of_any_nodes(nodes):
    numbers = [5, 2, 9, 5]
    ranking, chosen = Ranking({5: 0b1001, 2: 0b0010, 9: 0b0100}), [numbers[i] for i in range(4) if nodes >> i & 1]
    assert (ranking.smallest(nodes), ranking.largest(nodes)) == (min(chosen), max(chosen))
