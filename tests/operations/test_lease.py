import asyncio
from contextlib import ExitStack

import pytest

from tests.cluster import eventually, unique
from tests.operations.background import with_client
from tests.operations.tcp_proxy import TcpProxy
from webhook.cluster.lease import Candidate
from webhook.model.kinds import LEASE, Ref


class Election:
    def __init__(self, cluster, stack):
        self.lease = Ref(LEASE, unique("leader"), "default")
        self.history = []  # "+a" when a's work starts, and "-a" when it has stopped.
        self._cluster = cluster
        self._stack = stack

    def enter(self, identity, *, kubeconfig=None, duration=600, renew_within=300, crashes=0):
        async def work():
            self.history.append(f"+{identity}")
            try:
                if self.history.count(f"+{identity}") <= crashes:
                    raise RuntimeError("a bug")
                await asyncio.Future()
            finally:
                await asyncio.sleep(0.3)  # Work takes a moment to stop.
                self.history.append(f"-{identity}")

        def campaign(client):
            return Candidate(client, self.lease, identity, duration, renew_within, retry=0.1).lead(work)

        return self._stack.enter_context(with_client(kubeconfig or self._cluster.control_plane.kubeconfig, campaign))

    def expect(self, *history):
        eventually(lambda: len(self.history) >= len(history))
        assert self.history == list(history)

    def wait_for_renewals(self, count):
        seen = set()
        eventually(lambda: seen.add(self._cluster.get(self.lease)["spec"]["renewTime"]) or len(seen) > count)


@pytest.fixture
def election(cluster):
    with ExitStack() as stack:
        yield Election(cluster, stack)


def test_one_of_several_leads_and_goes_on_leading(election):
    for identity in "abc":
        election.enter(identity)
    election.wait_for_renewals(10)
    assert len(election.history) == 1


def test_a_leader_that_stops_hands_over_once_its_work_has_ended(election, cluster):
    first = election.enter("a")
    election.expect("+a")
    election.enter("b")
    first.stop()
    election.expect("+a", "-a", "+b")
    spec = cluster.get(election.lease)["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("b", 1)


def test_a_leader_that_is_cut_off_stops_before_another_starts_and_campaigns_again(election, control_plane, tmp_path):
    with TcpProxy(control_plane.port) as network:
        kubeconfig = control_plane.write_kubeconfig(
            tmp_path / "kubeconfig", control_plane.token, f"https://127.0.0.1:{network.port}"
        )
        first = election.enter("a", kubeconfig=kubeconfig, duration=5, renew_within=3)
        election.expect("+a")
        second = election.enter("b")
        network.backends = []
        network.stall()
        election.expect("+a", "-a", "+b")
        network.backends = [control_plane.port]
        network.cut()
        second.stop()
        election.expect("+a", "-a", "+b", "-b", "+a")
        first.stop()


def test_a_leader_stops_when_it_sees_that_another_holds_the_lease(election, cluster):
    leader = election.enter("a")
    election.expect("+a")
    cluster.patch(election.lease, {"spec": {"holderIdentity": "b"}})
    election.expect("+a", "-a")
    leader.stop()
    assert cluster.get(election.lease)["spec"]["holderIdentity"] == "b"


def test_a_dead_holder_expires_by_our_clock_whatever_time_it_wrote(election, cluster):
    spec = {"holderIdentity": "dead", "leaseDurationSeconds": 1, "renewTime": "2999-01-01T00:00:00.000000Z"}
    metadata = {"name": election.lease.name, "namespace": "default"}
    cluster.create({"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": metadata, "spec": spec})
    election.enter("a")
    election.expect("+a")


def test_a_deleted_lease_comes_back_with_the_same_leader(election, cluster):
    election.enter("a")
    election.expect("+a")
    cluster.delete(election.lease)
    election.wait_for_renewals(3)
    assert election.history == ["+a"]


def test_work_that_crashes_is_logged_and_started_again(election, caplog):
    election.enter("a", crashes=1)
    election.expect("+a", "-a", "+a")
    assert "RuntimeError: a bug" in caplog.text
