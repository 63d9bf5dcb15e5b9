"""Reads the lists that one diagnosis needs, in bounded memory.

The pods of a workload are nearly the same, so each value that they have in common is held only once.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import orjson

from webhook.cluster.client import Query
from webhook.controllers.leader import MeteredClient
from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig
from webhook.status.one_workload import Read, Selection

_MOST_BYTES = 40 * 2**20  # For all the lists of one diagnosis. That is enough for about 10,000 pods.
_BYTES_PER_OBJECT = 1_200  # These two estimate what Python needs.
_BYTES_PER_CHARACTER = 5
_QUEUES_FRESH_FOR = 5.0  # Seconds. Every diagnosis needs the queues, so one list serves several.
_UNREAD_IN_CONTAINERS = ("env", "envFrom", "command", "args", "volumeMounts", "volumeDevices")
_UNREAD_IN_STATUS = ("hostIP", "hostIPs", "podIP", "podIPs", "startTime")


class TooMany(Exception):
    """A workload has more objects than the webhook should hold in memory."""


class _SharedValues:
    def __init__(self) -> None:
        self._values: dict[int, Any] = {}
        self._bytes = 0

    def share(self, obj: Json) -> Json:
        """Replace each field of the object's metadata, spec and status with an equal one that was seen before."""
        self._bytes += _BYTES_PER_OBJECT
        for part in (obj[name] for name in ("metadata", "spec", "status") if isinstance(obj.get(name), dict)):
            for field, value in part.items():
                if (digest := hash(text := orjson.dumps(value))) not in self._values:
                    self._values[digest] = value
                    self._bytes += _BYTES_PER_CHARACTER * len(text)
                part[field] = self._values[digest]
        if self._bytes > _MOST_BYTES:
            raise TooMany
        return obj


class CompactReader:
    def __init__(self, client: MeteredClient) -> None:
        self._client = client
        self._queues: Sequence[Json] | None = None
        self._queues_expire = 0.0

    def start(self) -> Read:
        """Return the function that reads for one diagnosis. It raises TooMany, or ApiError for all but a refusal."""
        return partial(self._read, _SharedValues())

    async def _read(self, values: _SharedValues, selection: Selection) -> Sequence[Json] | None:
        if selection.kind is not kinds.QUEUE:
            return await selection.read_with(partial(self._list, values))
        if time.monotonic() > self._queues_expire:
            self._queues = await selection.read_with(partial(self._list, values))
            self._queues_expire = time.monotonic() + _QUEUES_FRESH_FOR
        return self._queues

    async def _list(self, values: _SharedValues, ref: Ref, query: Query) -> list[Json]:
        return [values.share(_drop_unread(ref.kind, obj)) async for obj in self._client.stream(ref, query)]


def _drop_unread(kind: Kind, obj: Json) -> Json:
    """Drop the largest fields that no diagnosis reads. Only a built-in kind is sure to be well formed."""
    obj["metadata"].pop("managedFields", None)
    if kind.is_custom or not dig(obj, "spec", "containers"):
        return obj
    spec, status = obj["spec"], obj.get("status") or {}
    spec.pop("volumes", None)
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        for field in _UNREAD_IN_CONTAINERS:
            container.pop(field, None)
    for field in _UNREAD_IN_STATUS:
        status.pop(field, None)
    for entry in status.get("conditions") or ():
        if entry.get("type") != "PodScheduled":  # That one says when the pod got its node.
            entry.pop("lastTransitionTime", None)
    for entry in (*(status.get("containerStatuses") or ()), *(status.get("initContainerStatuses") or ())):
        entry.pop("containerID", None)
        entry.pop("volumeMounts", None)
    return obj
