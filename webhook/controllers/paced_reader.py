"""Reads the objects of one waiting workload, at a bounded rate and in bounded memory."""

import asyncio
import time
from collections.abc import Sequence

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig
from webhook.status.one_workload import Selection

_PAUSE = 0.1  # This comes before each call, so there are at most 10 calls a second.
_MOST_OBJECTS = 2_000
_QUEUES_FRESH_FOR = 5.0  # Seconds. Every diagnosis needs the queues, so one list serves several.
_UNREAD_IN_CONTAINERS = ("env", "envFrom", "command", "args", "volumeMounts")


class TooMany(Exception):
    """A list has more objects than the webhook should hold in memory."""


class PacedReader:
    """Only one task may use it, or the pauses would not bound the rate."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._queues: Sequence[Json] | None = None
        self._queues_expire = 0.0

    async def pause(self) -> None:
        await asyncio.sleep(_PAUSE)

    async def read(self, selection: Selection) -> Sequence[Json] | None:
        """Return None if the list is forbidden. Raise ApiError if it fails in any other way."""
        if selection.kind is not kinds.QUEUE:
            return await self._list(selection)
        if time.monotonic() > self._queues_expire:
            self._queues = await self._list(selection)
            self._queues_expire = time.monotonic() + _QUEUES_FRESH_FOR
        await asyncio.sleep(0)
        return self._queues

    async def _list(self, selection: Selection) -> list[Json] | None:
        kind, namespace, labels, fields = selection
        query = {name: value for name, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}
        objects: list[Json] = []
        await self.pause()
        try:
            async for page in self._client.pages(Ref(kind, namespace=namespace), query):
                objects += (_slimmed(kind, obj) for obj in page["items"])
                if len(objects) > _MOST_OBJECTS:
                    raise TooMany
                if page["metadata"].get("continue"):
                    await self.pause()
        except ApiError as failure:
            if failure.status in (400, 403):  # A name that is no valid label value gives 400.
                return None
            if failure.status != 404:
                raise
        return objects


def _slimmed(kind: Kind, obj: Json) -> Json:
    """Drop the largest fields that no diagnosis reads. Only a built-in kind is sure to be well formed."""
    obj["metadata"].pop("managedFields", None)
    if not kind.is_custom and dig(obj, "spec", "containers"):
        obj["spec"].pop("volumes", None)
        for container in (*obj["spec"]["containers"], *(obj["spec"].get("initContainers") or ())):
            for field in _UNREAD_IN_CONTAINERS:
                container.pop(field, None)
    return obj
