"""The cluster as files describe it."""

from collections.abc import Collection, Iterable

from webhook.model import kinds, shape
from webhook.model.cache import ABSENT, UNKNOWN, Cache, Missing
from webhook.model.finding import Invalid, quoted
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.objects import Objects
from webhook.model.shape import QUANTITIES, fields, list_of, quantity, text
from webhook.model.tree import Json, dig
from webhook.offline.files import Manifest, Unreadable
from webhook.workloads import jobset, runtime, volcano_job, volcano_podgroup

_QUOTA = fields("name", name=text, nominalQuota=quantity, borrowingLimit=quantity, lendingLimit=quantity)
_RESOURCE_GROUPS = list_of(
    fields(coveredResources=list_of(text), flavors=list_of(fields("name", name=text, resources=list_of(_QUOTA))))
)
_CLUSTER_QUEUE = fields(
    cohort=text,
    cohortName=text,
    resourceGroups=_RESOURCE_GROUPS,
    namespaceSelector=fields(matchLabels=shape.TEXTS, matchExpressions=shape.REQUIREMENTS),
)
_LIMIT = fields(min=QUANTITIES, max=QUANTITIES, default=QUANTITIES, defaultRequest=QUANTITIES)
_QUEUE = fields(parent=text, capability=QUANTITIES, guarantee=fields(resource=QUANTITIES))
_KUEUE_STATUS = fields(conditions=shape.CONDITIONS)

# A live object has passed its schema. One from a file has to pass this.
_SHAPES: dict[Kind, shape.Shape] = {
    kinds.NAMESPACE: fields(),
    kinds.PRIORITY_CLASS: fields(value=shape.integer, globalDefault=shape.flag),
    kinds.RUNTIME_CLASS: fields(overhead=fields(podFixed=QUANTITIES)),
    kinds.LIMIT_RANGE: fields(spec=fields(limits=list_of(_LIMIT))),
    kinds.RESOURCE_QUOTA: fields(spec=fields(hard=QUANTITIES)),
    kinds.CONFIG_MAP: fields(data=fields(**{"hivedscheduler.yaml": text})),
    kinds.RUNTIME: runtime.SHAPE,
    kinds.CLUSTER_RUNTIME: runtime.SHAPE,
    kinds.QUEUE: fields(spec=_QUEUE, status=fields(state=text)),
    kinds.ELASTIC_QUOTA: fields(spec=fields(min=QUANTITIES, max=QUANTITIES)),
    kinds.LOCAL_QUEUE: fields(spec=fields(clusterQueue=text), status=_KUEUE_STATUS),
    kinds.CLUSTER_QUEUE: fields(spec=_CLUSTER_QUEUE, status=_KUEUE_STATUS),
    kinds.COHORT: fields(spec=fields(parentName=text, resourceGroups=_RESOURCE_GROUPS)),
    kinds.FLAVOR: fields(),
    kinds.WORKLOAD_PRIORITY_CLASS: fields(),
}
# Workloads can be owners or groups. A bad one gets a refusal of its own, so here it is only left out.
_WORKLOAD_SHAPES: dict[Kind, shape.Shape] = {
    kinds.JOB_SET: jobset.SHAPE,
    kinds.VOLCANO_JOB: volcano_job.SHAPE,
    kinds.VOLCANO_GROUP: volcano_podgroup.SHAPE,
    **dict.fromkeys((kinds.TRAIN_JOB, kinds.JOB, kinds.POD), fields()),
    kinds.COSCHEDULING_GROUP: fields(spec=fields(minMember=shape.count)),
}
_NAMED = fields("metadata", metadata=lambda metadata: shape.METADATA(metadata) or fields("name")(metadata))
_BUILT_IN_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class FileCache:
    """Objects from files, over a live cluster's if there is one.

    If they are the `whole` truth, anything else is absent. Otherwise it is unknown, and goes unchecked.
    """

    def __init__(self, manifests: Iterable[Manifest], *, whole: bool, cluster: Cache | None = None) -> None:
        self._whole, self._cluster = whole, cluster
        self._objects = Objects()
        self._groups: set[str] = set()
        for name, value in _BUILT_IN_CLASSES.items():
            self._objects.add(kinds.PRIORITY_CLASS, {"metadata": {"name": name}, "value": value})
        for file, line, obj, *_ in manifests:
            self._groups.add(str(obj["apiVersion"]).rpartition("/")[0])
            if (kind := kind_of(obj)) and _is_usable(kind, obj, file, line):
                self._objects.add(kind, obj)

    def get(self, ref: Ref) -> Json | Missing:
        if (obj := self._objects.get(ref)) is not None:
            return obj
        return self._cluster.get(ref) if self._cluster else ABSENT if self._whole else UNKNOWN

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        live = self._cluster.list(kind, within) if self._cluster else ()
        return [*self._objects.list(kind, within), *(obj for obj in live if not self._objects.get(Ref.to(kind, obj)))]

    def serves(self, kind: Kind) -> bool:
        if kind.group in self._groups:
            return True
        return self._cluster.serves(kind) if self._cluster else not self._whole or kind.group != kinds.LOCAL_QUEUE.group


def is_state(obj: Json) -> bool:
    """Whether an object is one that checks consult."""
    return kind_of(obj) in _SHAPES


def _is_usable(kind: Kind, obj: Json, file: str, line: int) -> bool:
    if kind not in _SHAPES:
        return kind in _WORKLOAD_SHAPES and not (_NAMED(obj) or _WORKLOAD_SHAPES[kind](obj))
    try:
        shape.require(obj, _NAMED)
        shape.require(obj, _SHAPES[kind])
    except Invalid as invalid:
        name = dig(obj, "metadata", "name")
        which = f"{kind.name} {quoted(name)}" if name else f"this {kind.name}"
        raise Unreadable(file, line, f"in {which}, {invalid}") from None
    return True
