"""Installs the chart unchanged, and then points its Service at this machine."""

import json
from dataclasses import dataclass

from webhook.model import keys
from webhook.model.tree import Json, labels_of
from webhook.sandbox.bundled import CHART
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import Command, Process, free_port


@dataclass(frozen=True, slots=True)
class Release:
    plane: ControlPlane
    port: int  # The port on 127.0.0.1 where the API server calls the webhook.
    name: str = "gangkeeper"
    namespace: str = "gangkeeper-system"
    chart: Command = (CHART,)  # Where Helm finds the chart, with any flags that it needs for that.


def install_chart(
    plane: ControlPlane, values: Json | None = None, port: int | None = None, chart: Command = (CHART,)
) -> Release:
    release = Release(plane, port or free_port(), chart=chart)
    upgrade_chart(release, values or {}, "--install", "--create-namespace")
    # Kubernetes refuses a loopback address in Endpoints, but allows it as an external name. The API server still checks
    # the certificate against the Service's own name.
    patch = json.dumps({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}})
    plane.kubectl("patch", "service", release.name, "--namespace", release.namespace, "--patch", patch)
    return release


def upgrade_chart(release: Release, values: Json, *flags: str) -> None:
    """Run `helm upgrade`, with `values` in place of the earlier values. A replica sees them after a restart."""
    release.plane.helm(
        "upgrade",
        release.name,
        *release.chart,
        f"--namespace={release.namespace}",
        "--values=-",
        f"--set=service.port={release.port},webhook.port={release.port}",
        *flags,
        stdin=json.dumps(values),
    )


def wait_until_admitting(release: Release, webhook: Process) -> None:
    """Wait until the webhook mutates a dry run.

    A ready replica is not enough, because the API server takes a moment to load the webhook configurations.
    """
    kubectl = release.plane.kubectl
    metadata = {"generateName": "gangkeeper-probe-", "labels": {keys.MODE: "enforce", keys.SCHEDULER: "none"}}
    manifest = json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    namespace = kubectl("create", "--filename=-", "--output=jsonpath={.metadata.name}", stdin=manifest).stdout
    dry_run = ("create", "job", "probe", "--image=probe", "--dry-run=server", "--output=json", "--namespace", namespace)

    def is_mutating() -> bool:
        return keys.ADMITTED in labels_of(json.loads(kubectl(*dry_run, check=False).stdout or "{}"))

    webhook.wait_until(is_mutating, "admit a dry run")
    kubectl("delete", "namespace", namespace, "--wait=false")
