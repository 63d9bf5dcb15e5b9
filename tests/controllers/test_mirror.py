import pytest

from tests.cluster import eventually, unique
from tests.manifests import GPU, cluster_queue, gpu_quota, job, local_queue, queue
from tests.waiting import await_event, await_gangs
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys

MIRRORED = {keys.MIRROR: "true"}


def quota(capability, deserved):
    return {"capability": {GPU: str(capability)}, "deserved": {GPU: str(deserved)}}


def await_spec(admin, name, wanted):
    eventually(lambda: wanted.items() <= admin.get(queue(name))["spec"].items())


def settle(admin):
    """Returns once the controller has mirrored a later ClusterQueue."""
    name = unique("marker")
    admin.create(cluster_queue(name, labels=MIRRORED))
    await_spec(admin, name, quota(16, 16))


@pytest.fixture
def name():
    return unique("pool")


@pytest.fixture
def source(admin, name):
    created = admin.create(cluster_queue(name, labels=MIRRORED, cohortName=name))
    await_spec(admin, name, quota(16, 16))
    return created


def test_a_labelled_cluster_queue_gets_a_queue_that_its_jobs_go_to(admin, ns, name, source):
    mirror = admin.get(queue(name))
    assert mirror["spec"] == quota(16, 16) | {"reclaimable": False}
    assert (mirror["metadata"]["labels"], mirror["metadata"].get("ownerReferences")) == (MIRRORED, None)
    admin.create(local_queue("team", name, ns))
    admin.create(job(namespace=ns, labels={QUEUE_LABEL: "team"}))
    assert await_gangs(admin, ns, 2)[0]["spec"]["queue"] == name


def test_it_follows_its_own_quota_and_its_neighbours(admin, name, source):
    admin.patch(source, {"spec": {"resourceGroups": gpu_quota(8)}})
    await_spec(admin, name, quota(8, 8))
    lender = admin.create(cluster_queue(unique("lender"), gpu_quota(32, lendingLimit=4), cohortName=name))
    await_spec(admin, name, quota(12, 8))
    assert admin.find(queue(lender["metadata"]["name"])) is None


def test_drift_is_mended_and_other_fields_are_kept(admin, name, source):
    admin.patch(queue(name), {"spec": {"capability": {GPU: "1", "cpu": "1"}, "weight": 5}})
    await_spec(admin, name, quota(16, 16) | {"weight": 5})
    admin.delete(queue(name))
    await_spec(admin, name, quota(16, 16))


@pytest.mark.parametrize("unlabelled", [cluster_queue, queue])
def test_removing_either_label_stops_the_updates(admin, name, source, unlabelled):
    admin.patch(unlabelled(name), {"metadata": {"labels": None}})
    admin.patch(source, {"spec": {"resourceGroups": gpu_quota(8)}})
    settle(admin)
    assert admin.get(queue(name))["spec"]["capability"] == {GPU: "16"}


def test_the_queue_outlives_its_cluster_queue(admin, name, source):
    admin.delete(source)
    settle(admin)
    assert admin.get(queue(name))["spec"]["capability"] == {GPU: "16"}


def test_an_existing_queue_is_left_alone_until_it_is_handed_over(admin, name):
    existing = admin.create(queue(name, capability={GPU: "1"}))
    source = admin.create(cluster_queue(name, labels=MIRRORED))
    assert "To let Gangkeeper manage it" in await_event(admin, source, "MirrorFailed")
    assert admin.get(existing) == existing
    admin.patch(existing, {"metadata": {"labels": MIRRORED}})
    await_spec(admin, name, quota(16, 16))
