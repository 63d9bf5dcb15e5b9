import pytest

from tests.core import SETTINGS, cache_of, codes, stored
from tests.manifests import (
    TPU,
    bare_pod,
    cluster_queue,
    job,
    jobset,
    local_queue,
    queue,
    role,
    template,
    tpu7x,
    volcano_job,
)
from webhook.admission.restore import restore_edits
from webhook.admission.update import review_update
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.tree import dig, put

LABELS = ("metadata", "labels")


def restore(new, old):
    return restore_edits(kind_of(new), new, old, cache_of(), SETTINGS)


def review(new, old, *state):
    return review_update(kind_of(new), new, old, cache_of(*state), SETTINGS)


def test_a_real_edit_is_never_hidden():
    edited = jobset(role("workers", 5, template(schedulerName="other", gpus=1)))
    pod = dig(restore(edited, stored(jobset())), "spec", "replicatedJobs", 0, "template", "spec", "template")
    assert pod["spec"] == template(schedulerName="other", gpus=1)["spec"]


def test_an_edit_to_a_split_containers_resources_is_never_hidden():
    pod = restore(bare_pod(tpu7x({"cpu": "6"})), stored(bare_pod(tpu7x({"cpu": "8"}))))
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {TPU: "2", "cpu": "6"}


def test_a_record_can_be_neither_edited_nor_added():
    old = stored(job())
    assert restore(put(old, ("metadata", "annotations", keys.DECISION), "{}"), old) == old
    assert keys.DECISION not in restore(old, job())["metadata"].get("annotations", {})


def test_a_record_cannot_be_gained_in_two_steps():
    forged = stored(job())
    assert record_of(restore(forged, put(forged, (*LABELS, keys.ADMITTED), None))) is None


def test_changing_our_labels_later_only_warns():
    old = stored(job())
    decision = review(put(old, (*LABELS, keys.QUEUE), "gone"), old)
    assert (decision.errors, codes(decision.warnings)) == ([], ["DecidedAtCreation"])


def test_a_new_image_for_one_twin_warns():
    old = stored(bare_pod(tpu7x()))
    assert codes(review(put(old, ("spec", "containers", 0, "image"), "trainer:2"), old).warnings) == ["TpuTwinDiffers"]


@pytest.mark.parametrize(("name", "errors"), [("other", []), ("gone", ["LocalQueueNotFound"])])
def test_a_move_to_another_kueue_queue_is_checked(name, errors):
    state = (local_queue(), local_queue("other"), cluster_queue())
    old = stored(job(labels={QUEUE_LABEL: "team"}), *state)
    decision = review(put(old, (*LABELS, QUEUE_LABEL), name), old, *state, queue(state="Closed"))
    assert codes(decision.errors) == errors


@pytest.mark.parametrize(("name", "errors"), [("a", []), ("default", []), ("gone", ["QueueNotFound"])])
def test_a_move_to_another_volcano_queue_is_checked(name, errors):
    assert codes(review(volcano_job(queue=name), volcano_job(queue="a"), queue("a", "Closed")).errors) == errors
