"""The little of Volcano's controller that the sandbox stands in for."""

import json

from webhook.model.kinds import QUEUE
from webhook.sandbox.control_plane import ControlPlane

_QUEUES = f"{QUEUE.plural}.{QUEUE.group}"


def open_queues(plane: ControlPlane) -> None:
    """Makes the `default` queue and opens every queue that has no state, if the cluster serves queues at all."""
    if not plane.serves(QUEUE):
        return
    default = {"apiVersion": QUEUE.api_version, "kind": QUEUE.name, "metadata": {"name": "default"}}
    plane.kubectl("apply", "--filename=-", stdin=json.dumps({**default, "spec": {"weight": 1}}))
    for queue in plane.objects(QUEUE):
        if not queue.get("status"):
            patch = json.dumps({"status": {"state": "Open"}})
            plane.kubectl(
                "patch", _QUEUES, queue["metadata"]["name"], "--subresource=status", "--type=merge", "--patch", patch
            )
