"""A gateway before the API server answers 404, which does not prove that a kind or an object is gone."""

import asyncio
import json
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.cluster import eventually
from tests.commands import run
from tests.gangkeeper import installed
from tests.manifests import GPU, job
from tests.server.lagging import LaggingProxy
from tests.waiting import await_gangs, open_queue
from webhook.api.proxy import ApiProxy
from webhook.cluster.client import Client
from webhook.cluster.endpoint import locate
from webhook.cluster.errors import ApiError, NotServed
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane

# These are the API server's own two answers for a path that it does not know.
PLAIN = "404 page not found\n"
STATUS = '{"kind": "Status", "message": "the server could not find the requested resource", "details": {}, "code": 404}'


class Gateway(LaggingProxy):
    _prefix = _answer = None

    def __init__(self, plane):
        self._connections = set()
        super().__init__(plane)

    @contextmanager
    def losing(self, prefix, body=PLAIN, status=404):
        """Cut every connection, and answer in the API server's place for the paths that start with `prefix`."""
        self._answer, self._prefix = {"status": status, "text": body}, prefix
        for transport in list(self._connections):
            self.loop.call_soon_threadsafe(transport.abort)
        try:
            yield
        finally:
            self._prefix = None

    async def _forward(self, request):
        if self._prefix and request.path.startswith(self._prefix):
            return web.Response(**self._answer)
        if "watch" in request.query:
            self._connections.add(request.transport)
        return await super()._forward(request)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(crds=crds.VOLCANO) as plane:
        yield plane


@pytest.fixture(scope="module")
def gateway(plane):
    with Gateway(plane) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def gangkeeper(plane, gateway):
    with installed(plane, api_server=gateway.url) as running:
        yield running


@pytest.fixture
def kubeconfig(plane, gateway, tmp_path):
    return str(plane.write_kubeconfig(tmp_path / "config", plane.token, gateway.url))


@pytest.mark.parametrize("body", [PLAIN, STATUS], ids=["plain", "status"])
@pytest.mark.parametrize("prefix", ["/", "/apis/scheduling.volcano.sh", "/apis/scheduling.volcano.sh/v1beta1/queues"])
def test_neither_client_takes_it_for_the_api_servers_404(plane, gateway, kubeconfig, prefix, body):
    async def read():
        async with await Client.connect(kubeconfig) as client, ApiProxy(await locate(kubeconfig)) as api:
            assert await client.find(Ref(kinds.QUEUE, "absent")) is None
            with pytest.raises(NotServed):
                await client.list(Ref(kinds.LOCAL_QUEUE))
            with pytest.raises(NotServed):
                await client.list(Ref(kinds.QUEUE._replace(plural="others")))
            with gateway.losing(prefix, body):
                for call in (
                    client.find(Ref(kinds.QUEUE, "default")),
                    client.list(Ref(kinds.QUEUE)),
                    anext(client.watch(Ref(kinds.QUEUE), {}, 1)),
                    api.call(plane.token, "GET", Ref(kinds.QUEUE), {}),
                ):
                    with pytest.raises(ApiError) as failure:
                        await call
                    assert failure.value.status in (0, 502)

    asyncio.run(read())


@pytest.mark.parametrize("command", ["status", "doctor", "audit", "check"])
def test_a_command_fails_and_does_not_report_an_empty_cluster(gateway, kubeconfig, tmp_path, command):
    (tmp_path / "job.json").write_text(json.dumps(job()))
    files = [tmp_path / "job.json"] if command == "check" else []
    with gateway.losing("/"):
        done = run(command, kubeconfig, *files)
    assert (done.status, done.out) == (2, "")
    assert "a proxy or another server at its address answered 404" in done.err


@pytest.mark.parametrize("body", ["{}", "[]", "<html>Sign in"])
def test_a_gateways_own_success_is_no_empty_list(gateway, kubeconfig, body):
    with gateway.losing("/", body, status=200):
        done = run("audit", kubeconfig)
    assert (done.status, done.out) == (2, "")
    assert "no answer from the API server" in done.err


@pytest.mark.parametrize("prefix", ["/", "/apis/scheduling.volcano.sh"])
def test_the_webhook_keeps_what_it_knows(gangkeeper, gateway, admin, ns, prefix):
    labels = {keys.QUEUE: open_queue(admin, capability={GPU: "64"}), keys.GANG: "always"}
    too_large = job(pods=99, namespace=ns, labels=labels)

    def staleness():
        return gangkeeper.metric("gangkeeper_view_staleness_seconds", resource=kinds.QUEUE.resource)

    def is_cached():
        gateway.reads.clear()
        admin.dry_run(job(namespace=ns, labels=labels))
        return not any("/queues" in path for path in gateway.reads)

    eventually(lambda: staleness() == 0 and is_cached())
    with gateway.losing(prefix):
        eventually(lambda: staleness() > 1)
        assert "QueueTooSmall" in admin.refusal_of(too_large)
        stored = admin.create(job(namespace=ns, labels=labels))
        assert stored["spec"]["template"]["spec"]["schedulerName"] == "volcano"
    await_gangs(admin, ns, 2)
