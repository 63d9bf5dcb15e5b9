"""Runs `gangkeeper api`, and calls it as a portal or an assistant would."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.cluster import unique
from webhook.sandbox.process import Process

COMMAND = [sys.executable, "-m", "webhook", "api"]


@dataclass(frozen=True)
class Api:
    rest_url: str
    mcp_url: str
    process: Process

    def rest(self, token=None, **options):
        return httpx.Client(base_url=self.rest_url, headers=bearer(token), trust_env=False, timeout=60, **options)

    @asynccontextmanager
    async def assistant(self, token=None, **options):
        async with (
            httpx2.AsyncClient(headers=bearer(token), trust_env=False, timeout=60) as http,
            Client(streamable_http_client(self.mcp_url, http_client=http), **options) as client,
        ):
            yield client

    def tool(self, token, tool, /, **arguments):
        async def call():
            async with self.assistant(token) as client:
                return await client.call_tool(tool, arguments)

        return asyncio.run(call())


@contextmanager
def serving(folder, *flags, **env):
    """Run the API on free ports. `folder` is its home directory, so that it cannot find a real kubeconfig."""
    log = folder / f"{unique('api')}.log"
    process = Process("api", [*COMMAND, "--port=0", "--mcp-port=0", *flags], log, {"HOME": str(folder), **env})

    def ready():
        lines = (json.loads(line) for line in log.read_text().split("\n")[:-1] if line.startswith("{"))
        return next((line for line in lines if line["message"] == "ready"), None)

    try:
        process.wait_until(ready, "listen")
        yield Api(ready()["rest"], ready()["mcp"], process)
    finally:
        process.stop()
    assert "Traceback" not in log.read_text()


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def member(cluster, namespace):
    """The token of someone who may do anything with Volcano's kinds in one namespace, and nothing elsewhere."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "member", "namespace": namespace}}
    rule = {"apiGroups": ["batch.volcano.sh", "scheduling.volcano.sh"], "resources": ["*"], "verbs": ["*"]}
    cluster.create({**rbac, "kind": "Role", "rules": [rule]})
    subject = {"kind": "ServiceAccount", "name": "member", "namespace": namespace}
    cluster.create(
        {**rbac, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "member"}, "subjects": [subject]}
    )
    return cluster.token(namespace, "member")


def job(name="train", queue="default", **metadata):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "trainer"}]}
    tasks = [{"name": "worker", "replicas": 2, "template": {"spec": pod}}]
    return {"metadata": {"name": name, **metadata}, "spec": {"queue": queue, "tasks": tasks}}


def status_of(response):
    """Check that the response is a well-formed failure Status, and return its code and message."""
    body = response.json()
    assert (body["kind"], body["status"], body["code"]) == ("Status", "Failure", response.status_code)
    return response.status_code, body["message"]
