import json
import socket
import ssl
import subprocess
import sys
import time

import pytest

from tests.api.harness import COMMAND, serving
from tests.cluster import eventually
from webhook import __version__
from webhook.cli.main import main
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.process import environment


def refusal(home, *flags, **env):
    """Run the command, check that it exits with 2, and return its error output."""
    env = environment({"HOME": str(home), **env})
    done = subprocess.run([*COMMAND, *flags], env=env, cwd=home, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr


def write_certificate(folder):
    """Write a new certificate and key, and return a client SSLContext that trusts them."""
    authority = make_authority(time.time(), 3600)
    leaf = make_leaf(authority, ["127.0.0.1"], time.time(), 3600)
    (folder / "api.crt").write_bytes(leaf.certificate_pem)
    (folder / "api.key").write_bytes(leaf.key_pem)
    return ssl.create_default_context(cadata=authority.certificate_pem.decode())


@pytest.mark.parametrize(
    ("flags", "env", "said"),
    [
        (["--host=0.0.0.0"], {}, "needs TLS"),
        (["--host=0.0.0.0", "--tls-cert=a", "--tls-key=b"], {"KUBERNETES_TOKEN": "t"}, "would lend its rights"),
        ([], {"KUBERNETES_TOKEN": "Bearer t"}, "the token alone"),
        (["--tls-cert=a"], {}, "go together"),
        (["--tls-cert=a", "--tls-key=b"], {}, "cannot use the certificate a"),
        (["--port=70000"], {}, "not a port"),
        (["--port=9090"], {}, "both 9090"),
        (["--kubeconfig=missing"], {}, "cannot use missing: no such file"),
        ([], {}, "cannot use ~/.kube/config"),
        ([], {"KUBERNETES_API_SERVER": "127.0.0.1:port"}, "must be host:port or a URL"),
    ],
)
def test_a_bad_start_is_exit_2_with_the_cause(tmp_path, flags, env, said):
    assert said in refusal(tmp_path, *flags, **env)


def test_a_port_in_use_is_named(control_plane, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refusal(tmp_path, "--port=0", f"--mcp-port={port}", f"--kubeconfig={control_plane.kubeconfig}")
    assert f'cannot listen on "127.0.0.1", port {port}' in said


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["api"]) == 2
    assert 'pip install "gangkeeper[api]"' in capsys.readouterr().err


def test_the_log_is_json_with_the_version_the_settings_and_each_call_but_no_token(control_plane, tmp_path):
    token = control_plane.token
    with (
        serving(tmp_path, f"--kubeconfig={control_plane.kubeconfig}", KUBERNETES_TOKEN=token) as api,
        api.rest() as http,
    ):
        assert http.get("/v1/queues").is_success
    text = api.process.log.read_text()
    first, *others = map(json.loads, text.splitlines())
    assert (first["version"], first["apiServer"], first["defaultToken"]) == (__version__, control_plane.url, True)
    assert first["flags"]["mcp-port"] == 0
    assert any("GET /v1/queues" in line["message"] for line in others)
    assert token not in text


def test_both_ports_serve_tls_and_follow_a_renewed_certificate(control_plane, tmp_path):
    def healthy(trust):
        with api.rest(verify=trust) as http:
            return all(http.get(url).is_success for url in ("/healthz", api.mcp_url.replace("/mcp", "/healthz")))

    first = write_certificate(tmp_path)
    flags = f"--tls-cert={tmp_path / 'api.crt'}", f"--tls-key={tmp_path / 'api.key'}"
    with serving(tmp_path, f"--kubeconfig={control_plane.kubeconfig}", *flags) as api:
        assert api.rest_url.startswith("https://")
        assert healthy(first)
        (tmp_path / "api.key").write_text("half written")
        eventually(lambda: "the previous one stays" in api.process.log.read_text())
        assert healthy(first)
        second = write_certificate(tmp_path)
        eventually(lambda: healthy(second))
