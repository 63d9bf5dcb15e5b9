"""Writes Kubernetes Events in the background, so that they never delay the work that they report."""

import asyncio
import logging
import time
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.model import kinds
from webhook.model.finding import printable
from webhook.model.kinds import Kind
from webhook.model.tree import Json

log = logging.getLogger(__name__)

_MOST_WAITING = 1000
_REPEAT_AFTER = 600.0  # Events expire after an hour, so a warning is repeated while its cause lasts.
_PAUSE = 0.05
_LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: asyncio.Queue[Json] = asyncio.Queue(_MOST_WAITING)
        self._warned: dict[tuple[str, str], float] = {}

    def tell(self, kind: Kind, obj: Json, reason: str, message: str) -> None:
        if self._waiting.qsize() < _MOST_WAITING // 2:  # The other half is kept for warnings.
            self._waiting.put_nowait(_event(kind, obj, "Normal", reason, message))

    def warn(self, kind: Kind, obj: Json, reason: str, message: str) -> None:
        now, key = time.monotonic(), (obj["metadata"]["uid"], message)
        while self._warned and next(iter(self._warned.values())) < now - _REPEAT_AFTER:
            del self._warned[next(iter(self._warned))]
        if key not in self._warned and not self._waiting.full():
            self._warned[key] = now
            self._waiting.put_nowait(_event(kind, obj, "Warning", reason, message))

    async def run(self) -> None:
        while True:
            event = await self._waiting.get()
            try:
                await self._client.create(kinds.EVENT, event)
            except ApiError as failure:
                log.info("an Event was not written: %s", failure)
            await asyncio.sleep(_PAUSE)


async def write_once(
    client: Client, name: str, kind: Kind, obj: Json, severity: str, reason: str, message: str
) -> None:
    """Write an Event under a fixed name, so that a retry or a new leader cannot repeat it."""
    event = _event(kind, obj, severity, reason, message)
    event["metadata"] = {"name": name, "namespace": event["metadata"]["namespace"]}
    try:
        await client.create(kinds.EVENT, event)
    except ApiError as failure:
        if failure.status in (403, 404):  # The namespace is being deleted, or its quota allows no more Events.
            log.info("an Event was not written: %s", failure)
        elif failure.status != 409:
            raise


def _event(kind: Kind, obj: Json, severity: str, reason: str, message: str) -> Json:
    metadata, now = obj["metadata"], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    about = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": "gangkeeper-", "namespace": metadata.get("namespace") or "default"},
        "involvedObject": {"apiVersion": kind.api_version, "kind": kind.name, **about},
        "type": severity,
        "reason": reason,
        "message": printable(message)[:_LONGEST_MESSAGE],
        "source": {"component": "gangkeeper"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
