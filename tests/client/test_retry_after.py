import asyncio
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from ssl import create_default_context

import pytest

from tests.cluster import Cluster, Refused, eventually, unique
from tests.manifests import manifest
from webhook.cluster import client as client_module
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.retry_after import pause_after
from webhook.model import kinds
from webhook.model.kinds import Ref


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (429, "8", 8),
        (503, "2", 2),
        (429, None, 1),
        (429, "0", 1),
        (429, "-3", 1),
        (429, "Wed, 21 Oct 2015 07:28:00 GMT", 1),
        pytest.param(429, "9" * 5000, 60, id="huge"),
        (500, None, 0),
        (403, "5", 0),
    ],
)
def test_the_pause_is_what_the_server_asks_for_within_bounds(status, header, seconds):
    assert seconds <= pause_after(status, header) <= seconds * 1.1


@pytest.fixture(scope="module")
def account(cluster):
    """The namespace and token of an account whose priority level serves one request at a time and rejects the rest."""
    namespace, name = cluster.namespace(), unique("one-seat")
    cluster.kubectl(
        "create", "rolebinding", name, "-n", namespace, "--clusterrole=edit", f"--serviceaccount={namespace}:default"
    )
    flow_control = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": name}}
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    cluster.create(
        {**flow_control, "kind": "PriorityLevelConfiguration", "spec": {"type": "Limited", "limited": limited}}
    )
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": namespace, "name": "default"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": [namespace]}],
    }
    spec = {"priorityLevelConfiguration": {"name": name}, "matchingPrecedence": 100, "rules": [rule]}
    schema = cluster.create({**flow_control, "kind": "FlowSchema", "spec": spec})
    eventually(lambda: cluster.get(schema)["status"].get("conditions"))
    return namespace, cluster.token(namespace)


@contextmanager
def seat_taken(plane, namespace, token):
    """Occupies the account's one seat with a request whose body never arrives."""

    def rejected():
        connection.close()
        connection.putrequest("POST", f"/api/v1/namespaces/{namespace}/configmaps")
        connection.putheader("Authorization", f"Bearer {token}")
        connection.putheader("Content-Length", "2")
        connection.putheader("Expect", "100-continue")  # The server says "continue" once the request has its seat.
        connection.endheaders()
        connection.sock.recv(1)
        try:
            user.list(kinds.CONFIG_MAP, namespace)
        except Refused as refusal:
            return refusal.status == 429

    connection = HTTPSConnection("127.0.0.1", plane.port, context=create_default_context(cafile=plane.ca_file))
    with closing(connection), Cluster(plane, token) as user:
        eventually(rejected)
        yield


async def listing(client, namespace, version):
    return await client.list(Ref(kinds.CONFIG_MAP, namespace=namespace))


async def watching(client, namespace, version):
    query = {"resourceVersion": version}
    return [event async for event in client.watch(Ref(kinds.CONFIG_MAP, namespace=namespace), query, 1)]


async def writing(client, namespace, version):
    return await client.create(kinds.CONFIG_MAP, manifest(kinds.CONFIG_MAP, "written", namespace))


@pytest.mark.parametrize("call", [writing, listing, watching])
def test_a_request_that_is_turned_away_succeeds_once_there_is_room(
    control_plane, cluster, account, tmp_path, monkeypatch, call
):
    namespace, token = account
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "kubeconfig", token)
    version = cluster.create(manifest(kinds.CONFIG_MAP, unique("first"), namespace))["metadata"]["resourceVersion"]
    cluster.create(manifest(kinds.CONFIG_MAP, unique("second"), namespace))
    answers = asyncio.Queue()
    monkeypatch.setattr(
        client_module, "pause_after", lambda *answer: answers.put_nowait(answer) or pause_after(*answer)
    )

    async def scenario():
        async with await Client.connect(str(kubeconfig)) as client:
            with seat_taken(control_plane, namespace, token):
                request = asyncio.create_task(call(client, namespace, version))
                status, retry_after = await asyncio.wait_for(answers.get(), 60)
            assert (status, retry_after.isdigit()) == (429, True)
            assert await request

    asyncio.run(scenario())


def test_a_request_that_is_always_turned_away_fails_in_the_end(control_plane, account, tmp_path, monkeypatch):
    namespace, token = account
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "kubeconfig", token)
    monkeypatch.setattr(client_module, "_RETRY_FOR", 1.5)

    async def scenario():
        async with await Client.connect(str(kubeconfig)) as client:
            await client.list(Ref(kinds.CONFIG_MAP, namespace=namespace))

    with seat_taken(control_plane, namespace, token), pytest.raises(ApiError, match="Too many requests") as failure:
        asyncio.run(scenario())
    assert failure.value.status == 429
