"""Stands in for the kubelet of a made-up node. It only writes the status of pods: no container runs."""

import json
from datetime import UTC, datetime

from webhook.model import kinds
from webhook.model.tree import Json
from webhook.sandbox.control_plane import ControlPlane

# A made-up node sends no heartbeat, so the controller manager must not expect one.
MANAGER_FLAGS = ("--node-monitor-grace-period=24h",)


def sync_pods(plane: ControlPlane) -> None:
    """Report each pod that has a node as Running, and remove each one that is being deleted."""
    for pod in plane.objects(kinds.POD):
        if not pod["spec"].get("nodeName"):
            continue
        metadata = pod["metadata"]
        target = ("pod", metadata["name"], "--namespace", metadata["namespace"])
        if metadata.get("deletionTimestamp"):
            plane.kubectl("delete", *target, "--force", "--wait=false", "--ignore-not-found")
        elif pod["status"]["phase"] == "Pending":
            patch = json.dumps({"status": _build_status(pod)})
            plane.kubectl("patch", *target, "--subresource=status", "--patch", patch)


def _build_status(pod: Json) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    running = {"imageID": "", "restartCount": 0, "ready": True, "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], **running}
            for container in pod["spec"]["containers"]
        ],
    }
