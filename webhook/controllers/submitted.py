"""Follows the workloads that users have submitted, for the controllers that write Events on them."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from webhook import workloads
from webhook.cluster.client import Client
from webhook.cluster.store import Key, Source, Store
from webhook.cluster.watch_cache import WatchCache
from webhook.model import keys, kinds
from webhook.model.cache import Missing, names
from webhook.model.kinds import Kind, Ref
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.shape import OWNERS, fields, text
from webhook.model.tree import Json
from webhook.policy.namespace import AUDIT, DISABLED, WARN, read_namespace
from webhook.status.workload_tree import WORDS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import controller_of

log = logging.getLogger(__name__)

_METADATA = fields(
    "metadata", metadata=fields(name=text, namespace=text, uid=text, creationTimestamp=text, ownerReferences=OWNERS)
)
_CRD_POLL_SECONDS = 10


class Change(NamedTuple):
    ref: Ref
    obj: Json | None  # This is what the cache keeps of the workload, or None if it has been deleted.


class SubmittedWorkloads:
    """Tells its listeners of each workload in a governed namespace: first of those that exist, then of each change.

    It leaves out the objects that are part of another workload, such as a TrainJob's JobSet.
    """

    def __init__(self, client: Client, cache: WatchCache, settings: Settings, on_error: Callable[[], None]) -> None:
        self.listeners: list[Callable[[Change], None]] = []
        self._client, self._cache, self._settings, self._on_error = client, cache, settings, on_error
        self._stores = [cache.stores[kind] for kind in workloads.enabled(settings) if kind in WORDS]

    async def run(self) -> None:
        listeners = [(store, partial(self._changed, store)) for store in self._stores]
        for store, listener in listeners:
            store.key_listeners.append(listener)
        try:
            for store in self._stores:
                for key in store.all_keys():
                    self._changed(store, key)
                    await asyncio.sleep(0)  # Let admission reviews run.
            await self._follow_unrecorded()
        finally:
            for store, listener in listeners:
                store.key_listeners.remove(listener)

    async def _follow_unrecorded(self) -> None:
        """Under `warn` and `audit` a workload can be stored with no record, and the cache leaves most of those out.

        So the leader watches their metadata, once some namespace has one of those modes. It never does so for Pods.
        """
        await self._wait_for_a_lenient_namespace()
        async with asyncio.TaskGroup() as tasks:
            for store in self._stores:
                if store.source.query and not INTEGRATIONS[store.source.kind].made_in_bulk:
                    tasks.create_task(self._watch_unrecorded(store.source.kind))
            await asyncio.Future()  # The listeners on the cache must stay even if there is nothing more to watch.

    async def _wait_for_a_lenient_namespace(self) -> None:
        changed, store = asyncio.Event(), self._cache.stores[kinds.NAMESPACE]

        def listener(key: Key) -> None:
            if self._mode_of(key[1]) in (WARN, AUDIT):
                changed.set()

        store.key_listeners.append(listener)
        try:
            for name in names(self._cache, kinds.NAMESPACE):
                listener(("", name))
            await changed.wait()
        finally:
            store.key_listeners.remove(listener)

    async def _watch_unrecorded(self, kind: Kind) -> None:
        while not self._cache.serves(kind):  # noqa: ASYNC110 - Asking the cache costs no call.
            await asyncio.sleep(_CRD_POLL_SECONDS)
        query = {"labelSelector": f"!{keys.ADMITTED}"}
        store = Store(Source(kind, _METADATA, query=query, packed=True, metadata_only=True))
        store.key_listeners.append(partial(self._changed, store))
        await store.run(self._client)

    def _changed(self, store: Store, key: Key) -> None:
        ref, obj = Ref(store.source.kind, key[1], key[0]), store.get(*key)
        try:
            if isinstance(obj, Missing) or self._is_submitted(ref, obj):
                for listener in self.listeners:
                    listener(Change(ref, None if isinstance(obj, Missing) else obj))
        except Exception:  # This runs inside a watch, which one workload must not end.
            self._on_error()
            log.exception("cannot follow %s", ref)

    def _is_submitted(self, ref: Ref, obj: Json) -> bool:
        if workloads.claim_of(ref.kind, obj) or (INTEGRATIONS[ref.kind].made_in_bulk and controller_of(obj)):
            return False
        return is_admitted(obj) or self._mode_of(ref.namespace) != DISABLED

    def _mode_of(self, namespace: str) -> str:
        if namespace in self._settings.exempt_namespaces:
            return DISABLED
        return read_namespace(namespace, self._cache, self._settings).mode


def created_at(obj: Json) -> float:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()
