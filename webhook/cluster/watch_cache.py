"""The watched view: every review is answered from it, with no call to the API server."""

import asyncio
from collections.abc import Collection

from webhook.cluster.client import Client
from webhook.cluster.store import WATCH_SECONDS, Source, Store
from webhook.model import keys, kinds
from webhook.model.cache import UNKNOWN, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.schedulers import SCHEDULERS
from webhook.workloads import jobset
from webhook.workloads.workload import POD_GROUP

GROUP_KINDS = tuple(scheduler.GROUPS.kind for scheduler in SCHEDULERS.values() if scheduler.GROUPS)

_CONSULTED = (
    *(kinds.NAMESPACE, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS, kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA),
    *(kinds.RUNTIME, kinds.CLUSTER_RUNTIME, kinds.QUEUE, kinds.ELASTIC_QUOTA),
    *(kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.FLAVOR, kinds.WORKLOAD_PRIORITY_CLASS),
)


class WatchCache:
    """Workloads and our PodGroups find each other under one scope, `<namespace>/<the record's workload>`."""

    def __init__(self, settings: Settings, watch_seconds: int = WATCH_SECONDS) -> None:
        admitted, ours = {"labelSelector": keys.ADMITTED}, {"labelSelector": keys.POD_GROUP}
        sources = [
            *(Source(kind) for kind in _CONSULTED),
            # All owners, so that a child of one with no record costs no call either.
            Source(kinds.JOB_SET, scope=_recorded_workload, packed=True),
            Source(kinds.TRAIN_JOB, scope=_recorded_workload, packed=True, metadata_only=True),
            Source(kinds.VOLCANO_JOB, packed=True),
            Source(kinds.JOB, query=admitted, scope=_recorded_workload, packed=True),
            Source(kinds.POD, query=admitted, scope=_recorded_workload, packed=True),
            *(Source(kind, query=ours, scope=_groups_workload, packed=True) for kind in GROUP_KINDS),
        ]
        self.stores = {source.kind: Store(source, watch_seconds) for source in sources}
        children = Source(kinds.JOB, query={"labelSelector": jobset.NAME_LABEL}, scope=_jobset_name, packed=True)
        self.jobset_jobs = Store(children, watch_seconds)
        self._crds = Store(Source(kinds.CRD, scope=_own_name, metadata_only=True), watch_seconds)
        self._crds.listeners.append(self._crd_changed)
        self._always = [*self.stores.values(), self.jobset_jobs, self._crds]
        # One CRD that cannot be listed, as when its conversion webhook is down, must not stop everyone's jobs.
        self._awaited = [store.tried if store.source.kind.is_custom else store.settled for store in self._always]

        # A scheduler that is known by one object is watched for only once somebody has asked for it.
        named = (ref for scheduler in SCHEDULERS.values() if (ref := scheduler.evidence(settings)).name)
        self._on_demand = {ref: (Store(_only(ref), watch_seconds), asyncio.Event()) for ref in named}

    @property
    def ready(self) -> bool:
        """It stays so through an outage of the API server, or every replica would leave the Service at once."""
        return all(event.is_set() for event in self._awaited)

    async def wait_until_ready(self) -> None:
        for event in self._awaited:
            await event.wait()

    def staleness(self) -> dict[str, float]:
        """By resource, the seconds since its watch failed."""
        seconds: dict[str, float] = {}
        for store in (*self._always, *(store for store, wanted in self._on_demand.values() if wanted.is_set())):
            name = _resource(store.source.kind)
            seconds[name] = max(store.staleness, seconds.get(name, 0))
        return seconds

    async def run(self, client: Client) -> None:
        async def when_wanted(store: Store, wanted: asyncio.Event) -> None:
            await wanted.wait()
            await store.run(client)

        async with asyncio.TaskGroup() as tasks:
            for store in self._always:
                tasks.create_task(store.run(client))
            for store, wanted in self._on_demand.values():
                tasks.create_task(when_wanted(store, wanted))

    def get(self, ref: Ref) -> Json | Missing:
        if store := self.stores.get(ref.kind):
            return store.get(ref.namespace, ref.name)
        if ref not in self._on_demand:
            return UNKNOWN
        store, wanted = self._on_demand[ref]
        wanted.set()
        return store.get(ref.namespace, ref.name)

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        store = self.stores[kind]
        return (
            [obj for scope in store.scopes() for obj in store.within(scope)] if within is None else store.within(within)
        )

    def serves(self, kind: Kind) -> bool:
        return self.stores[kind].served

    def _crd_changed(self, name: str) -> None:
        for kind, store in self.stores.items():
            if name == _resource(kind):
                store.look_again()


def _resource(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}".removesuffix(".")


def _only(ref: Ref) -> Source:
    return Source(ref.kind, ref.namespace, {"fieldSelector": f"metadata.name={ref.name}"})


def _own_name(kind: Kind, obj: Json) -> str:
    return str(obj["metadata"]["name"])


def _recorded_workload(kind: Kind, obj: Json) -> str:
    """Empty without a record, or with one that was copied from an object of another name where we were not asked."""
    record, metadata = record_of(obj), obj["metadata"]
    if not record:
        return ""
    own = record.workload.partition("/")[2] == metadata["name"]
    shared = kind is kinds.POD and record.workload.startswith(f"{POD_GROUP}/")
    return f"{metadata['namespace']}/{record.workload}" if own or shared else ""


def _groups_workload(kind: Kind, group: Json) -> str:
    metadata = group["metadata"]
    ours = labels_of(group).get(keys.POD_GROUP) == metadata["name"]
    return f"{metadata['namespace']}/{annotations_of(group).get(keys.WORKLOAD, '')}" if ours else ""


def _jobset_name(kind: Kind, job: Json) -> str:
    return f"{job['metadata']['namespace']}/{labels_of(job).get(jobset.NAME_LABEL)}"
