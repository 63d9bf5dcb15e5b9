"""After a failure, every live gang has exactly one PodGroup, and no other PodGroup is left."""

import pytest

from tests.cluster import eventually
from tests.gangkeeper import metric
from tests.operations.site import deployed
from tests.operations.stream import Stream
from tests.operations.workloads import group_of, job, uid
from webhook.model.kinds import JOB, VOLCANO_GROUP, Ref


@pytest.fixture(scope="module")
def site(plane):
    with deployed(plane) as running:
        yield running


def groups_are_exact(site, namespace):
    jobs = site.cluster.list(JOB, namespace)
    live = [each for each in jobs if not each["spec"]["suspend"] and "deletionTimestamp" not in each["metadata"]]
    assert site.groups(namespace) == {group_of(each): uid(each) for each in live}
    return live


def prepare(site, namespace):
    """Returns a function that makes every kind of change that a controller could miss."""
    cluster = site.cluster
    orphaned, suspended, loses_its_group, recreated = (cluster.create(job(namespace)) for _ in range(4))
    resumed = cluster.create(job(namespace, suspend=True))
    eventually(lambda: groups_are_exact(site, namespace))

    def disturb():
        cluster.delete(orphaned, "Orphan")
        cluster.delete(recreated, "Orphan")
        cluster.patch(suspended, {"spec": {"suspend": True}})
        cluster.patch(resumed, {"spec": {"suspend": False}})
        cluster.delete(Ref(VOLCANO_GROUP, group_of(loses_its_group), namespace))
        same_name = job(namespace)
        same_name["metadata"]["name"] = recreated["metadata"]["name"]
        eventually(lambda: cluster.create(same_name), timeout=120, interval=0.3)

    return disturb


def test_when_the_leader_is_killed_the_other_replica_catches_up(site):
    stream = Stream(site, suspend=False, pause=0.5)
    disturb = prepare(site, stream.namespace)
    with stream:
        dead = site.leader()
        site.kill(dead)
        stream.wait_for(2)
        failed_in_flight = len(stream.failures)
        disturb()
        site.shorten_lease()
        site.start()
        site.leader()
    assert len(stream.failures) == failed_in_flight <= 1
    assert len(eventually(lambda: groups_are_exact(site, stream.namespace), interval=0.3)) >= len(stream.created) + 3


def test_after_an_api_server_restart_the_same_replicas_catch_up(site):
    stream = Stream(site, suspend=False, pause=0.5)
    disturb = prepare(site, stream.namespace)
    with stream:
        site.plane.stop_api_server()
        eventually(lambda: stream.failures)
        assert all(replica.ready() for replica in site.replicas), "an API outage must not empty the Service"
        site.plane.start_api_server()
        disturb()
    live = eventually(lambda: groups_are_exact(site, stream.namespace), timeout=120, interval=0.3)
    assert len(live) >= len(stream.created) + 3
    assert [replica.process.status for replica in site.replicas] == [None, None]
    eventually(lambda: not any(metric(each, "gangkeeper_view_staleness_seconds") for each in site.replicas))
    site.leader()
