import socket
import subprocess
import sys

import pytest

from tests.cluster import eventually
from webhook.sandbox.process import Process, SandboxError, free_port, run

LISTEN = "import socket, sys, time; s = socket.create_server(('127.0.0.1', int(sys.argv[1]))); time.sleep(300)"
PARENT = """
import pathlib, sys, time
from webhook.sandbox.process import Process
server = Process("server", [sys.executable, "-c", *sys.argv[2:]], pathlib.Path(sys.argv[1]))
time.sleep(300)
"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_server_dies_with_a_parent_that_is_killed(tmp_path):
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path / "log", LISTEN, str(port)]) as parent:
        try:
            eventually(lambda: listening(port))
        finally:
            parent.kill()
    eventually(lambda: not listening(port))


def test_a_server_that_exits_is_reported_with_its_log(tmp_path):
    server = Process("server", [sys.executable, "-c", "raise SystemExit('no disk')"], tmp_path / "log")
    with pytest.raises(SandboxError, match=r"server exited with status 1. Its log ends:\n  no disk"):
        server.wait_until(lambda: False, "start")
    server.kill()


def test_no_program_inherits_a_proxy_or_a_real_cluster(monkeypatch):
    for name in ("https_proxy", "KUBECONFIG", "HELM_KUBEAPISERVER", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.setenv(name, "inherited-value")
    monkeypatch.setenv("OTHER", "kept-value")
    environment = run(["env"]).stdout
    assert "inherited-value" not in environment
    assert "kept-value" in environment
