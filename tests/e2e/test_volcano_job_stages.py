"""The real Volcano holds the Volcano Jobs that get `GangWaitsForItself`, and runs them once the fix is followed."""

import re

import pytest

from tests.e2e.manifests import manifest, pod_spec
from tests.e2e.projects import VOLCANO
from tests.e2e.scene import is_bound, soon
from webhook.model import kinds

PROJECTS = (VOLCANO,)


def volcano_job(namespace, workers, min_available):
    template = {"spec": pod_spec({"cpu": "1m"})}
    tasks = [
        {"name": "workers", "template": template, **workers},
        {"name": "launcher", "template": template, "replicas": 1, "dependsOn": {"name": ["workers"]}},
    ]
    return manifest(kinds.VOLCANO_JOB, "train", namespace, spec={"minAvailable": min_available, "tasks": tasks})


@pytest.mark.parametrize("workers", [{"replicas": 2}, {"replicas": 4, "minAvailable": 2}])
def test_the_warning_and_its_fix_are_right(scene, workers):
    scene.nodes(1)
    held, fixed, cluster = scene.namespace(), scene.namespace(), scene.cluster
    cluster.create(volcano_job(held, workers, 3))
    (warning,) = cluster.warnings
    soon(lambda: len(cluster.list(kinds.POD, held)) == workers["replicas"])

    cluster.create(volcano_job(fixed, workers, int(re.search(r"minAvailable to (\d+)", warning)[1])))
    assert cluster.warnings == []
    soon(lambda: sum(map(is_bound, cluster.list(kinds.POD, fixed))) == workers["replicas"] + 1)
    assert not any(map(is_bound, cluster.list(kinds.POD, held)))
