"""The chart's values. Each is a `Setting`, which is defined beside the code that reads it."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from webhook.model.kinds import CONFIG_MAP, Ref
from webhook.model.shape import Shape, list_of, one_of, text
from webhook.model.tree import Json, dig, put

T = TypeVar("T")

SWITCH = ("auto", "always", "never")
NODE_POLICIES = (UNKNOWN_NODES, FIXED, AUTOSCALED) = ("unknown", "fixed", "autoscaled")
SYSTEM_NAMESPACES = frozenset({"kube-system", "kube-public", "kube-node-lease"})


class Setting(Struct, Generic[T], frozen=True):
    """A chart value that belongs to one module. `python -m webhook.chart` writes it into the chart."""

    path: tuple[str, ...]
    default: T
    shape: Shape
    description: str = ""
    schema: Json | None = None  # Its JSON schema, if the type of the default does not say enough.


class Settings:
    """The values that the chart was given. `load_settings` checks them."""

    def __init__(self, values: Json, own_namespace: str | None = None) -> None:
        self.values, self.own_namespace = values, own_namespace
        self.exempt_namespaces = SYSTEM_NAMESPACES.union(self[EXEMPT_NAMESPACES], filter(None, [own_namespace]))

    def __getitem__(self, setting: Setting[T]) -> T:
        given: T | None = dig(self.values, *setting.path)
        return setting.default if given is None else given

    def with_value(self, setting: Setting[T], value: T) -> "Settings":
        return Settings(put(self.values, setting.path, value), self.own_namespace)

    def config_map(self, setting: Setting[str]) -> Ref:
        """Return the ConfigMap that a value names as `namespace/name`."""
        namespace, _, name = (self[setting] or setting.default).rpartition("/")
        return Ref(CONFIG_MAP, name, namespace or "default")


EXEMPT_NAMESPACES: Setting[list[str]] = Setting(
    ("exemptNamespaces",),
    [],
    list_of(text),
    "These are never governed, whatever their labels. The release's own namespace, kube-system, kube-public and "
    "kube-node-lease are always exempt.",
    {"type": "array", "items": {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}},
)


def choice_setting(path: tuple[str, ...], default: str, choices: Sequence[str], description: str) -> Setting[str]:
    return Setting(path, default, one_of(*choices), description, {"type": "string", "enum": list(choices)})


def config_map_setting(section: str, default: str, description: str) -> Setting[str]:
    pattern = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
    return Setting((section, "configMap"), default, text, description, {"type": "string", "pattern": pattern})


def scheduler_name_setting(section: str, default: str, description: str = "") -> Setting[str]:
    return Setting((section, "schedulerName"), default, text, description, {"type": "string", "minLength": 1})
