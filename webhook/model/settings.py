"""The chart's values that affect a decision. A test keeps the defaults here equal to the chart's."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from webhook.model.kinds import CONFIG_MAP, Ref
from webhook.model.shape import Shape, count, fields, flag, list_of, map_of, one_of, require, text
from webhook.model.tree import Json, dig

T = TypeVar("T")

MODES = ("enforce", "warn", "audit", "disabled", "off")
SWITCH = ("auto", "always", "never")
NODE_POLICIES = (UNKNOWN_NODES, FIXED, AUTOSCALED) = ("unknown", "fixed", "autoscaled")
SYSTEM_NAMESPACES = frozenset({"kube-system", "kube-public", "kube-node-lease"})

_VALUES = fields(
    defaults=fields(
        mode=one_of(*MODES),
        scheduler=text,
        queue=text,
        priorityClass=text,
        gang=one_of(*SWITCH),
        parallelContainers=one_of(*SWITCH),
        nodes=one_of(*NODE_POLICIES),
    ),
    exemptNamespaces=list_of(text),
    kinds=map_of(flag),
    podGroups=fields(minResources=flag, reserveLaterStages=flag, holdSeconds=count),
)


class Setting(Struct, Generic[T], frozen=True):
    """A chart value that belongs to one module. `python -m webhook.chart` writes it into the chart."""

    path: tuple[str, ...]
    default: T
    shape: Shape
    description: str = ""
    schema: Json | None = None  # Its JSON schema, if the type of the default does not say enough.


class Settings(Struct, frozen=True, eq=False):
    mode: str
    scheduler: str
    queue: str
    priority_class: str
    gang: str
    parallel_containers: str
    nodes: str
    exempt_namespaces: frozenset[str]
    disabled_kinds: frozenset[str]
    min_resources: bool
    reserve_later_stages: bool
    hold_seconds: int
    mirror: bool
    values: Json

    def __getitem__(self, setting: Setting[T]) -> T:
        given: T | None = dig(self.values, *setting.path)
        return setting.default if given is None else given

    def config_map(self, setting: Setting[str]) -> Ref:
        """Return the ConfigMap that a value names as `namespace/name`."""
        namespace, _, name = (self[setting] or setting.default).rpartition("/")
        return Ref(CONFIG_MAP, name, namespace or "default")

    @classmethod
    def from_values(cls, values: Json, own_namespace: str | None = None) -> "Settings":
        """Raise Invalid for a value of the wrong type. `load_settings` also checks each module's own values."""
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
            nodes=value("defaults.nodes", UNKNOWN_NODES).lower(),
            exempt_namespaces=SYSTEM_NAMESPACES | own | set(value("exemptNamespaces", ())),
            disabled_kinds=frozenset(name for name, enabled in value("kinds", {}).items() if enabled is False),
            min_resources=value("podGroups.minResources", True),
            reserve_later_stages=value("podGroups.reserveLaterStages", True),
            hold_seconds=value("podGroups.holdSeconds", 30),
            mirror=value("kueue.mirror", True),
            values=values,
        )


def config_map_setting(section: str, default: str, description: str) -> Setting[str]:
    pattern = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
    return Setting((section, "configMap"), default, text, description, {"type": "string", "pattern": pattern})


def scheduler_name_setting(section: str, default: str, description: str = "") -> Setting[str]:
    return Setting((section, "schedulerName"), default, text, description, {"type": "string", "minLength": 1})
