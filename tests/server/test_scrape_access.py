"""Who gets the metrics of usage, as a real API server decides it."""

import asyncio
from base64 import b64decode

import pytest

from tests.chart.helm import one, render
from tests.cluster import eventually, unique
from tests.gangkeeper import scrape
from webhook.cluster.client import Client
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.server import scrape_access
from webhook.server.scrape_access import ScrapeAccess

USAGE, OTHER = "gangkeeper_accelerators_held", "gangkeeper_leader"


@pytest.fixture
def monitor(admin):
    """Create what comes with the chart's ServiceMonitor. Give the token that Prometheus would send, and its binding."""
    name, namespace = unique("gangkeeper"), admin.namespace()
    manifests = render({"serviceMonitor": {"enabled": True}}, name=name, namespace=namespace)
    created = [admin.create(obj) for obj in manifests if obj["metadata"]["name"] == f"{name}-metrics"]
    credentials = one(manifests, "ServiceMonitor")["spec"]["endpoints"][0]["authorization"]["credentials"]
    secret = Ref(kinds.SECRET, credentials["name"], namespace)
    data = eventually(lambda: admin.get(secret).get("data"))
    yield b64decode(data[credentials["key"]]).decode(), one(created, "ClusterRoleBinding")
    for obj in filter(admin.find, reversed(created)):
        admin.delete(obj)


def test_the_charts_service_monitor_gets_every_metric(gangkeeper, monitor):
    token, _ = monitor
    page = eventually(lambda: USAGE in (page := scrape(gangkeeper.replica, token)) and page)
    assert OTHER in page


def test_any_other_scrape_gets_all_but_the_metrics_of_usage(gangkeeper, admin, ns):
    tokens = (admin.token(ns), "made-up", 'a "b" \\', "x" * 30_000)
    for page in (gangkeeper.replica.get("/metrics"), *(scrape(gangkeeper.replica, token) for token in tokens)):
        assert (OTHER in page, USAGE in page, "need a bearer token" in page) == (True, False, True)
    assert "made-up" not in gangkeeper.replica.log.read_text()


def run_with_access(kubeconfig, scenario):
    """The scenario is also given the list of the tokens that have been sent to the API server."""

    async def main():
        async with await Client.connect(str(kubeconfig)) as client:
            sent, create = [], client.create

            async def record(kind, obj):
                sent.extend(filter(None, [obj["spec"].get("token")]))
                return await create(kind, obj)

            client.create = record
            await scenario(ScrapeAccess(client), sent)

    asyncio.run(asyncio.wait_for(main(), 60))


def test_many_tokens_from_one_address_cost_one_check_and_keep_nobody_out(gangkeeper, monkeypatch):
    monkeypatch.setattr(scrape_access, "_WAIT_SECONDS", 60)
    good = f"Bearer {gangkeeper.plane.token}"

    async def scenario(access, sent):
        made_up = (access.allows(f"Bearer {number}", "one") for number in range(200))
        assert await asyncio.gather(*made_up, access.allows(good, "other")) == [False] * 200 + [True]
        assert await access.allows(good, "one")
        assert sent == ["0", gangkeeper.plane.token]

    run_with_access(gangkeeper.plane.kubeconfig, scenario)


def test_a_token_that_has_passed_is_checked_again_ahead_of_unknown_ones(gangkeeper, monkeypatch):
    monkeypatch.setattr(scrape_access, "_WAIT_SECONDS", 60)
    good = f"Bearer {gangkeeper.plane.token}"

    async def scenario(access, sent):
        assert await access.allows(good, "prometheus")
        monkeypatch.setattr(scrape_access, "PAUSE_SECONDS", 3600)
        monkeypatch.setattr(scrape_access, "TRUSTED_SECONDS", 0)
        others = asyncio.gather(*(access.allows(f"Bearer {number}", str(number)) for number in range(50)))
        await asyncio.sleep(0)
        await access.allows(good, "prometheus")
        assert sent == [gangkeeper.plane.token] * 2
        others.cancel()

    run_with_access(gangkeeper.plane.kubeconfig, scenario)


def test_a_right_that_is_taken_away_ends_the_access(gangkeeper, admin, monitor, monkeypatch):
    monkeypatch.setattr(scrape_access, "TRUSTED_SECONDS", 0.5)
    token, binding = monitor

    async def scenario(access, sent):
        async def is_allowed():
            await asyncio.sleep(0.05)
            return await access.allows(f"Bearer {token}", "prometheus")

        while not await is_allowed():
            pass
        admin.delete(binding)
        while await is_allowed():
            pass
        assert not await is_allowed()

    run_with_access(gangkeeper.plane.kubeconfig, scenario)


def test_a_token_that_cannot_be_checked_does_not_pass(gangkeeper, admin, ns, tmp_path, caplog):
    async def scenario(access, sent):
        assert not await access.allows(f"Bearer {gangkeeper.plane.token}", "prometheus")

    run_with_access(gangkeeper.plane.write_kubeconfig(tmp_path / "kubeconfig", admin.token(ns)), scenario)
    assert "cannot check the token" in caplog.text
    assert gangkeeper.plane.token not in caplog.text
