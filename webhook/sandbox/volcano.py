"""Creates and opens queues, as Volcano would. Volcano itself does not run in the sandbox."""

import json

from webhook.model.kinds import QUEUE
from webhook.sandbox.control_plane import ControlPlane


def open_queues(plane: ControlPlane) -> None:
    """Create the `default` queue, and open every queue that has no state. Does nothing without the Queue CRD."""
    if not plane.serves(QUEUE):
        return
    default = {"apiVersion": QUEUE.api_version, "kind": QUEUE.name, "metadata": {"name": "default"}}
    plane.kubectl("apply", "--filename=-", stdin=json.dumps({**default, "spec": {"weight": 1}}))
    patch = ("--subresource=status", "--type=merge", "--patch", json.dumps({"status": {"state": "Open"}}))
    for queue in plane.objects(QUEUE):
        if not queue.get("status"):
            plane.kubectl("patch", QUEUE.resource, queue["metadata"]["name"], *patch)
