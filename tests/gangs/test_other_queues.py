"""A fix names another queue only if the job may use it, and would fit in it."""

import pytest
import yaml

from tests.core import check
from tests.manifests import GPU, cluster_queue, gpu_quota, hived_config, job, local_queue, manifest, namespace, queue
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.tree import put

SMALL = queue(capability={GPU: 8})
LARGE = queue("large", capability={GPU: 16})


def allowing(names, **labels):
    return namespace({keys.PREFIX + key: value for key, value in labels.items()}, {keys.ALLOWED_QUEUES: names})


def fix_for(workload, *state):
    (error,) = check(workload, *state).errors
    return error.fix


@pytest.mark.parametrize("current", [SMALL, queue(state="Closed")], ids=["too small", "closed"])
@pytest.mark.parametrize(
    ("state", "is_named"),
    [
        ([LARGE], True),
        ([LARGE, allowing("default, large")], True),
        ([LARGE, allowing("default")], False),
        ([queue("large", capability={GPU: 15})], False),
        ([queue("large", "Closed")], False),
        ([queue("large", parent="lab"), queue("lab", capability={GPU: 8})], False),
        ([LARGE, queue("child", parent="large", capability={GPU: 8})], False),
        ([put(LARGE, ("metadata", "labels", keys.MIRROR), "true")], False),
    ],
)
def test_volcano(current, state, is_named):
    fix = fix_for(job(), current, *state)
    assert fix.endswith(', or use queue "large".') if is_named else "use" not in fix


def test_only_the_allowed_children_of_a_parent_are_named():
    children = (queue("a", parent="default"), queue("b", parent="default"))
    assert fix_for(job(), *children, allowing("default, b")) == 'Use one below it: "b".'


def other_pool(gpus=24, **fields):
    return [local_queue("large", "other"), cluster_queue("other", gpu_quota(gpus), **fields)]


@pytest.mark.parametrize(
    "current",
    [cluster_queue(), local_queue(cluster_queue="gone"), cluster_queue(quota=gpu_quota(99), namespaceSelector=None)],
    ids=["too small", "missing", "not selected"],
)
@pytest.mark.parametrize(
    ("state", "is_named"),
    [
        (other_pool(), True),
        (other_pool(23), False),
        (other_pool(stopPolicy="Hold"), False),
        (other_pool(namespaceSelector=None), False),
        ([*other_pool(labels={keys.MIRROR: "true"}), allowing("default, other")], True),
        ([*other_pool(labels={keys.MIRROR: "true"}), allowing("default")], False),
    ],
)
def test_kueue(current, state, is_named):
    fix = fix_for(job(3, labels={QUEUE_LABEL: "team"}), local_queue(), manifest(kinds.FLAVOR, "gpus"), current, *state)
    assert fix.endswith(', or use LocalQueue "large".') if is_named else "use" not in fix


@pytest.mark.parametrize(
    ("pods", "allowed", "is_named"), [(3, "default,large", True), (3, "default", False), (5, "default,large", False)]
)
def test_hived(pods, allowed, is_named):
    config = yaml.safe_load(hived_config()["data"]["hivedscheduler.yaml"])
    config["virtualClusters"]["large"] = {"virtualCells": [{"cellType": "POOL.NODE", "cellNumber": 4}]}
    stored = put(hived_config(), ("data", "hivedscheduler.yaml"), yaml.safe_dump(config))
    fix = fix_for(job(pods), stored, allowing(allowed, scheduler="hived"))
    assert fix.endswith(', or use virtual cluster "large".') if is_named else "use" not in fix
