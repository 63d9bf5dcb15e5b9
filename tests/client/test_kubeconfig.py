"""Each case asks the real kubectl and our client who they are, and where. The answers must be the same."""

import asyncio
import base64
import json
import os
import pty
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.operations.tcp_proxy import TcpProxy
from webhook.cli.main import main
from webhook.cluster.client import Client
from webhook.cluster.endpoint import locate
from webhook.cluster.errors import ApiError, NoCluster
from webhook.model.kinds import Kind
from webhook.pki.certificates import make_authority
from webhook.sandbox.control_plane import ControlPlane

REVIEW = Kind("authentication.k8s.io", ("v1",), "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
V1 = "client.authentication.k8s.io/v1"
ALICE, BOB = (f"system:serviceaccount:default:{name}" for name in ("alice", "bob"))
AUTHORITY = make_authority(time.time(), 3600)  # A CA's own certificate also works as a client certificate.
OWNER = AUTHORITY.certificate.subject.rfc4514_string().removeprefix("CN=")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    file = tmp_path_factory.mktemp("clients") / "ca.crt"
    file.write_bytes(AUTHORITY.certificate_pem)
    with ControlPlane(crds=(), api_server_flags=[f"--client-ca-file={file}"]) as plane:
        yield plane


@pytest.fixture(scope="module")
def tokens(plane):
    for name in ("alice", "bob"):
        plane.kubectl("create", "serviceaccount", name)
    return {name: plane.service_account_token("default", name) for name in ("alice", "bob")} | {"admin": plane.token}


class Machine:
    """A home folder with kubeconfigs, and a working folder that is not the same."""

    def __init__(self, plane, home, monkeypatch):
        self.plane, self.home, self.setenv = plane, home, monkeypatch.setenv
        (home / "elsewhere").mkdir()
        (home / "ca.crt").write_bytes(plane.ca_file.read_bytes())
        monkeypatch.chdir(home / "elsewhere")
        monkeypatch.setenv("HOME", str(home))
        for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "POD_NAMESPACE"):
            monkeypatch.delenv(name, raising=False)

    def write(self, file, user, *, name="main", cluster=None, namespace="", **top):
        authority = os.path.relpath(self.home / "ca.crt", (self.home / file).parent)
        cluster = {"server": self.plane.url, "certificate-authority": authority} | (cluster or {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }
        return self.write_text(file, json.dumps(config | top))

    def write_text(self, file, text):
        path = self.home / file
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return str(path)

    def write_plugin(self, status, before="", **options):
        output = json.dumps({"apiVersion": V1, "kind": "ExecCredential", "status": status})
        script = f'#!/bin/sh\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" >> {self.home}/requests\n{before}\n'
        Path(self.write_text("bin/plugin", f"{script}cat <<'END'\n{output}\nEND\n")).chmod(0o755)
        return {"exec": {"apiVersion": V1, "command": "./bin/plugin", "interactiveMode": "IfAvailable", **options}}

    def requests(self):
        return [json.loads(line) for line in (self.home / "requests").read_text().splitlines() if line]

    def use(self, *files):
        self.setenv("KUBECONFIG", os.pathsep.join(files))

    def kubectl(self, *arguments, stdin=subprocess.DEVNULL):
        command = [self.plane.programs.kubectl, *arguments]
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)

    def agree(self, kubeconfig=None, context=None):
        """Return the user and the namespace, after checking that kubectl has the same."""
        flags = [f"--{flag}={value}" for flag, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
        theirs = self.kubectl(*flags, "auth", "whoami", "-o", "json")
        assert theirs.returncode == 0, theirs.stderr
        user, namespace = asyncio.run(who_am_i(kubeconfig, context))
        assert user == json.loads(theirs.stdout)["status"]["userInfo"]
        chosen = self.kubectl(*flags, "config", "view", "--minify", "-o", "jsonpath={..namespace}").stdout
        assert namespace == (chosen or "default")
        return user["username"], namespace


@pytest.fixture
def machine(plane, tmp_path, monkeypatch):
    return Machine(plane, tmp_path, monkeypatch)


async def review(client):
    return (await client.create(REVIEW, {"apiVersion": REVIEW.api_version, "metadata": {}}))["status"]["userInfo"]


async def who_am_i(kubeconfig=None, context=None):
    async with await Client.connect(kubeconfig, context) as client:
        return await review(client), client.namespace


def encode(pem):
    return base64.b64encode(pem).decode()


def test_the_first_file_chooses_the_context_for_every_command_and_for_api(machine, tokens, plane):
    with TcpProxy(plane.port) as other:
        first = machine.write("a", {"token": tokens["alice"]}, name="a", namespace="team-a")
        server = {"server": f"https://127.0.0.1:{other.port}"}
        machine.use(first, machine.write("more/b", {"token": tokens["bob"]}, name="b", cluster=server))
        assert machine.agree() == (ALICE, "team-a")
        assert str(asyncio.run(locate()).url) == plane.url
        for command in (["status"], ["audit"], ["doctor"], ["check", "--cluster", machine.write_text("in.yaml", "")]):
            main(command)
        assert other.connections == 0
        assert machine.agree(context="b") == (BOB, "default")
        assert other.connections


def test_the_first_file_that_has_a_name_supplies_its_whole_entry(machine, tokens):
    second = machine.write("b", {"token": tokens["admin"], "as": "someone"}, namespace="team-b")
    machine.use(machine.write("a", {"token": tokens["alice"]}), second)
    assert machine.agree() == (ALICE, "default")


def test_files_that_are_missing_or_empty_or_choose_no_context_are_passed_over(machine, tokens):
    undecided = machine.write("a", {"token": tokens["alice"]}, name="a", **{"current-context": ""})
    nulls = machine.write_text("nulls", "apiVersion: v1\nkind: Config\nclusters: null\nusers: null\ncontexts: null\n")
    last = machine.write("b", {"token": tokens["bob"]}, name="b")
    machine.use("", "missing", machine.write_text("empty", ""), nulls, undecided, last)
    assert machine.agree() == (BOB, "default")


def test_the_flag_beats_the_variable_which_beats_the_usual_file(machine, tokens):
    machine.write(".kube/config", {"token": tokens["alice"]})
    assert machine.agree()[0] == ALICE
    machine.use(machine.write("b", {"token": tokens["bob"]}))
    assert machine.agree()[0] == BOB
    assert machine.agree(machine.write("one:name", {"token": tokens["admin"]}))[0] == "admin"


def test_in_a_pod_the_usual_file_beats_the_pods_account(machine, tokens, plane, monkeypatch):
    machine.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    machine.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    machine.write_text("token", tokens["bob"])
    machine.write_text("namespace", "notebooks\n")
    monkeypatch.setattr("webhook.cluster.kubeconfig.SERVICE_ACCOUNT", machine.home)
    user, namespace = asyncio.run(who_am_i())
    assert (user["username"], namespace) == (BOB, "notebooks")
    machine.write(".kube/config", {"token": tokens["alice"]}, namespace="team-a")
    assert machine.agree() == (ALICE, "team-a")


def test_every_as_field_is_followed(machine, tokens):
    extra = {"example.com/reason": ["an audit", "a test"]}
    user = {"token": tokens["admin"], "as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    machine.use(machine.write("config", user))
    assert machine.agree()[0] == "zoë"
    assert asyncio.run(who_am_i())[0]["extra"] == extra


@pytest.mark.parametrize("has_token_too", [False, True])
def test_a_token_file_is_found_beside_its_kubeconfig_and_may_end_in_a_newline(machine, tokens, has_token_too):
    machine.write_text("users/token", tokens["alice"] + "\n")
    users = machine.write("users/config", {"tokenFile": "token", "token": tokens["bob"] if has_token_too else None})
    machine.use(machine.write("config", {}, users=None), users)
    assert machine.agree()[0] == ALICE


def test_a_client_certificate_is_read_from_files_or_from_the_kubeconfig(machine):
    machine.write_text("me.crt", AUTHORITY.certificate_pem.decode())
    machine.write_text("me.key", AUTHORITY.key_pem.decode())
    assert machine.agree(machine.write("a", {"client-certificate": "me.crt", "client-key": "me.key"}))[0] == OWNER
    inline = {
        "client-certificate-data": encode(AUTHORITY.certificate_pem),
        "client-key-data": encode(AUTHORITY.key_pem),
    }
    assert machine.agree(machine.write("b", inline))[0] == OWNER


def test_a_plugin_with_a_relative_command_gets_the_same_request_as_from_kubectl(machine, tokens):
    user = machine.write_plugin(
        {"token": tokens["alice"]},
        'test "$1 $REGION" = "get north" || exit 3',
        provideClusterInfo=True,
        args=["get"],
        env=[{"name": "REGION", "value": "north"}],
    )
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "gpus"}}]
    machine.use(machine.write("config", user, cluster={"extensions": extensions, "tls-server-name": "127.0.0.1"}))
    assert machine.agree()[0] == ALICE
    theirs, *_, ours = machine.requests()
    assert ours == theirs
    assert ours["spec"]["cluster"]["config"] == {"audience": "gpus"}


def test_a_plugin_can_supply_a_certificate(machine):
    status = {"clientCertificateData": AUTHORITY.certificate_pem.decode(), "clientKeyData": AUTHORITY.key_pem.decode()}
    assert machine.agree(machine.write("config", machine.write_plugin(status)))[0] == OWNER


def test_a_token_beats_a_plugin(machine, tokens):
    user = machine.write_plugin({"token": tokens["admin"]}) | {"token": tokens["alice"]}
    assert machine.agree(machine.write("config", user))[0] == ALICE
    assert not (machine.home / "requests").exists()


def test_a_plugins_prompt_is_shown_and_it_reads_the_answer_from_the_terminal(machine, tokens):
    prompt = 'echo "Your code:" >&2; read code; test "$code" = 1234 || exit 3'
    machine.use(machine.write("config", machine.write_plugin({"token": tokens["admin"]}, prompt)))
    keyboard, terminal = pty.openpty()
    try:
        for command in ([machine.plane.programs.kubectl, "get", "jobs"], [sys.executable, "-m", "webhook", "status"]):
            os.write(keyboard, b"1234\n")
            process = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
            assert (process.returncode, process.stderr.count("Your code:")) == (0, 1), process.stderr
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert [request["spec"] for request in machine.requests()] == [{"interactive": True}] * 2


@pytest.mark.parametrize(("year", "user"), [(2020, BOB), (2999, ALICE)])
def test_a_plugin_runs_again_only_when_its_token_has_expired(machine, tokens, year, user):
    status = {"token": tokens["alice"], "expirationTimestamp": f"{year}-01-01T00:00:00Z"}
    machine.use(machine.write("config", machine.write_plugin(status)))

    async def ask_later():
        async with await Client.connect() as client:
            machine.write_plugin({"token": tokens["bob"]})
            return await review(client)

    assert asyncio.run(ask_later())["username"] == user


def test_a_plugin_runs_again_after_its_token_is_refused(machine, tokens):
    machine.use(machine.write("config", machine.write_plugin({"token": "revoked"})))

    async def ask_twice():
        async with await Client.connect() as client:
            machine.write_plugin({"token": tokens["bob"]})
            with pytest.raises(ApiError, match="Unauthorized"):
                await review(client)
            return await review(client)

    assert asyncio.run(ask_twice())["username"] == BOB


def test_the_oidc_providers_stored_token_is_used(machine, tokens, plane):
    config = {"idp-issuer-url": plane.url, "client-id": "kubectl", "id-token": tokens["alice"]}
    assert machine.agree(machine.write("config", {"auth-provider": {"name": "oidc", "config": config}}))[0] == ALICE


def plugin(command, **options):
    return {"exec": {"apiVersion": V1, "command": command, "interactiveMode": "Never", **options}}


@pytest.mark.parametrize(
    ("user", "changes", "cause"),
    [
        ({"token": "s3cret"}, {"current-context": "other"}, 'there is no context named "other"'),
        ({"token": "s3cret"}, {"users": [{"name": "main", "user": {}}] * 2}, 'more than one user named "main"'),
        ({"token": "s3cret"}, {"users": "s3cret"}, "is not a kubeconfig"),
        ({"token": "s3cret"}, {"cluster": {"insecure-skip-tls-verify": True}}, "both a certificate authority and"),
        ({"token": "s3cret"}, {"cluster": {"certificate-authority": "gone.crt"}}, "gone.crt"),
        ({"token": "s3cret\nmore"}, {}, "the token has a line break"),
        ({"token": ["s3cret"]}, {}, 'user "main" is not valid'),
        ({"token": "s3cret", "as-groups": ["a"]}, {}, "need `as` too"),
        ({"tokenFile": "gone"}, {}, "No such file"),
        ({"auth-provider": {"name": "gcp"}}, {}, 'no longer has the auth-provider "gcp"'),
        (plugin("no-such-plugin", installHint="Install\nit."), {}, "No such file or directory. Install it."),
        (plugin("false"), {}, "failed with exit status 1"),
        (plugin("echo", args=["s3cret"]), {}, "did not print an ExecCredential"),
        (plugin("true", interactiveMode="Always"), {}, "needs a terminal"),
    ],
)
def test_what_kubectl_cannot_use_is_an_error_that_names_the_cause_and_no_secret(machine, user, changes, cause):
    machine.use(machine.write("config", user, **changes))
    assert machine.kubectl("get", "--raw=/version").returncode
    with pytest.raises(NoCluster) as failure:
        asyncio.run(who_am_i())
    assert cause in str(failure.value)
    assert "s3cret" not in str(failure.value)


def test_no_credential_crosses_a_network_without_tls(machine, tokens):
    """The proxy stands in for the network, and answers by itself."""
    requests = []

    async def answer(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 26\r\n\r\n{"status":{"userInfo":{}}}')
        await reader.read()
        writer.close()

    async def ask():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as proxy:
            url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            cluster = {"server": "http://api.cluster.test", "proxy-url": url}
            machine.use(machine.write("config", {"token": tokens["alice"]}, cluster=cluster))
            await asyncio.to_thread(machine.kubectl, "get", "--raw=/version")
            await who_am_i()

    asyncio.run(ask())
    assert [b"authorization" in request.lower() for request in requests] == [False, False]
