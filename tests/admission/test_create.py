import pytest

from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import (
    GROUP_NAME,
    bare_pod,
    child_job,
    job,
    jobset,
    namespace,
    owned_by,
    pod_group,
    priority_class,
    queue,
    template,
    volcano_job,
)
from webhook.admission.decide import decide
from webhook.model import keys, kinds
from webhook.model.record import record_of
from webhook.model.tree import put

SOUND, BROKEN = job(), job(labels={keys.QUEUE: "gone"})


@pytest.mark.parametrize(
    ("mode", "workload", "changed", "errors", "warnings"),
    [
        ("enforce", SOUND, True, [], []),
        ("Enforce", BROKEN, False, ["QueueNotFound"], []),
        ("warn", SOUND, True, [], []),
        ("WARN", BROKEN, False, [], ["QueueNotFound"]),
        ("audit", SOUND, False, [], ["Audit"]),
        ("audit", BROKEN, False, [], ["QueueNotFound"]),
        ("disabled", SOUND, False, [], []),
        ("off", BROKEN, False, [], []),
    ],
)
def test_the_mode_says_what_is_changed_and_refused(mode, workload, changed, errors, warnings):
    result = check(workload, namespace({keys.MODE: mode}))
    assert (result.obj != workload, codes(result.errors), codes(result.warnings)) == (changed, errors, warnings)


@pytest.mark.parametrize("name", ["kube-system", "spared"])
def test_an_exempt_namespace_is_never_governed(name):
    workload = put(BROKEN, ("metadata", "namespace"), name)
    assert admitted(workload, namespace(name=name), values={"exemptNamespaces": ["spared"]}).obj == workload


def test_a_workloads_value_beats_its_namespaces_which_beats_the_charts():
    state, values = [queue(name) for name in "abc"], {"defaults": {"queue": "c"}}
    labelled = namespace({keys.QUEUE: "b"})
    assert admitted(job(annotations={keys.QUEUE_NAME: "a"}), labelled, *state, values=values).queue == "a"
    assert admitted(job(), labelled, *state, values=values).queue == "b"
    assert admitted(job(), *state, values=values).queue == "c"


def test_the_namespaces_class_goes_only_to_templates_that_name_none():
    state = (namespace({keys.PRIORITY_CLASS: "low"}), priority_class("low"), priority_class("own"))
    for given, final in ((template(), "low"), (template(priorityClassName="own"), "own")):
        assert admitted(job(pod=given), *state).pods["main"]["spec"]["priorityClassName"] == final


def test_a_copy_is_decided_afresh():
    original = admitted(job(), namespace({keys.PRIORITY_CLASS: "low"}), priority_class("low"))
    copy = admitted(put(original.obj, ("metadata", "name"), "copy"))
    assert copy.obj == admitted(job(name="copy")).obj
    assert copy.gangs[0].name != original.gangs[0].name


def test_a_record_buys_nothing():
    forged = put(admitted(job()).obj, ("metadata", "labels", keys.QUEUE), "gone")
    assert codes(check(forged).errors) == ["QueueNotFound"]


def test_a_generated_name_is_set_on_the_first_pass_and_kept():
    first = admitted(job() | {"metadata": {"generateName": "x" * 70, "namespace": "ml"}})
    assert len(first.obj["metadata"]["name"]) == 63
    assert admitted(first.obj).obj == first.obj


def test_a_jobsets_job_is_never_refused_for_what_changed_since():
    owner = stored(jobset())
    child = child_job(owner, "workers")
    result = admitted(child, owner, queue(state="Closed"))
    assert (result.obj, result.gangs) == (child, ())


def test_the_job_of_a_jobset_from_before_enrolment_is_left_alone():
    owner = put(jobset(), ("metadata", "uid"), "1")
    child = child_job(owner, "workers")
    assert admitted(child, owner, queue(state="Closed")).obj == child


def test_a_job_whose_owner_does_not_exist_is_its_own_workload():
    owner = stored(jobset())
    child = child_job(put(owner, ("metadata", "uid"), "another"), "workers")
    assert codes(check(child, owner, queue(state="Closed")).errors) == ["QueueClosed"]


def test_a_forged_owner_gains_only_the_owners_own_group():
    owner = stored(jobset())
    result = admitted(owned_by(job(name="train-workers-9"), owner), owner)
    assert result.pods["main"]["metadata"]["annotations"][GROUP_NAME] == record_of(owner).roles["workers"].group


def test_the_pod_of_another_controller_is_checked_and_not_changed():
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "uid": "1"}}
    assert admitted(owned_by(bare_pod(), owner)).obj == owned_by(bare_pod(), owner)
    assert codes(check(owned_by(bare_pod(template(priorityClassName="x")), owner)).errors) == ["PriorityClassNotFound"]


@pytest.mark.parametrize("build", [volcano_job, pod_group])
def test_volcanos_kinds_are_moved_only_out_of_the_default_queue(build):
    state = (namespace({keys.QUEUE: "team"}), queue("team"), queue("own"))
    assert admitted(build(queue="default"), *state).obj["spec"]["queue"] == "team"
    assert admitted(build(queue="own"), *state).obj == build(queue="own")


def test_someone_elses_group_gets_its_owners_queue():
    owner = stored(jobset(labels={keys.QUEUE: "team"}), queue("team"))
    assert admitted(owned_by(pod_group(), owner), owner, queue("team", "Closed")).obj["spec"]["queue"] == "team"


def test_a_template_pasted_without_its_record_does_not_join_the_originals_group():
    original = admitted(job())
    pasted = admitted(job(name="pasted") | {"spec": original.obj["spec"]})
    assert pasted.pods["main"]["metadata"]["annotations"][GROUP_NAME] == pasted.gangs[0].name != original.gangs[0].name
    assert admitted(pasted.obj).obj == pasted.obj


@pytest.mark.parametrize("its_queue", ["default", "gone"])
def test_the_group_that_volcano_makes_for_its_job_follows_that_job(its_queue):
    owner = put(volcano_job(queue=its_queue), ("metadata", "uid"), "1")
    group = owned_by(pod_group(queue=its_queue), owner)
    assert admitted(group, owner, namespace({keys.QUEUE: "other"})).obj == group
    assert codes(check(put(group, ("spec", "queue"), "another"), owner).errors) == ["QueueNotFound"]


def test_check_passes_a_jobs_pods_as_the_api_server_does():
    owner, fenced = put(job(suspend=True), ("metadata", "uid"), "1"), namespace(annotations={keys.ALLOWED_QUEUES: "a"})
    assert check(owned_by(bare_pod(), owner), owner, fenced).errors == []
    assert codes(check(owned_by(bare_pod(), owner), fenced).errors) == ["OutsideTheQueues"]


@pytest.mark.parametrize(
    ("removed", "field"),
    [
        (("metadata", "annotations"), f"metadata.annotations[{keys.DECISION}]"),
        (("spec", "template", "metadata"), f"spec.template.metadata.annotations[{GROUP_NAME}]"),
        (("status",), None),
    ],
)
def test_a_stamp_that_a_later_webhook_removed_is_missed(removed, field):
    obj = put(admitted(job()).obj, removed, None)
    assert decide(kinds.JOB, obj, cache_of(), SETTINGS).find_missing_edit(obj) == field
