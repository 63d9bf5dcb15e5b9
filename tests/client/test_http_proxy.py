import asyncio
import json

import pytest
from yarl import URL

from webhook.api.proxy import ApiProxy
from webhook.cluster.client import Client
from webhook.cluster.endpoint import locate
from webhook.cluster.http_proxy import proxy_for
from webhook.model import kinds
from webhook.model.kinds import Ref

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "*", True),
        ("10.96.0.1", ".svc, 10.96.0.0/12 ,other", True),
        ("10.96.0.1", "10.96.3.4/16", True),
        ("10.96.0.1", "10.97.0.0/16,fd00::/8", False),
        ("10.96.0.1", "10.96.0.0/99,/,:,:443,[,,", False),
        ("10.96.0.1", "10.96.0.1", True),
        ("10.96.0.1", "10.96.0.1:443", True),
        ("10.96.0.1", "10.96.0.1:6443", False),
        ("10.96.0.1", ".0.1", False),
        ("[::ffff:10.96.0.1]", "10.96.0.0/12", True),
        ("[fd00::1]", "FD00::/108", True),
        ("[fd00::1]", "fd00:0::1", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]", "[fd00::1]:6443", False),
        ("api.example.test", "10.0.0.0/8", False),
        ("api.example.test", "Example.Test", True),
        ("api.example.test", "api.example.test:443", True),
        ("api.example.test", "*.example.test", True),
        ("api.example.test", "ample.test", False),
        ("api.example.test", ".api.example.test", False),
        ("api.example.test.", ",", False),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(server, no_proxy, direct):
    chosen = proxy_for(URL(f"https://{server}"), {"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy})
    assert chosen == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("environment", "chosen"),
    [
        ({"HTTP_PROXY": PROXY}, None),
        ({"https_proxy": "proxy.test:3128"}, PROXY),
        ({"HTTPS_PROXY": PROXY, "https_proxy": "other.test"}, PROXY),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "", "no_proxy": "*"}, None),
    ],
)
def test_the_variables_are_chosen_as_go_chooses_them(environment, chosen):
    assert proxy_for(URL("https://10.96.0.1"), environment) == chosen


@pytest.mark.parametrize(("host", "tunnels"), [("api.cluster.test", 2), ("127.0.0.1", 0)])
def test_both_clients_use_the_proxy_only_where_go_would(control_plane, tmp_path, monkeypatch, host, tunnels):
    config = json.loads(control_plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= {
        "server": f"https://{host}:{control_plane.port}",
        "tls-server-name": "127.0.0.1",
    }
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(json.dumps(config))
    requests = []

    async def copy(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def tunnel(near_reader, near):
        requests.append(await near_reader.readuntil(b"\r\n\r\n"))
        far_reader, far = await asyncio.open_connection("127.0.0.1", control_plane.port)
        near.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(near_reader, far), copy(far_reader, near), return_exceptions=True)

    async def call():
        proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "10.96.0.0/12")
        async with await Client.connect(str(kubeconfig)) as client, ApiProxy(await locate(str(kubeconfig))) as api:
            assert await client.list(Ref(kinds.NAMESPACE))
            assert (await api.call(control_plane.token, "GET", Ref(kinds.QUEUE), {})).status == 200
        proxy.close()

    monkeypatch.delenv("https_proxy", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    asyncio.run(call())
    assert len(requests) == tunnels
    assert all(b"Proxy-Authorization: Basic" in request and b"Bearer" not in request for request in requests)
