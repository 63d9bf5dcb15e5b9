"""Runs a command that reads a cluster, in this process."""

import json
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from typing import NamedTuple

import pytest

from tests.cluster import eventually, unique
from webhook.cli.main import main
from webhook.cluster.client import Client


class Done(NamedTuple):
    status: int
    out: str
    err: str
    requests: list  # The method, path and query of each request to the API server.

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def skipped(self):
        return {each["subject"]: each["reason"] for each in self.json["skipped"]}


def run(command, kubeconfig, *arguments):
    out, err, requests, send = TextIOWrapper(BytesIO(), write_through=True), StringIO(), [], Client._open

    def noting(client, method, path, request):
        requests.append((method, path, request.query))
        return send(client, method, path, request)

    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(Client, "_open", noting)
        try:
            status = main([command, f"--kubeconfig={kubeconfig}", *map(str, arguments)])
        except SystemExit as usage:
            status = usage.code
    return Done(status, out.buffer.getvalue().decode(), err.getvalue(), requests)


def kubeconfig_with(cluster, *rules, namespace=None):
    """A kubeconfig for a new user who has these RBAC rules, in one namespace or everywhere."""
    name, home = unique("reader"), namespace or "default"
    token, rbac = cluster.token(home, name), "rbac.authorization.k8s.io"
    kind, metadata = ("Role", {"namespace": namespace}) if namespace else ("ClusterRole", {})
    head = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name, **metadata}}
    cluster.create(head | {"kind": kind, "rules": list(rules)})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": home}]
    role = {"apiGroup": rbac, "kind": kind, "name": name}
    cluster.create(head | {"kind": f"{kind}Binding", "subjects": subjects, "roleRef": role})
    for rule in rules[:1]:
        asked = (rule["verbs"][0], rule["resources"][0], f"--as=system:serviceaccount:{home}:{name}", "-n", home)
        eventually(lambda asked=asked: cluster.kubectl("auth", "can-i", *asked, check=False).returncode == 0)
    return cluster.control_plane.write_kubeconfig(cluster.control_plane.state / name, token)


def rule(groups, resources, verbs="get list"):
    return {"apiGroups": groups.split(","), "resources": resources.split(), "verbs": verbs.split()}
