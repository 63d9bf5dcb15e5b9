"""How the API server is found, and what callers are told when it fails."""

import asyncio
import base64
import json
import socket
import ssl
import time
from contextlib import asynccontextmanager

import httpx
import pytest

from tests.api.harness import bearer, serving, status_of
from webhook.api.proxy import ApiProxy
from webhook.api.server import applications
from webhook.cluster.endpoint import locate
from webhook.pki.certificates import make_authority
from webhook.sandbox.control_plane import ControlPlane


@asynccontextmanager
async def in_process(endpoint, token, *, port=0, timeout=30):
    """A client of the REST (0) or MCP (1) application, set up as it is behind a Service."""
    async with applications(ApiProxy(endpoint, timeout), loopback=False) as apps:
        transport = httpx.ASGITransport(apps[port])
        async with httpx.AsyncClient(transport=transport, base_url="https://api.svc", headers=bearer(token)) as http:
            yield http


def get_queues(token, kubeconfig=None, address=None, timeout=30, headers=None):
    async def get():
        async with in_process(await locate(kubeconfig and str(kubeconfig), address), token, timeout=timeout) as http:
            return await http.get("/v1/queues", headers=headers)

    return asyncio.run(get())


@pytest.mark.cluster
def test_a_kubeconfigs_certificate_and_plugin_are_never_used_and_an_outage_is_502(tmp_path):
    authority = make_authority(time.time(), 3600)  # The CA's own certificate also works as a client certificate.
    (tmp_path / "ca.crt").write_bytes(authority.certificate_pem)
    (tmp_path / "ca.key").write_bytes(authority.key_pem)
    with ControlPlane(crds=(), api_server_flags=[f"--client-ca-file={tmp_path / 'ca.crt'}"]) as plane:
        trust = ssl.create_default_context(cafile=plane.ca_file)
        trust.load_cert_chain(tmp_path / "ca.crt", tmp_path / "ca.key")
        outranked = httpx.get(f"{plane.url}/api/v1/pods", verify=trust, headers=bearer(plane.token), trust_env=False)
        # The certificate has no rights, and the API server prefers it to the administrator's token.
        assert outranked.status_code == 403

        config = json.loads(plane.kubeconfig.read_text())
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(tmp_path / "ran")]}
        config["users"][0]["user"] = {"client-certificate": "ca.crt", "client-key": "ca.key", "exec": plugin}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        with serving(tmp_path, f"--kubeconfig={tmp_path / 'kubeconfig'}") as api, api.rest(plane.token) as http:
            assert status_of(http.get("/v1/queues"))[0] == 404
            assert not (tmp_path / "ran").exists()

            plane.stop_api_server()
            code, message = status_of(http.get("/v1/queues"))
            assert (code, message.partition(":")[0]) == (502, "cannot reach the API server")
            assert api.tool(plane.token, "list-cluster-jobs").content[0].text.startswith("502 BadGateway: cannot reach")
            assert http.get("/healthz").status_code == 200

            plane.start_api_server()
            assert http.get("/v1/queues").status_code == 404


def test_in_a_pod_only_the_ca_is_read_and_any_host_is_served(control_plane, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    (tmp_path / "ca.crt").symlink_to(control_plane.ca_file)
    monkeypatch.setattr("webhook.cluster.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    assert get_queues(control_plane.token, headers={"Origin": "https://portal.example"}).status_code == 200
    assert get_queues(None).status_code == 401


@pytest.mark.parametrize(("origin", "code"), [("https://api.svc", 200), ("https://page.example", 403)])
def test_behind_a_service_mcp_still_refuses_other_origins(control_plane, origin, code):
    async def ping():
        async with in_process(await locate(str(control_plane.kubeconfig)), "any", port=1) as http:
            return await http.post(
                "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers={"Origin": origin}
            )

    assert asyncio.run(ping()).status_code == code


def test_no_token_goes_to_an_api_server_that_is_not_trusted(control_plane, tmp_path):
    config = json.loads(control_plane.kubeconfig.read_text())
    other = make_authority(time.time(), 3600).certificate_pem
    config["clusters"][0]["cluster"]["certificate-authority-data"] = base64.b64encode(other).decode()
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    code, message = status_of(get_queues(control_plane.token, tmp_path / "kubeconfig"))
    assert code == 502
    assert "certificate verify failed" in message


def test_an_api_server_that_never_answers_is_504(control_plane):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        response = get_queues("any", control_plane.kubeconfig, f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
    assert status_of(response) == (504, "the API server did not answer within 0.2 s")


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (b"HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n", 502, "answered 302"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>Sign in", 502, "<html>Sign in"),
        (b"HTTP/1.1 503 Busy\r\n\r\nno healthy upstream", 503, "no healthy upstream"),
        (b"SSH-2.0\r\n\r\n", 502, "not valid HTTP"),
    ],
)
def test_what_a_gateway_in_between_says_becomes_a_status(control_plane, reply, code, said):
    async def gateway(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async def get():
        async with await asyncio.start_server(gateway, "127.0.0.1", 0) as server:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with in_process(await locate(str(control_plane.kubeconfig), address), "any") as http:
                return await http.get("/v1/queues")

    status, message = status_of(asyncio.run(get()))
    assert status == code
    assert said in message
