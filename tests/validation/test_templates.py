"""Templates from which no Job or pod can be made, in each kind of workload."""

from copy import deepcopy

import pytest
from msgspec.structs import replace

from tests.core import admitted, cache_of, check, codes
from tests.manifests import (
    bare_pod,
    container,
    job,
    jobset,
    priority_class,
    role,
    runtime,
    template,
    trainer_role,
    trainjob,
    volcano_job,
)
from tests.validation.mistakes import ALLOWED, REFUSED
from tests.validation.seeded import VALID, paths_in
from webhook import workloads
from webhook.model import kinds
from webhook.model.shape import MOST_FAULTS, Shape
from webhook.model.tree import put
from webhook.validation.repeats import PassedParts
from webhook.validation.template import check_templates


def mounting(name):
    return template(container(volumeMounts=[{"name": name, "mountPath": "/data"}]))


def volcano_job_of(pod, **spec):
    return put(volcano_job(**spec), ("spec", "tasks", 0, "template"), pod)


@pytest.mark.parametrize(("obj", "words"), REFUSED.values(), ids=REFUSED)
def test_a_mistake_is_refused_once_with_its_fix(obj, words):
    (finding,) = check(obj).errors
    assert words in str(finding)


@pytest.mark.parametrize("obj", [job() | {"spec": VALID}, *ALLOWED.values()], ids=["every field", *ALLOWED])
def test_what_only_looks_wrong_passes_in_silence(obj):
    assert {finding.code for finding in admitted(obj).warnings} <= {"DeadlineIncludesWait"}


@pytest.mark.parametrize(
    ("obj", "state", "field"),
    [
        (bare_pod(mounting("data")), [], "spec.containers[0]"),
        (jobset(role("a", pod=mounting("data"))), [], "spec.replicatedJobs[0].template.spec.template.spec.containers"),
        (trainjob(), [runtime(trainer_role(mounting("data")))], "ClusterTrainingRuntime[runtime].spec.template.spec"),
        (volcano_job_of(mounting("data")), [], "spec.tasks[0].template.spec.containers[0]"),
    ],
    ids=["Pod", "JobSet", "TrainJob", "Volcano Job"],
)
def test_a_finding_names_the_field_in_the_object_that_holds_the_template(obj, state, field):
    (finding,) = check(obj, *state).errors
    assert finding.code == "InvalidTemplate"
    assert finding.field.startswith(field)


CLAIM_POLICY = [{"templates": [{"metadata": {"name": "data"}}]}]
FILLED_IN = {
    "JobSet's claims": (jobset(role("a", pod=mounting("data")), volumeClaimPolicies=CLAIM_POLICY), []),
    "JobSet's restart policy": (jobset(role("a", pod=template(restartPolicy=None))), []),
    "JobSet's completion mode": (jobset(role("a", completionMode=None, backoffLimitPerIndex=1)), []),
    "Trainer's MPI volumes": (trainjob(), [runtime(trainer_role(mounting("mpi-hostfile")), policy={"mpi": {}})]),
    "Trainer's Flux volumes": (trainjob(), [runtime(trainer_role(mounting("shared-memory")), policy={"flux": {}})]),
    "a TrainJob's image": (trainjob(image="a"), [runtime(trainer_role(template(container(image=None))))]),
    "Volcano's plugins": (volcano_job_of(mounting("train-ssh"), plugins={"ssh": []}), []),
}


@pytest.mark.parametrize(("obj", "state"), FILLED_IN.values(), ids=FILLED_IN)
def test_what_a_controller_fills_in_is_not_missed(obj, state):
    assert admitted(obj, *state).warnings == []


def test_what_is_missing_is_only_a_warning_where_an_operator_makes_the_pods_itself():
    workload = workloads.read(kinds.JOB, job(pod=mounting("injected")), cache_of())
    (finding,) = check_templates(replace(workload, roles=(replace(workload.roles[0], job=None),)))
    assert (finding.severity, finding.code) == ("warning", "IncompleteTemplate")


def test_a_trainjobs_variable_is_named_in_the_trainjob():
    variables = [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "hf"}}}]
    (finding,) = check(trainjob(env=variables), runtime(policy={"torch": {}})).errors
    assert finding.field == "spec.trainer.env[1].valueFrom.secretKeyRef.key"


def test_a_replicated_job_needs_a_name_that_its_jobs_can_have():
    (finding,) = check(jobset(role("sft_workers"))).errors
    assert finding.field == "spec.replicatedJobs[0].name"


def test_the_labels_that_a_runtime_gives_its_jobset_are_checked():
    labelled = put(runtime(), ("spec", "template", "metadata", "labels"), {"model": "meta/llama"})
    (finding,) = check(trainjob(), labelled).errors
    assert finding.field == "ClusterTrainingRuntime[runtime].spec.template.metadata.labels[model]"


def test_every_mistake_is_reported_at_once():
    pod = put(mounting("data"), ("spec", "containers", 0, "name"), "a_b")
    assert len(check(jobset(role("a", pod=pod, backoffLimit=-1), labels={"a": "b c"})).errors) == 4


def test_the_findings_are_bounded_however_many_mistakes_there_are():
    pod = template(container(env=[{"name": "="}] * 1000))
    assert len(check(jobset(role("a", pod=pod), role("b", pod=pod))).errors) == MOST_FAULTS


def test_a_value_of_any_type_in_any_field_gives_findings_and_no_exception():
    spec, refused = deepcopy(VALID), 0
    state = [priority_class("default", 0, globalDefault=True)]
    for path, parent in list(paths_in(spec)):
        original = parent[path[-1]]
        for parent[path[-1]] in (None, 1.5, "text", [[]], {"a": {}}):
            refused += bool(check(job() | {"spec": spec}, *state).errors)
        parent[path[-1]] = original
    assert refused > 1000


@pytest.mark.parametrize(
    ("fields", "state", "expected"),
    [
        ({"priorityClassName": "low", "priority": 100}, [priority_class("low")], []),
        ({"priorityClassName": "low", "priority": 0}, [priority_class("low")], ["PriorityMismatch"]),
        ({"priorityClassName": "low", "preemptionPolicy": "Never"}, [priority_class("low")], ["PriorityMismatch"]),
        ({"priorityClassName": "a", "preemptionPolicy": "Never"}, [priority_class("a", preemptionPolicy="Never")], []),
        ({"priority": 100}, [priority_class("usual", globalDefault=True)], []),
        ({"priority": 0}, [priority_class("usual", globalDefault=True)], ["PriorityMismatch"]),
        ({"priorityClassName": "gone", "priority": 1}, [], ["PriorityClassNotFound"]),
    ],
)
def test_priority_fields_must_be_those_of_the_class(fields, state, expected):
    assert codes(check(job(pod=template(**fields)), *state).errors) == expected


def test_a_volcano_job_gives_its_class_to_tasks_that_name_none():
    obj = volcano_job_of(template(priority=100), priorityClassName="low")
    assert admitted(obj, priority_class("low")).warnings == []


@pytest.mark.parametrize(
    ("read_only", "faulty"),
    [((True, True), []), ((True, 1), [1]), ((1, True), [0]), ((1, 1), [0, 1])],
)
def test_a_part_is_skipped_only_if_the_very_same_has_passed_in_another_role(read_only, faulty):
    def pod(value):
        mounts = [{"name": "data", "mountPath": "/data", "readOnly": value}]
        return template(container(volumeMounts=mounts), volumes=[{"name": "data", "emptyDir": {}}])

    obj = jobset(*(role(f"role-{index}", pod=pod(value)) for index, value in enumerate(read_only)))
    assert [each.field.partition(".template")[0] for each in check(obj).errors] == [
        f"spec.replicatedJobs[{index}]" for index in faulty
    ]


def test_parts_that_have_passed_take_bounded_memory():
    seen = []
    shape = PassedParts().remember(Shape(lambda value: seen.append(value) or ()))
    for value in ("first", "first", *(f"{index:100000}" for index in range(30)), "first"):
        shape.faults(value)
    assert (seen.count("first"), seen[-1]) == (2, "first")


def test_a_part_that_passed_as_one_field_is_still_checked_as_another():
    variables = [{"name": "A", "value": "b"}]
    assert not check(job(pod=template(container(env=variables)))).errors
    assert check(job(pod=template(container(env=variables, ports=variables)))).errors


def test_a_mount_that_passed_in_one_role_still_needs_its_volume_in_another():
    with_volume = put(mounting("data"), ("spec", "volumes"), [{"name": "data", "emptyDir": {}}])
    (error,) = check(jobset(role("first", pod=with_volume), role("second", pod=mounting("data")))).errors
    assert error.field.startswith("spec.replicatedJobs[1]")
