"""A local copy of some of the cluster's objects, kept current by list and watch."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from webhook.cluster.client import ApiError, Client, NotServed
from webhook.cluster.trim import trimmed
from webhook.model.cache import ABSENT, UNKNOWN, Missing, scope_of
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json

log = logging.getLogger(__name__)

WATCH_SECONDS = 60  # Also about how long a connection that died in silence can go unnoticed.
_LONGEST_BACKOFF = 5.0
_PATIENCE = 5.0
_LOOKS_FOR_A_NEW_CRD = (0.2, 1.0, 3.0)  # It is announced a moment before it is served.
_LOOK_ANYWAY = 300.0

Key = tuple[str, str]  # Namespace and name.


@dataclass(frozen=True, slots=True)
class Source:
    kind: Kind
    namespace: str = ""
    query: Mapping[str, str] = field(default_factory=dict)
    scope: Callable[[Kind, Json], str] = scope_of
    packed: bool = False  # Held as JSON text: a tenth of the memory, for kinds that are many and seldom read.
    metadata_only: bool = False


class Store:
    def __init__(self, source: Source, watch_seconds: int = WATCH_SECONDS) -> None:
        self.source = source
        self.settled = asyncio.Event()  # The first list has ended, or found that the kind is not served.
        self.tried = asyncio.Event()  # That, or the API server has gone on refusing it.
        self.served = True
        self.listeners: list[Callable[[str], None]] = []  # Each is told the scope of every object that changes.
        self._watch_seconds = watch_seconds
        self._scope_of: dict[Key, str] = {}
        self._scopes: dict[str, dict[Key, Any]] = {}
        self._stale_since: float | None = time.monotonic()
        self._crd_changed = asyncio.Event()
        self._looks: list[float] = []

    @property
    def staleness(self) -> float:
        return 0 if self._stale_since is None else time.monotonic() - self._stale_since

    def get(self, namespace: str, name: str) -> Json | Missing:
        scope = self._scope_of.get((namespace, name))
        if scope is None:
            return ABSENT if self.settled.is_set() else UNKNOWN
        held: Json = self._scopes[scope][namespace, name]
        return orjson.loads(held) if isinstance(held, bytes) else held

    def scope_at(self, namespace: str, name: str) -> str | None:
        return self._scope_of.get((namespace, name))

    def within(self, scope: str) -> list[Json]:
        if not (held := self._scopes.get(scope)):
            return []
        return list(map(orjson.loads, held.values()) if self.source.packed else held.values())

    def scopes(self) -> Iterable[str]:
        return self._scopes.keys()

    def look_again(self) -> None:
        """The kind's CRD has changed."""
        self._crd_changed.set()

    async def run(self, client: Client) -> None:
        """Until cancelled. Every failure is mended the same way, by listing again. Until then the old copy serves."""
        backoff = 0.0
        while True:
            try:
                version = await self._list(client)
                while True:
                    version = await self._watch(client, version)
                    backoff = 0
            except NotServed:
                await self._wait_for_crd()
            except ApiError as failure:
                self._stale_since = self._stale_since or time.monotonic()
                if failure.status and self.staleness > _PATIENCE:
                    self.tried.set()
                level = logging.DEBUG if failure.status == 410 else logging.WARNING
                log.log(level, "cannot watch %s: %s", self.source.kind.plural, failure)
                backoff = min(2 * backoff + 0.2, _LONGEST_BACKOFF)
                await asyncio.sleep(backoff * random.uniform(0.5, 1))

    async def _list(self, client: Client) -> str:
        source, version = self.source, ""
        listed: dict[Key, tuple[str, Any]] = {}
        everything = Ref(source.kind, namespace=source.namespace)
        async for page in client.pages(everything, source.query, metadata_only=source.metadata_only):
            listed |= {_key(obj): self._entry(obj) for obj in page["items"]}
            version = page["metadata"]["resourceVersion"]
        self._become(listed, served=True)
        return version

    async def _watch(self, client: Client, version: str) -> str:
        source, started = self.source, time.monotonic()
        seconds = random.randint(self._watch_seconds * 3 // 4 or 1, self._watch_seconds)  # Not all at once.
        everything, query = Ref(source.kind, namespace=source.namespace), {**source.query, "resourceVersion": version}
        async for event in client.watch(everything, query, seconds, metadata_only=source.metadata_only):
            obj = event["object"]
            version = obj["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._set(_key(obj), None if event["type"] == "DELETED" else self._entry(obj))
        await asyncio.sleep(max(0, started + 0.5 - time.monotonic()))  # Never spin on a server that hangs up.
        return version

    async def _wait_for_crd(self) -> None:
        self._become({}, served=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._looks.pop(0) if self._looks else _LOOK_ANYWAY):
                await self._crd_changed.wait()
                self._crd_changed.clear()
                self._looks = list(_LOOKS_FOR_A_NEW_CRD)

    def _become(self, entries: Mapping[Key, tuple[str, Any]], *, served: bool) -> None:
        for key in self._scope_of.keys() - entries.keys():
            self._set(key, None)
        for key, entry in entries.items():
            self._set(key, entry)
        self.served, self._stale_since = served, None
        self.settled.set()
        self.tried.set()

    def _entry(self, obj: Json) -> tuple[str, Any]:
        obj = trimmed(self.source.kind, obj)
        scope = self.source.scope(self.source.kind, obj)
        if not self.source.packed:
            return scope, obj
        return scope, bytes(memoryview(orjson.dumps(obj)))  # A copy, as the encoder's own buffer is far larger.

    def _set(self, key: Key, entry: tuple[str, Any] | None) -> None:
        old_scope = self._scope_of.get(key)
        if old_scope is not None:
            if entry == (old_scope, self._scopes[old_scope][key]):
                return
            del self._scope_of[key], self._scopes[old_scope][key]
            if not self._scopes[old_scope]:
                del self._scopes[old_scope]
        if entry:
            self._scope_of[key] = entry[0]
            self._scopes.setdefault(entry[0], {})[key] = entry[1]
        for scope in {old_scope, entry[0] if entry else None}:
            if scope is not None:
                for listener in self.listeners:
                    listener(scope)


def _key(obj: Json) -> Key:
    return obj["metadata"].get("namespace") or "", obj["metadata"]["name"]
