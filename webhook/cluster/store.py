"""A local copy of some of the cluster's objects, kept current by list and watch."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import orjson

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, NotServed
from webhook.model.cache import ABSENT, MALFORMED, UNKNOWN, Missing, scope_of
from webhook.model.kinds import Kind, Ref
from webhook.model.shape import Shape
from webhook.model.tree import Json
from webhook.model.watch import reason_for, trim

log = logging.getLogger(__name__)

WATCH_SECONDS = 60  # This is also about how long a connection that died silently can go unnoticed.
_LONGEST_BACKOFF = 5.0
PATIENCE = 5.0  # A failure that is shorter than this is routine.
_GAP = 3.0  # The seconds that may pass between one watch and the next, before the copy counts as stale.
_LOOKS_FOR_A_NEW_CRD = (0.2, 1.0, 3.0)  # A CRD is announced a moment before it is served.
_LOOK_ANYWAY = 300.0

Key = tuple[str, str]  # A namespace and a name.
_Entry = tuple[str, Any] | str  # An object with its scope, or the reason why it is skipped.


@dataclass(frozen=True, slots=True)
class Source:
    kind: Kind
    shape: Shape
    namespace: str = ""
    query: Mapping[str, str] = field(default_factory=dict)
    scope: Callable[[Kind, Json], str] = scope_of
    packed: bool = False  # Objects are held as JSON text, which takes a tenth of the memory and is slower to read.
    metadata_only: bool = False


class Store:
    """An object that cannot be read is skipped. It is listed in `malformed`, which several stores can share."""

    def __init__(
        self, source: Source, watch_seconds: int = WATCH_SECONDS, malformed: dict[Kind, dict[Ref, str]] | None = None
    ) -> None:
        self.source = source
        self.skipped: dict[Ref, str] = {}
        self._malformed = {} if malformed is None else malformed
        self._logged: set[Key] = set()
        self.settled = asyncio.Event()  # The first list has ended, or found that the kind is not served.
        self.tried = asyncio.Event()  # The store has settled, or the API server keeps refusing to list it.
        self.served = True
        self.digest: int | None = None  # If set to 0 at the start, this becomes a digest of what is held.
        self.on_change: Callable[[], None] = lambda: None  # It is called for the digest, `served` and `current_until`.
        self.listeners: list[Callable[[str], None]] = []  # Each is told the scope of every object that changes.
        self.key_listeners: list[Callable[[Key], None]] = []  # Each is told the key of every object that changes.
        self._watch_seconds = watch_seconds
        self._scope_of: dict[Key, str] = {}
        self._scopes: dict[str, dict[Key, Any]] = {}
        self.current_until = time.monotonic()  # From then on the copy is stale, unless a new watch has opened.
        self._failed_at: float | None = None  # When the present series of failures began.
        self._opened_at = math.inf  # When the present watch opened.
        self._crd_changed = asyncio.Event()
        self._looks: list[float] = []

    @property
    def staleness(self) -> float:
        """The seconds for which the copy has not been kept current. A list alone does not end a watch's failure."""
        return max(0, time.monotonic() - self.current_until)

    @property
    def is_failing(self) -> bool:
        return time.monotonic() >= self.current_until

    def get(self, namespace: str, name: str) -> Json | Missing:
        scope = self._scope_of.get((namespace, name))
        if scope is None and self.skipped and Ref(self.source.kind, name, namespace) in self.skipped:
            return MALFORMED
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

    def all_keys(self) -> list[Key]:
        return list(self._scope_of)

    def scopes(self) -> Iterable[str]:
        return self._scopes.keys()

    def skip(self, obj: Json, failure: Exception) -> None:
        """Set an object aside until it changes, because something went wrong while it was being used."""
        self._set(_key(obj), reason_for(failure))

    def look_again(self) -> None:
        """Call this when the kind's CRD has changed."""
        self._crd_changed.set()

    async def run(self, client: Client) -> None:
        """Run until cancelled. After any failure the kind is listed again, and until then the old copy is used."""
        backoff = 0.0
        while True:
            try:
                version = await self._list(client)
                while True:
                    version = await self._watch(client, version)
                    backoff, self._failed_at = 0, None
            except NotServed:
                await self._wait_for_crd()
            except Exception as failure:  # Nothing may end a watch, not even an answer that makes no sense.
                status = failure.status if isinstance(failure, ApiError) else 500
                self._note_failure()
                if status and self.staleness > PATIENCE:
                    self.tried.set()
                level = logging.DEBUG if status == 410 else logging.WARNING
                log.log(level, "cannot watch %s: %s", self.source.kind.plural, failure)
                backoff = min(2 * backoff + 0.2, _LONGEST_BACKOFF)
                await asyncio.sleep(backoff * random.uniform(0.5, 1))

    def _note_failure(self) -> None:
        """A watch that fails as soon as it has opened is part of the same failure as the one before it."""
        now = time.monotonic()
        if self._failed_at is None or now - self._opened_at > PATIENCE:
            self._failed_at = min(self.current_until, now)
        self._opened_at = math.inf
        self._trust_until(self._failed_at)

    def _trust_for(self, seconds: float) -> None:
        self._trust_until(time.monotonic() + seconds)

    def _trust_until(self, moment: float) -> None:
        self.current_until = moment
        self.on_change()

    async def _list(self, client: Client) -> str:
        source, version = self.source, ""
        listed: dict[Key, _Entry] = {}
        everything = Ref(source.kind, namespace=source.namespace)
        async for page in client.pages(everything, source.query, metadata_only=source.metadata_only):
            listed |= {_key(obj): self._entry(obj) for obj in page["items"]}
            version = page["metadata"]["resourceVersion"]
        if self._failed_at is None or not self.settled.is_set():
            self._trust_for(_GAP)
        self._become(listed, served=True)
        return version

    async def _watch(self, client: Client, version: str) -> str:
        source, started = self.source, time.monotonic()
        seconds = random.randint(self._watch_seconds * 3 // 4 or 1, self._watch_seconds)  # Watches end in turns.
        everything, query = Ref(source.kind, namespace=source.namespace), {**source.query, "resourceVersion": version}

        def note_opening() -> None:
            self._opened_at = time.monotonic()
            self._trust_for(seconds + _GAP)

        events = client.watch(everything, query, seconds, metadata_only=source.metadata_only, on_open=note_opening)
        async for event in events:
            obj = event["object"]
            version = obj["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._set(_key(obj), None if event["type"] == "DELETED" else self._entry(obj))
        self._trust_until(min(self.current_until, time.monotonic() + _GAP))
        await asyncio.sleep(max(0, started + 0.5 - time.monotonic()))  # Never spin on a server that hangs up.
        return version

    async def _wait_for_crd(self) -> None:
        self._failed_at = None
        self._trust_for(math.inf)
        self._become({}, served=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._looks.pop(0) if self._looks else _LOOK_ANYWAY):
                await self._crd_changed.wait()
                self._crd_changed.clear()
                self._looks = list(_LOOKS_FOR_A_NEW_CRD)

    def _become(self, entries: Mapping[Key, _Entry], *, served: bool) -> None:
        for key in (self._scope_of.keys() | self._logged) - entries.keys():
            self._set(key, None)
        for key, entry in entries.items():
            self._set(key, entry)
        self.served = served
        self.on_change()
        self.settled.set()
        self.tried.set()

    def _entry(self, obj: Json) -> _Entry:
        try:
            obj = trim(obj, self.source.shape)
            scope = self.source.scope(self.source.kind, obj)
        except Exception as failure:  # One object must not end the watch, whatever is wrong with it.
            return reason_for(failure)
        # The encoder's own buffer is far larger than the text in it, so the text is copied out.
        return scope, bytes(memoryview(orjson.dumps(obj))) if self.source.packed else obj

    def _set(self, key: Key, entry: _Entry | None) -> None:
        if self.skipped or isinstance(entry, str):
            self._set_skipped(key, entry if isinstance(entry, str) else None)
        if entry is None:
            self._logged.discard(key)
        self._keep(key, None if isinstance(entry, str) else entry)

    def _set_skipped(self, key: Key, reason: str | None) -> None:
        ref = Ref(self.source.kind, key[1], key[0])
        if reason is None:
            self.skipped.pop(ref, None)
        else:
            self.skipped[ref] = reason
        if reason and key not in self._logged:
            self._logged.add(key)
            log.warning("skipping %s, which is malformed: %s", ref, reason)
        if self.skipped:
            self._malformed[ref.kind] = self.skipped
        else:
            self._malformed.pop(ref.kind, None)

    def _keep(self, key: Key, entry: tuple[str, Any] | None) -> None:
        old_scope = self._scope_of.get(key)
        if old_scope is not None:
            if entry == (old_scope, self._scopes[old_scope][key]):
                return
            self._toggle_in_digest(self._scopes[old_scope][key])
            del self._scope_of[key], self._scopes[old_scope][key]
            if not self._scopes[old_scope]:
                del self._scopes[old_scope]
        if entry:
            self._toggle_in_digest(entry[1])
            self._scope_of[key] = entry[0]
            self._scopes.setdefault(entry[0], {})[key] = entry[1]
        for scope in {old_scope, entry[0] if entry else None}:
            if scope is not None:
                for listener in self.listeners:
                    listener(scope)
        for key_listener in self.key_listeners:
            key_listener(key)

    def _toggle_in_digest(self, held: Json | bytes) -> None:
        if self.digest is not None:
            text = held if isinstance(held, bytes) else orjson.dumps(held, option=orjson.OPT_SORT_KEYS)
            self.digest ^= int.from_bytes(blake2b(text, digest_size=16).digest())
            self.on_change()


def _key(obj: Json) -> Key:
    return obj["metadata"].get("namespace") or "", obj["metadata"]["name"]
