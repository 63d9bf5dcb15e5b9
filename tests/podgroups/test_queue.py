"""A job stays in the queue that was checked."""

import pytest

from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import cluster_queue, job, local_queue, manifest, mirror, namespace, pod_group, queue, volcano_job
from webhook import workloads
from webhook.admission.restore import restore_edits
from webhook.admission.update import review_update
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

TEAM = {QUEUE_LABEL: "team"}
MIRRORED = cluster_queue(labels={keys.MIRROR: "true"})
KUEUE = (local_queue(), manifest(kinds.FLAVOR, "gpus", spec={}))


def queue_of_group(obj, *state):
    cache = cache_of(*KUEUE, *state)
    workload = workloads.read(kind_of(obj), obj, cache)
    (wanted,) = wanted_gangs(StoredWorkload(workload, record_of(obj)), cache, SETTINGS)
    return wanted.group.manifest["spec"]["queue"]


@pytest.mark.parametrize("later", [[cluster_queue(), mirror()], [mirror()], [MIRRORED, queue("pool")]])
def test_a_job_keeps_its_mirror_whatever_happens_to_the_labels(later):
    assert queue_of_group(stored(job(labels=TEAM), *KUEUE, MIRRORED, mirror()), *later) == "pool"


def test_a_job_is_not_moved_to_a_mirror_that_nobody_checked():
    assert queue_of_group(stored(job(labels=TEAM), *KUEUE, cluster_queue()), MIRRORED, mirror()) == "default"


def test_a_job_that_is_moved_to_another_local_queue_keeps_that_mirror():
    other = (local_queue("other", "spare"), mirror("spare"))
    state = (*KUEUE, MIRRORED, mirror(), *other, cluster_queue("spare", labels={keys.MIRROR: "true"}))
    old = stored(job(labels=TEAM), *state)
    new = restore_edits(
        kinds.JOB, put(old, ("metadata", "labels", QUEUE_LABEL), "other"), old, cache_of(*state), SETTINGS
    )
    assert queue_of_group(new, *other, cluster_queue("spare")) == "spare"
    fenced = namespace(annotations={keys.ALLOWED_QUEUES: "pool"})
    assert codes(review_update(kinds.JOB, new, old, cache_of(*state, fenced), SETTINGS).errors) == ["QueueNotAllowed"]


def test_another_teams_queue_of_the_same_name_is_no_mirror():
    result = admitted(job(labels=TEAM), *KUEUE, MIRRORED, queue("pool"))
    assert (result.queue, codes(result.warnings)) == ("default", ["NotAMirror"])


@pytest.mark.parametrize("obj", [job(labels={keys.QUEUE: "pool"}), volcano_job(queue="pool"), pod_group(queue="pool")])
def test_only_kueues_jobs_may_use_a_mirror_while_it_has_a_cluster_queue(obj):
    assert codes(check(obj, *KUEUE, MIRRORED, mirror()).errors) == ["MirrorNeedsKueue"]
    assert check(obj, *KUEUE, mirror()).errors == []
