import pytest

from tests.core import admitted, check, codes, stored
from tests.manifests import (
    GPU,
    GROUP_NAME,
    container,
    jobset,
    namespace,
    owned_by,
    queue,
    role,
    runtime,
    template,
    trainer_role,
    trainjob,
)
from webhook.model import keys
from webhook.model.tree import put
from webhook.workloads.kinds.runtime import STEP_LABEL

DATA = role("data", None, template(container({"cpu": 1})), labels={STEP_LABEL: "dataset-initializer"})
AFTER_DATA = trainer_role() | {"dependsOn": [{"name": "data", "status": "Complete"}]}
MPI_ROLES = (trainer_role(name="launcher"), role("node", None, template(container({GPU: 8}, name="node"))))
FOUR_GPUS = {"limits": {GPU: 4}}

CASES = {
    "the runtime's own size": (trainjob(), runtime(policy={"numNodes": 3}), [({"node": 3}, 24)]),
    "numNodes": (trainjob(numNodes=4), runtime(), [({"node": 4}, 32)]),
    "resourcesPerNode": (trainjob(numNodes=4, resourcesPerNode=FOUR_GPUS), runtime(), [({"node": 4}, 16)]),
    "an initializer": (trainjob(numNodes=2), runtime(DATA, AFTER_DATA), [({"data": 1}, 0), ({"node": 2}, 16)]),
    "an MPI launcher": (
        trainjob(numNodes=3),
        runtime(*MPI_ROLES, policy={"mpi": {}}),
        [({"launcher": 1, "node": 3}, 32)],
    ),
    "an MPI launcher that is a node": (
        trainjob(numNodes=3, resourcesPerNode=FOUR_GPUS),
        runtime(*MPI_ROLES, policy={"mpi": {"runLauncherAsNode": True}}),
        [({"launcher": 1, "node": 2}, 12)],
    ),
}


@pytest.mark.parametrize(("workload", "its_runtime", "gangs"), CASES.values(), ids=CASES)
def test_a_trainjob_is_rendered_as_trainer_would_and_its_spec_is_not_changed(workload, its_runtime, gangs):
    result = admitted(workload, its_runtime)
    assert [(gang.counts, gang.resources.get(GPU, 0) // 1000) for gang in result.gangs] == gangs
    assert result.obj["spec"] == workload["spec"]


def test_a_runtime_patch_is_checked():
    entry = {"name": "node", "template": {"spec": {"template": {"spec": {"priorityClassName": "missing"}}}}}
    patch = {"manager": "me", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [entry]}}}}
    result = check(put(trainjob(), ("spec", "runtimePatches"), [patch]), runtime())
    assert codes(result.errors) == ["PriorityClassNotFound"]


def test_a_trainjobs_label_beats_its_runtimes():
    labelled = put(runtime(), ("spec", "template", "metadata", "labels", keys.QUEUE), "a")
    assert admitted(trainjob(), labelled, queue("a")).queue == "a"
    assert admitted(trainjob(labels={keys.QUEUE: "b"}), labelled, queue("b")).queue == "b"


def test_its_jobset_follows_the_record_whatever_has_changed_since():
    workload = trainjob(numNodes=2, labels={keys.QUEUE: "research"})
    planned = admitted(workload, runtime(), queue("research"))
    owner = stored(workload, runtime(), queue("research"))
    since = (namespace({keys.SCHEDULER: "none"}), queue("research", "Closed"))
    assert admitted(owned_by(jobset(role("node")), owner), owner, *since).pod_groups == planned.pod_groups


def test_trainers_own_group_is_kept_and_gets_no_second_one():
    result = admitted(trainjob(), runtime(podGroupPolicy={"volcano": {}}))
    assert (result.pod_groups, result.warnings) == ([], [])
    assert result.pods["node"]["metadata"]["annotations"] == {GROUP_NAME: "train"}
    assert result.pods["node"]["spec"]["schedulerName"] == "volcano"


def test_trainers_own_group_never_starts_if_it_has_stages():
    result = admitted(trainjob(), runtime(DATA, AFTER_DATA, podGroupPolicy={"volcano": {}}))
    assert codes(result.warnings) == ["TrainerGroupNeverStarts"]


@pytest.mark.parametrize(("length", "errors"), [(48, []), (49, ["NameTooLong"])])
def test_the_name_must_leave_room_for_the_pods_names(length, errors):
    assert codes(check(trainjob(name="x" * length), runtime()).errors) == errors
