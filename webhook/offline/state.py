"""The cluster as files describe it."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence

from webhook.config import watches
from webhook.model import keys, kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, KnownNodes, Malformed, Missing, index_nodes, look_up
from webhook.model.finding import Invalid, quoted
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.objects import Objects
from webhook.model.shape import fields, require
from webhook.model.tree import Json, annotations_of, dig, labels_of
from webhook.model.watch import trim
from webhook.offline.documents import Unreadable
from webhook.offline.files import Manifest
from webhook.offline.results import in_namespace
from webhook.policy.namespace import DISABLED, ENFORCE

_STATE_KINDS = frozenset(watch.kind for watch in watches.STATE)
_NAMED = fields("metadata", metadata=fields("name"))
_BUILT_IN_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class FileCache:
    """The objects in some files, laid over those of a live cluster if there is one.

    If the files are the `whole` truth, any other object is absent. Otherwise it is unknown, and goes unchecked.
    """

    def __init__(self, manifests: Iterable[Manifest], *, whole: bool, cluster: Cache | None = None) -> None:
        self.is_live = cluster is not None
        self._whole, self._cluster = whole, cluster
        self._objects = Objects()
        self._waiting: dict[Kind, list[Manifest]] = {}  # Workloads and groups, which few checks look up.
        self._groups: set[str] = set()
        self._nodes: KnownNodes | None = None
        self._live_nodes: KnownNodes | None = None
        for name, value in _BUILT_IN_CLASSES.items():
            self._objects.add(kinds.PRIORITY_CLASS, {"metadata": {"name": name}, "value": value})
        for manifest in manifests:
            self._add(manifest)

    def apply(self, manifest: Manifest, default_mode: str) -> None:
        """Add an object of the input. Raise Unreadable if it is malformed.

        Many manifests bring a bare Namespace along. Applying it takes away none of the platform team's labels, so it
        does not show that the namespace is ungoverned.
        """
        if kind_of(manifest.obj) is not kinds.NAMESPACE:
            self._add(manifest)
            return
        ref = Ref(kinds.NAMESPACE, str(dig(manifest.obj, "metadata", "name")))
        before = look_up(self, ref)
        self._add(manifest)
        applied = look_up(self, ref)
        if keys.MODE in labels_of(applied):
            return
        assumed = {keys.MODE: ENFORCE} if not before and default_mode in (DISABLED, "off") else {}
        labels = assumed | labels_of(before) | labels_of(applied)
        metadata = {"name": ref.name, "labels": labels, "annotations": annotations_of(before) | annotations_of(applied)}
        self._objects.add(kinds.NAMESPACE, applied | {"metadata": metadata})

    @property
    def malformed(self) -> Malformed:
        return self._cluster.malformed if self._cluster else {}

    def get(self, ref: Ref) -> Json | Missing:
        if ref.kind in self._waiting:
            self._store_waiting(ref.kind)
        if (obj := self._objects.get(ref)) is not ABSENT:
            return obj
        return self._cluster.get(ref) if self._cluster else ABSENT if self._whole else UNKNOWN

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json] | Missing:
        if kind in self._waiting:
            self._store_waiting(kind)
        given = self._objects.list(kind, within)
        live = self._cluster.list(kind, within) if self._cluster else () if self._whole else UNKNOWN
        if isinstance(live, Missing):
            return given or live
        return [*given, *(obj for obj in live if self._objects.get(Ref.to(kind, obj)) is ABSENT)]

    def serves(self, kind: Kind) -> bool:
        if kind.group in self._groups:
            return True
        return self._cluster.serves(kind) if self._cluster else not self._whole or kind.group != kinds.LOCAL_QUEUE.group

    def nodes(self) -> KnownNodes:
        live = self._cluster.nodes() if self._cluster else None
        if live and not (self._objects.list(kinds.NODE) or self._objects.list(kinds.DEVICE_CLASS)):
            return live
        if not self._nodes or live is not self._live_nodes:
            self._nodes, self._live_nodes = index_nodes(self, current=not live or live.current), live
        return self._nodes

    def _add(self, manifest: Manifest) -> None:
        self._groups.add(str(manifest.obj["apiVersion"]).rpartition("/")[0])
        if not (kind := kind_of(manifest.obj)):
            _reject_misspelt_kind(manifest)
        if not kind or kind not in watches.SHAPES:
            return
        if kind is kinds.NODE and not self._whole and not manifest.obj.get("status"):
            return  # A Node that is kept in Git only sets labels or taints. It does not describe the machine.
        if kind in _STATE_KINDS:
            self._store(kind, manifest)
        else:
            self._waiting.setdefault(kind, []).append(manifest)

    def _store_waiting(self, kind: Kind) -> None:
        for manifest in self._waiting.pop(kind):
            self._store(kind, manifest)

    def _store(self, kind: Kind, manifest: Manifest) -> None:
        """Keep just what the webhook's cache would keep, so that `check` cannot know more than the webhook."""
        try:
            require(manifest.obj, _NAMED)
            self._objects.add(kind, trim(manifest.obj, watches.SHAPES[kind]))
        except Invalid as invalid:
            # A malformed workload gets a refusal of its own, and most ConfigMaps and claims matter to no check.
            if kind in _STATE_KINDS and kind not in (watches.CONFIG_MAP.kind, *watches.OPTIONAL):
                name = dig(manifest.obj, "metadata", "name")
                which = f"{kind.name} {quoted(name)}" if name else f"this {kind.name}"
                raise Unreadable(manifest.file, manifest.line, f"in {which}, {invalid}") from None


def _reject_misspelt_kind(manifest: Manifest) -> None:
    """A quota or a queue that is skipped as an unknown kind would let every workload pass its checks."""
    group, written = str(manifest.obj["apiVersion"]).rpartition("/")[0], str(manifest.obj["kind"])
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", written))).lower()
    for kind in _STATE_KINDS:
        if kind.group == group and kind.name.lower() == letters and kind.name != written:
            cause = f"there is no kind {quoted(written)}. Change it to {quoted(kind.name)}"
            raise Unreadable(manifest.file, manifest.line_of("kind"), cause)


def as_in_a_cluster(manifests: Sequence[Manifest], namespace: str) -> list[Manifest]:
    """Give each object a namespace, and open the Volcano queues of files that are kept in Git, which have no status.

    If any queue has a status, the files came from a cluster, and a queue with none really has no state yet.
    """
    manifests = [manifest._replace(obj=in_namespace(manifest.obj, namespace)) for manifest in manifests]
    queues = [manifest for manifest in manifests if kind_of(manifest.obj) is kinds.QUEUE]
    if any(queue.obj.get("status") for queue in queues):
        return list(manifests)
    opened = {"status": {"state": "Open"}}
    return [
        manifest._replace(obj=manifest.obj | opened) if kind_of(manifest.obj) is kinds.QUEUE else manifest
        for manifest in manifests
    ]


def is_state(obj: Json) -> bool:
    """Return whether an object is of a kind that the checks look up."""
    return kind_of(obj) in _STATE_KINDS
