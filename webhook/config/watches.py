"""Every kind of object that a decision can depend on. The caches and the chart's RBAC follow these lists."""

from webhook import kueue
from webhook.checks import topology
from webhook.gangs import claimed_devices
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.placement import TAINTS, TOLERATIONS
from webhook.model.settings import Settings
from webhook.model.shape import (
    QUANTITIES,
    TEXTS,
    Shape,
    anything,
    fields,
    flag,
    integer,
    list_of,
    map_of,
    quantity,
    resource,
    text,
)
from webhook.model.watch import NAME_ONLY, NAMES, Watch
from webhook.schedulers import GROUPS, SCHEDULERS
from webhook.workloads import INTEGRATIONS, enabled_kinds

_LIMIT = fields(
    type=text,
    min=QUANTITIES,
    max=QUANTITIES,
    default=QUANTITIES,
    defaultRequest=QUANTITIES,
    maxLimitRequestRatio=QUANTITIES,
)
_SCHEDULING = fields(nodeSelector=TEXTS, tolerations=TOLERATIONS)
_QUOTA = fields(hard=map_of(quantity), scopes=anything, scopeSelector=anything)
_VOLUME_CLAIM = fields("metadata", metadata=NAME_ONLY, spec=fields(accessModes=list_of(text)))

# These are watched whichever kinds of workload are switched on.
COMMON = (
    Watch(kinds.NAMESPACE, resource()),
    Watch(kinds.PRIORITY_CLASS, resource(value=integer, globalDefault=flag, preemptionPolicy=text)),
    Watch(kinds.RUNTIME_CLASS, resource(overhead=fields(podFixed=QUANTITIES), scheduling=_SCHEDULING)),
    Watch(kinds.LIMIT_RANGE, resource(spec=fields(limits=list_of(_LIMIT)))),
    Watch(kinds.RESOURCE_QUOTA, resource(spec=_QUOTA)),
    *(Watch(kind, NAMES, optional=True) for kind in (kinds.SERVICE_ACCOUNT, claimed_devices.CLAIM)),
    Watch(kinds.VOLUME_CLAIM, _VOLUME_CLAIM, optional=True),
    claimed_devices.WATCH,
    *kueue.WATCHES,
    topology.WATCH,
    *(watch for scheduler in SCHEDULERS.values() for watch in scheduler.watches),
)
# Only the ConfigMaps that a scheduler's settings name are watched, each from the first time that it is needed.
CONFIG_MAP = Watch(kinds.CONFIG_MAP, resource(data=TEXTS))
# The node check reads these two through `Cache.nodes`. A Node's shape names nothing that a heartbeat changes.
NODE = Watch(
    kinds.NODE,
    resource(
        metadata=fields(name=text, labels=TEXTS),
        spec=fields(taints=TAINTS),
        status=fields(allocatable=map_of(quantity), capacity=map_of(quantity)),
    ),
)
DEVICE_CLASS = Watch(kinds.DEVICE_CLASS, resource(spec=fields(extendedResourceName=text)))

# The kinds that describe the cluster, as opposed to workloads and their groups.
STATE = (
    *COMMON,
    CONFIG_MAP,
    NODE,
    DEVICE_CLASS,
    *(watch for integration in INTEGRATIONS.values() for watch in integration.watches),
)
EVERY = (
    *STATE,
    *(integration.watch for integration in INTEGRATIONS.values()),
    *(group.watch for group in GROUPS.values()),
)
SHAPES: dict[Kind, Shape] = {watch.kind: watch.shape for watch in EVERY}
# Of the kinds in a namespace, a review lists only the limits that apply to every job in it, and the queues.
LISTED_FOR_ANYONE = frozenset({kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA, kinds.ELASTIC_QUOTA, kinds.LOCAL_QUEUE})
OPTIONAL = frozenset(watch.kind for watch in STATE if watch.optional)


def state_watches(settings: Settings) -> list[Watch]:
    return [*COMMON, *(watch for integration in enabled_kinds(settings).values() for watch in integration.watches)]
