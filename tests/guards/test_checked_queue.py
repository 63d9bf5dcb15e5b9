"""A job runs in the queue that it was checked against, and a mirror takes only the jobs that Kueue admits."""

import pytest

from tests.cluster import Refused, eventually, unique
from tests.guards.fence import deployments_pod
from tests.manifests import (
    bare_pod,
    cluster_queue,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    pod_group,
    queue,
    template,
    volcano_job,
)
from tests.waiting import await_gangs, open_queue
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds

MIRRORED = {keys.MIRROR: "true"}
TEAM = {QUEUE_LABEL: "team"}


def make_cluster_queue(admin, ns, name):
    admin.apply(manifest(kinds.FLAVOR, "gpus"))
    admin.create(cluster_queue(name, labels=MIRRORED))
    admin.create(local_queue("team", name, ns))


@pytest.fixture
def mirror(admin, ns):
    """The name of the ClusterQueue behind LocalQueue `team`, and of its mirror."""
    make_cluster_queue(admin, ns, name := unique("pool"))
    eventually(lambda: admin.patch_status(queue(name), {"state": "Open"}))
    return name


@pytest.mark.parametrize("make", [job, jobset])
def test_a_waiting_job_keeps_its_mirror_when_the_cluster_queue_loses_its_label(admin, ns, mirror, make):
    admin.patch(namespace(name=ns), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: mirror}}})
    waiting = eventually(lambda: admin.create(make(namespace=ns, labels=TEAM, suspend=True)))

    admin.patch(cluster_queue(mirror), {"metadata": {"labels": None}})
    eventually(lambda: "QueueNotAllowed" in admin.refusal_of(make(name="later", namespace=ns, labels=TEAM)))
    admin.patch(waiting, {"spec": {"suspend": False}})

    assert await_gangs(admin, ns, 2)[0]["spec"]["queue"] == mirror


def test_another_teams_queue_with_the_cluster_queues_name_gets_no_jobs(admin, ns):
    theirs = open_queue(admin)
    make_cluster_queue(admin, ns, theirs)
    eventually(lambda: admin.dry_run(job(namespace=ns, labels=TEAM)) and "NotAMirror" in " ".join(admin.warnings))

    admin.create(job(namespace=ns, labels=TEAM))

    assert await_gangs(admin, ns, 2)[0]["spec"]["queue"] == "default"


WAYS_IN = {
    "our label": lambda name, ns: job(namespace=ns, labels={keys.QUEUE: name}),
    "Volcano's annotation": lambda name, ns: job(namespace=ns, annotations={keys.QUEUE_NAME: name}),
    "a pod template": lambda name, ns: job(pod=template(annotations={keys.QUEUE_NAME: name}), namespace=ns),
    "a Pod": lambda name, ns: bare_pod(namespace=ns, labels={keys.QUEUE: name}),
    "a Deployment": lambda name, ns: deployments_pod(
        template(schedulerName="volcano"), namespace=ns, annotations={keys.QUEUE_NAME: name}
    ),
    "a PodGroup": lambda name, ns: pod_group(namespace=ns, queue=name),
    "a Volcano Job": lambda name, ns: volcano_job(namespace=ns, queue=name),
}


def test_nothing_enters_a_mirror_without_kueue(admin, ns, mirror):
    eventually(lambda: "MirrorNeedsKueue" in admin.refusal_of(WAYS_IN["our label"](mirror, ns)))

    assert [way for way, make in WAYS_IN.items() if "MirrorNeedsKueue" not in admin.refusal_of(make(mirror, ns))] == []
    assert admin.refusal_of(job(namespace=ns, labels=TEAM | {keys.QUEUE: mirror})) == ""


def test_a_group_cannot_be_moved_into_a_mirror(admin, ns, mirror):
    group = admin.create(pod_group(namespace=ns))
    eventually(lambda: "MirrorNeedsKueue" in admin.refusal_of(pod_group("new", ns, queue=mirror)))

    with pytest.raises(Refused, match="MirrorNeedsKueue"):
        admin.patch(group, {"spec": {"queue": mirror}})


def test_a_job_that_drops_kueues_label_leaves_the_mirror(admin, ns, mirror):
    waiting = eventually(lambda: admin.create(job(namespace=ns, labels=TEAM, suspend=True)))

    admin.patch(waiting, {"metadata": {"labels": {QUEUE_LABEL: None}}, "spec": {"suspend": False}})

    assert await_gangs(admin, ns, 2)[0]["spec"]["queue"] == "default"


def test_a_job_that_also_named_the_mirror_cannot_drop_kueues_label(admin, ns, mirror):
    labels = TEAM | {keys.QUEUE: mirror}
    waiting = eventually(lambda: admin.create(job(namespace=ns, labels=labels, suspend=True)))

    with pytest.raises(Refused, match="MirrorNeedsKueue"):
        admin.patch(waiting, {"metadata": {"labels": {QUEUE_LABEL: None}}, "spec": {"suspend": False}})
