"""The cache that the webhook answers from. It is filled by watches, so a review makes no call to the API server."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from functools import partial
from hashlib import blake2b
from itertools import chain

from webhook import __version__, workloads
from webhook.cluster.client import Client
from webhook.cluster.node_watch import NodeWatch
from webhook.cluster.store import PATIENCE, WATCH_SECONDS, Source, Store
from webhook.config import watches
from webhook.config.settings import CONFIG_MAPS
from webhook.gangs.names import group_label
from webhook.model import codes, keys, kinds
from webhook.model.cache import ABSENT, UNKNOWN, KnownNodes, Missing
from webhook.model.finding import Invalid, error
from webhook.model.kinds import Kind, Ref
from webhook.model.record import is_admitted, record_of
from webhook.model.settings import Settings
from webhook.model.shape import fields, text
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.model.watch import NAMES, Watch
from webhook.nodes import assumptions
from webhook.schedulers import GROUPS
from webhook.workloads.integration import Integration, Parts
from webhook.workloads.workload import POD_GROUP, controller_of

_CRDS = Source(
    kinds.CRD,
    fields(metadata=fields(name=text, resourceVersion=text)),
    scope=lambda kind, crd: str(crd["metadata"]["name"]),
    metadata_only=True,
)


class WatchCache:
    """A workload and its PodGroups are kept under the same scope, which is `<namespace>/<the record's workload>`."""

    is_live = True

    def __init__(self, settings: Settings, watch_seconds: int = WATCH_SECONDS) -> None:
        self.malformed: dict[Kind, dict[Ref, str]] = {}
        integrations = workloads.enabled_kinds(settings).values()
        ours = {"labelSelector": keys.POD_GROUP}
        sources = [
            *map(_state, watches.state_watches(settings)),
            *(_workloads_of(integration) for integration in integrations if integration.kind not in GROUPS),
            *(
                Source(kind, groups.watch.shape, "", ours, _workload_of_group, packed=True)
                for kind, groups in GROUPS.items()
            ),
        ]
        self.stores = {source.kind: Store(source, watch_seconds, self.malformed) for source in sources}
        self.parts = {
            integration.pods.parts: Store(_parts(integration.pods.parts), watch_seconds)
            for integration in integrations
            if integration.pods.parts
        }
        self._parts_of = {
            integration.kind: self.parts[integration.pods.parts]
            for integration in integrations
            if integration.pods.parts
        }
        self._other_groups = {kind: Store(_names_of_other_groups(kind), watch_seconds) for kind in GROUPS}
        self._crds = Store(_CRDS, watch_seconds)
        self._crds.listeners.append(self._crd_changed)
        stores = [*self.stores.values(), *self.parts.values(), self._crds]
        self._always = [*stores, *self._other_groups.values()]
        required = (store for store in stores if store.source.kind not in watches.OPTIONAL)
        # One CRD that cannot be listed, as when its conversion webhook is down, must not stop everyone's jobs.
        self._awaited = [store.tried if store.source.kind.is_custom else store.settled for store in required]
        self._nodes = NodeWatch(watch_seconds, self.malformed)
        self._always += self._nodes.stores if settings[assumptions.WATCH] else ()  # Readiness does not wait for these.

        config_maps = map(settings.config_map, CONFIG_MAPS)
        self._on_demand = {ref: (Store(_only(ref), watch_seconds), asyncio.Event()) for ref in config_maps}

        self._watch_seconds = watch_seconds
        self._active = defaultdict[Kind, list[Store]](list)
        for store in self._always:
            self._active[store.source.kind].append(store)
        self._running = asyncio.Event()

        state = [self.stores[watch.kind] for watch in watches.state_watches(settings)]
        self._digested = [*dict.fromkeys(state), *self._nodes.stores]
        for store in self._digested:
            store.digest, store.on_change = 0, self._forget_digest
        self._release = repr((__version__, settings.values, settings.own_namespace))
        self._digest, self._digest_holds_until = b"", -math.inf

    @property
    def ready(self) -> bool:
        """The cache stays ready through an outage of the API server, or all replicas would leave the Service."""
        return all(event.is_set() for event in self._awaited)

    async def wait_until_ready(self) -> None:
        for event in self._awaited:
            await event.wait()

    def is_failing(self, kind: Kind) -> bool:
        """Return whether any watch on the kind, or on the parts of a workload of that kind, is not keeping up."""
        parts = self._parts_of.get(kind)
        return any(store.is_failing for store in self._active[kind]) or bool(parts and parts.is_failing)

    def failing_watches(self) -> list[str]:
        """Name the resources whose watch has been failing for more than a moment."""
        return sorted(resource for resource, seconds in self.staleness().items() if seconds > PATIENCE)

    def staleness(self) -> dict[str, float]:
        """Return the seconds since each resource's watch failed."""
        seconds: dict[str, float] = {}
        for store in self._list_active():
            name = store.source.kind.resource
            seconds[name] = max(store.staleness, seconds.get(name, 0))
        return seconds

    @asynccontextmanager
    async def watching(self, source: Source) -> AsyncIterator[Store]:
        """Keep one more Store until the block ends. Listeners that are added before any `await` miss nothing."""
        store = Store(source, self._watch_seconds)

        async def run() -> None:
            await self._running.wait()
            await store.run(self._client)

        task = asyncio.create_task(run())
        self._active[source.kind].append(store)
        try:
            yield store
        finally:
            self._active[source.kind].remove(store)
            task.cancel()
            await asyncio.wait([task])

    def skipped(self) -> dict[str, int]:
        """Count the malformed objects of each resource."""
        counts: Counter[str] = Counter()
        for store in self._list_active():
            counts[store.source.kind.resource] += len(store.skipped)
        return counts

    async def run(self, client: Client) -> None:
        async def when_wanted(store: Store, wanted: asyncio.Event) -> None:
            await wanted.wait()
            self._active[store.source.kind].append(store)
            await store.run(client)

        self._client = client
        self._running.set()
        async with asyncio.TaskGroup() as tasks:
            for store in self._always:
                tasks.create_task(store.run(client))
            for store, wanted in self._on_demand.values():
                tasks.create_task(when_wanted(store, wanted))

    def get(self, ref: Ref) -> Json | Missing:
        if store := self.stores.get(ref.kind):
            obj = store.get(ref.namespace, ref.name)
            if obj is ABSENT and ref.kind in watches.OPTIONAL and store.is_failing:
                return UNKNOWN  # Such an object is not read live either.
            others = self._other_groups.get(ref.kind) if obj is ABSENT else None
            return others.get(ref.namespace, ref.name) if others else obj
        if ref not in self._on_demand:
            return UNKNOWN
        store, wanted = self._on_demand[ref]
        wanted.set()
        return UNKNOWN if ref in store.skipped else store.get(ref.namespace, ref.name)

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        store = self.stores.get(kind)
        if not store or not store.settled.is_set():
            return UNKNOWN
        if within is None:
            return [obj for scope in store.scopes() for obj in store.within(scope)]
        others = self._other_groups.get(kind)
        return store.within(within) + others.within(within) if others else store.within(within)

    def serves(self, kind: Kind) -> bool:
        return kind not in self.stores or self.stores[kind].served

    def nodes(self) -> KnownNodes:
        return self._nodes.known()

    def digest(self) -> bytes:
        """Replicas with the same settings and the same view of the cluster's state have the same digest.

        Workloads and groups are left out. So are ConfigMaps, which a replica watches only once it has needed them.
        """
        if (now := time.monotonic()) >= self._digest_holds_until:
            parts = [(store.digest, store.served, now >= store.current_until) for store in self._digested]
            self._digest = blake2b(f"{parts}{self._release}".encode()).digest()
            ends = (store.current_until for store in self._digested if now < store.current_until)
            self._digest_holds_until = min(ends, default=math.inf)
        return self._digest

    def _forget_digest(self) -> None:
        self._digest_holds_until = -math.inf

    def _list_active(self) -> Iterator[Store]:
        return chain.from_iterable(self._active.values())

    def _crd_changed(self, name: str) -> None:
        for store in self._list_active():
            if name == store.source.kind.resource:
                store.look_again()


def is_our_group(group: Json) -> bool:
    name = group["metadata"]["name"]
    return labels_of(group).get(keys.POD_GROUP) in (name, group_label(name))


def _state(watch: Watch) -> Source:
    return Source(watch.kind, watch.shape, packed=watch.optional, metadata_only=watch.shape is NAMES)


def _names_of_other_groups(kind: Kind) -> Source:
    """These are the PodGroups that Gangkeeper did not make. A workload may name one as its own."""
    return Source(kind, NAMES, query={"labelSelector": f"!{keys.POD_GROUP}"}, packed=True, metadata_only=True)


def _workloads_of(integration: Integration) -> Source:
    """Every possible owner is watched, so that the child of one with no record needs no call either."""
    is_owner = integration.children or integration.has_explicit_group
    query = {} if is_owner else {"labelSelector": keys.ADMITTED}
    return Source(integration.kind, integration.watch.shape, query=query, scope=_recorded_workload, packed=True)


def _parts(parts: Parts) -> Source:
    scope = partial(_workload_of_part, parts)
    return Source(parts.kind, parts.shape, query={"labelSelector": parts.label}, scope=scope, packed=True)


def _only(ref: Ref) -> Source:
    return Source(ref.kind, watches.CONFIG_MAP.shape, ref.namespace, {"fieldSelector": f"metadata.name={ref.name}"})


def _recorded_workload(kind: Kind, obj: Json) -> str:
    """The scope is empty for an object with no record, or with one that was copied from an object of another name."""
    if not is_admitted(obj):
        return ""
    if not (record := record_of(obj)):
        raise Invalid([error(codes.INVALID_FIELD, f"metadata.annotations[{keys.DECISION}]", "is not a record.")])
    metadata, (prefix, _, name) = obj["metadata"], record.workload.partition("/")
    is_its_own = prefix == POD_GROUP or name in (metadata["name"], (controller_of(obj) or {}).get("name"))
    return f"{metadata['namespace']}/{record.workload}" if is_its_own else ""


def _workload_of_group(kind: Kind, group: Json) -> str:
    workload = annotations_of(group).get(keys.WORKLOAD, "")
    return f"{group['metadata']['namespace']}/{workload}" if is_our_group(group) else ""


def _workload_of_part(parts: Parts, kind: Kind, part: Json) -> str:
    return f"{part['metadata']['namespace']}/{parts.workload_name(part)}"
