"""Runs a kubeconfig's credential plugin.

The `kubernetes` package hides the plugin's sign-in prompt, and goes on with no credential if the plugin fails.
"""

import base64
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from webhook.cluster.kubeconfig import Cluster, Plugin
from webhook.model.finding import quoted
from webhook.model.tree import Json

_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = ("server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name", "proxy-url")


class Credential(Struct, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""  # This and the key are in PEM.
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, Meta(tz=True)] | None = None

    @property
    def has_expired(self) -> bool:
        return self.expiration_timestamp is not None and self.expiration_timestamp <= datetime.now(UTC)


class _Output(Struct, frozen=True, rename="camel"):
    api_version: str
    status: Credential


def run_plugin(plugin: Plugin, cluster: Cluster) -> Credential:
    """Wait for as long as the plugin takes, since a person may be signing in. Raise ValueError if it fails."""
    name = f"the credential plugin {quoted(plugin.command)}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError(f"{name} needs a terminal, and standard input is not one")
    spec = {"interactive": interactive} | ({"cluster": _describe(cluster)} if plugin.provide_cluster_info else {})
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env or ()}
    try:
        process = subprocess.run(
            [plugin.command, *(plugin.args or ())],
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request.decode()},
            stdin=None if interactive else subprocess.DEVNULL,  # It must not consume the manifests of `check -`.
            stdout=subprocess.PIPE,
        )
    except OSError as cause:
        hint = " ".join((plugin.install_hint or "").split())
        raise ValueError(f"{name} cannot be run: {cause.strerror}. {hint}".strip()) from None
    if process.returncode:
        raise ValueError(f"{name} failed with exit status {process.returncode}")
    try:
        output = msgspec.json.decode(process.stdout, type=_Output)
    except msgspec.DecodeError as cause:
        raise ValueError(f"{name} did not print an ExecCredential: {cause}") from None
    if output.api_version != plugin.api_version:
        raise ValueError(f"{name} answered in version {quoted(output.api_version)}, not {quoted(plugin.api_version)}")
    if not (output.status.token or (output.status.client_certificate_data and output.status.client_key_data)):
        raise ValueError(f"{name} printed neither a token nor a certificate with its key")
    return output.status


def _describe(cluster: Cluster) -> Json:
    description = {key: value for key, value in msgspec.to_builtins(cluster).items() if key in _CLUSTER_INFO}
    if cluster.certificate_authority:
        authority = Path(cluster.certificate_authority).read_bytes()
        description["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = (entry.get("extension") for entry in cluster.extensions if entry.get("name") == _EXTENSION)
    return description | {"config": next(extensions, None)}
