"""Workloads that their operator accepts, and then does not run as their author meant."""

import pytest

from tests.core import admitted, codes
from tests.manifests import GPU, TPU, container, role, runtime, template, trainer_role, trainjob, volcano_job
from webhook.model.tree import put
from webhook.workloads.kinds.runtime import STEP_LABEL

RESOURCES = {"resourcesPerNode": {"limits": {GPU: 8}}}
UNLABELLED = runtime(role("node", None))
MPI = {"mpi": {"runLauncherAsNode": True}}


@pytest.mark.parametrize(
    ("trainer", "stored", "ignored"),
    [
        ({"numNodes": 4, **RESOURCES}, runtime(), []),
        ({"numNodes": 4, **RESOURCES}, UNLABELLED, ["numNodes", "resourcesPerNode"]),
        ({"numNodes": 1, "image": "trainer:2"}, UNLABELLED, []),
        ({"numNodes": 4, **RESOURCES}, put(runtime(), ("spec", "mlPolicy"), None), ["resourcesPerNode"]),
        (RESOURCES, runtime(role("node", None, labels={STEP_LABEL: "trainer"})), ["resourcesPerNode"]),
        ({"numNodes": 4}, runtime(trainer_role(name="launcher"), role("node"), policy=MPI), []),
        ({"numNodes": 4}, runtime(trainer_role(name="launcher"), role("workers"), policy={"mpi": {}}), ["numNodes"]),
    ],
)
def test_a_field_that_the_runtime_makes_trainer_ignore_gives_a_warning(trainer, stored, ignored):
    warnings = admitted(trainjob(**trainer), stored).warnings
    assert [(each.code, each.field) for each in warnings] == [
        ("IgnoredByRuntime", f"spec.trainer.{key}") for key in ignored
    ]


def task(name, replicas, *after, iteration=None, **fields):
    depends_on = {"dependsOn": {"name": list(after), "iteration": iteration}} if after else {}
    return {"name": name, "replicas": replicas, "template": template(), **depends_on, **fields}


LAUNCHER = task("launcher", 1, "workers")
OPTIONAL = task("optional", 1, minAvailable=0)


@pytest.mark.parametrize(
    ("tasks", "min_available", "better"),
    [
        ([task("workers", 2), LAUNCHER], 3, 2),
        ([task("workers", 2), LAUNCHER], None, 2),
        ([task("workers", 2), LAUNCHER], 2, None),
        ([task("workers", 4, minAvailable=2), LAUNCHER], 3, 2),
        ([task("workers", 2), LAUNCHER | {"minAvailable": 0}], None, None),
        ([task("workers", 2), task("launcher", 0, "workers")], None, None),
        ([task("workers", 2), OPTIONAL, task("last", 1, "workers", "optional")], None, 2),
        ([task("workers", 2), OPTIONAL, task("last", 1, "workers", "optional", iteration="any")], None, None),
    ],
)
def test_a_volcano_job_must_be_able_to_start_without_its_later_tasks(tasks, min_available, better):
    warnings = admitted(volcano_job(tasks=tasks, minAvailable=min_available)).warnings
    assert codes(warnings) == ["GangWaitsForItself"] * bool(better)
    assert all(f"minAvailable to {better}," in each.fix for each in warnings)
    assert admitted(volcano_job(tasks=tasks, minAvailable=better or min_available)).warnings == []


@pytest.mark.parametrize(("chips", "expected"), [(4, []), (16, ["TpuChipsAboveHost"])])
def test_a_volcano_job_is_told_that_no_host_has_its_chips(chips, expected):
    obj = put(volcano_job(), ("spec", "tasks", 0, "template"), template(container({TPU: chips})))
    assert codes(admitted(obj).warnings) == expected
