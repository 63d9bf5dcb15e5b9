"""A namespace with allow-lists, and the records that a user could forge."""

import json
from typing import NamedTuple

from tests.manifests import bare_pod, owned_by
from webhook.model import keys

_REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "serve", "uid": "1"}}


class Fence(NamedTuple):
    """Only `queue` and `low` are allowed in the namespace. The other two exist, and so does the queue `default`."""

    namespace: str
    queue: str
    low: str
    other_queue: str
    high: str


def record(workload, queue="default", group="forged", **fields):
    data = {"version": 1, "workload": workload, "scheduler": "volcano", "schedulerName": "volcano", "queue": queue}
    return json.dumps(data | {"gang": True, "roles": {"main": {"group": group}}} | fields)


def carrying(text):
    """The labels and annotations of an object that has this record."""
    return {"labels": {keys.ADMITTED: "true"}, "annotations": {keys.DECISION: text}}


def deployments_pod(pod=None, **fields):
    return owned_by(bare_pod(pod, **fields), _REPLICA_SET)
