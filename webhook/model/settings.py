"""The chart's values that bear on a decision. The defaults here are the chart's."""

from typing import Any

from msgspec import Struct

from webhook.model.shape import count, fields, flag, integer, list_of, one_of, require, text
from webhook.model.tree import Json, dig

MODES = ("enforce", "warn", "audit", "disabled", "off")
SCHEDULER_NAMES = ("volcano", "coscheduling", "hived", "none")
SWITCH = ("auto", "always", "never")
SYSTEM_NAMESPACES = frozenset({"kube-system", "kube-public", "kube-node-lease"})

_VALUES = fields(
    defaults=fields(
        mode=one_of(*MODES),
        scheduler=one_of(*SCHEDULER_NAMES),
        queue=text,
        priorityClass=text,
        gang=one_of(*SWITCH),
        parallelContainers=one_of(*SWITCH),
    ),
    exemptNamespaces=list_of(text),
    podGroups=fields(minResources=flag, reserveLaterStages=flag),
    volcano=fields(schedulerName=text, hierarchicalQueues=flag),
    coscheduling=fields(schedulerName=text, scheduleTimeoutSeconds=integer, wakeSeconds=count),
    hived=fields(schedulerName=text, configMap=text),
    kueue=fields(mirror=flag, ignoredResourcePrefixes=list_of(text)),
)


class Settings(Struct, frozen=True):
    mode: str
    scheduler: str
    queue: str
    priority_class: str
    gang: str
    parallel_containers: str
    exempt_namespaces: frozenset[str]
    min_resources: bool
    reserve_later_stages: bool
    volcano_name: str
    hierarchical_queues: bool
    coscheduling_name: str
    schedule_timeout: int
    wake_seconds: int
    hived_name: str
    hived_config_map: str
    mirror: bool
    kueue_ignored_prefixes: tuple[str, ...]

    @classmethod
    def from_values(cls, values: Json, own_namespace: str | None = None) -> "Settings":
        """Raises Invalid for a value of the wrong type."""
        require(values, _VALUES)

        def value(path: str, default: Any) -> Any:
            given = dig(values, *path.split("."))
            return default if given in (None, "") else given

        own = {own_namespace} if own_namespace else set()
        return cls(
            mode=value("defaults.mode", "disabled").lower(),
            scheduler=value("defaults.scheduler", "volcano").lower(),
            queue=value("defaults.queue", "default"),
            priority_class=value("defaults.priorityClass", ""),
            gang=value("defaults.gang", "auto").lower(),
            parallel_containers=value("defaults.parallelContainers", "auto").lower(),
            exempt_namespaces=SYSTEM_NAMESPACES | own | set(value("exemptNamespaces", ())),
            min_resources=value("podGroups.minResources", True),
            reserve_later_stages=value("podGroups.reserveLaterStages", False),
            volcano_name=value("volcano.schedulerName", "volcano"),
            hierarchical_queues=value("volcano.hierarchicalQueues", True),
            coscheduling_name=value("coscheduling.schedulerName", "scheduler-plugins-scheduler"),
            schedule_timeout=value("coscheduling.scheduleTimeoutSeconds", 60),
            wake_seconds=value("coscheduling.wakeSeconds", 15),
            hived_name=value("hived.schedulerName", "hivedscheduler-ds-{queue}"),
            hived_config_map=value("hived.configMap", "default/hivedscheduler-config"),
            mirror=value("kueue.mirror", True),
            kueue_ignored_prefixes=tuple(value("kueue.ignoredResourcePrefixes", ())),
        )
