"""The smallest size at which a job can start is the one that its launcher and its scheduler use."""

import pytest

from tests.core import SETTINGS, admitted, cache_of, stored
from tests.kai import kai_namespace, kai_queue
from tests.manifests import GPU, GROUP_NAME, container, template
from tests.operator_manifests import pytorch_job, ray_cluster, worker_group
from webhook import workloads
from webhook.config.watches import SHAPES
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.tree import annotations_of
from webhook.model.watch import trim
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

AUTOSCALING = {"enableInTreeAutoscaling": True}


@pytest.mark.parametrize(
    ("args", "workers"),
    [
        ([], 1),
        (["--nnodes=7"], 6),
        (["--nnodes", "7"], 6),
        (["--nnodes=$NODES"], 6),
        (["--nnodes=4:8"], 3),
        (["--nnodes=$(PET_NNODES)"], 1),
        (["--nnodes=$LOW:$HIGH"], 1),
    ],
)
def test_torchrun_counts_the_master_and_its_flag_beats_the_elastic_policy(args, workers):
    pod = template(container({GPU: 1}, command=["torchrun"], args=args))
    obj = stored(pytorch_job(6, pod, elasticPolicy={"minReplicas": 2, "maxReplicas": 8}))
    cached = workloads.read(kind_of(obj), trim(obj, SHAPES[kind_of(obj)]), cache_of())
    (wanted,) = wanted_gangs(StoredWorkload(cached, record_of(obj)), cache_of(), SETTINGS)
    assert wanted.gang.counts == {"master": 1, "worker": workers}


@pytest.mark.parametrize(("fewest", "under_kai"), [(1, 1), (0, 4), (None, 4)])
def test_only_kai_starts_a_ray_group_at_min_replicas_with_no_autoscaler(fewest, under_kai):
    obj = ray_cluster(worker_group(replicas=4, minReplicas=fewest))
    assert admitted(obj).gangs[0].counts["gpu-worker"] == 4
    assert admitted(obj, kai_namespace(), kai_queue()).gangs[0].counts["gpu-worker"] == under_kai


@pytest.mark.parametrize("replicas", [0, 2])
def test_optional_workers_cannot_make_up_the_minimum(replicas):
    fixed, optional = worker_group(minReplicas=2, maxReplicas=2), worker_group("cpu", replicas, maxReplicas=9)
    (group,) = admitted(ray_cluster(fixed, optional, **AUTOSCALING)).pod_groups
    assert group["spec"]["minTaskMember"] == {"head": 1, "gpu-worker": 2}


def test_optional_workers_that_are_no_gang_still_get_their_group():
    result = admitted(ray_cluster(worker_group(minReplicas=0), labels={keys.GANG: "never"}, **AUTOSCALING))
    assert annotations_of(result.pods["gpu-worker"])[GROUP_NAME] in [gang.name for gang in result.gangs]
