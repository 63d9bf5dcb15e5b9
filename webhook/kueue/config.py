"""Kueue's own configuration, which says which kinds it manages and which resources it counts."""

from functools import lru_cache

from webhook.model.cache import Cache, found
from webhook.model.kinds import Kind
from webhook.model.settings import Setting, Settings, config_map_setting
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, flag, list_of, text
from webhook.model.tree import Json, dig
from webhook.model.yaml_documents import first_document

CONFIG_MAP = config_map_setting(
    "kueue",
    "kueue-system/kueue-manager-config",
    "The namespace/name of Kueue's configuration. If it cannot be read, Kueue's label is taken at its word.",
)
IGNORED_PREFIXES: Setting[list[str]] = Setting(
    ("kueue", "ignoredResourcePrefixes"),
    [],
    list_of(text),
    "Resources to leave out of the quota checks, beside those that Kueue's configuration excludes or replaces.",
)
KEY = "controller_manager_config.yaml"
_DEFAULT_FRAMEWORKS = ("batch/job",)
_POD_FRAMEWORKS = frozenset({"pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"})
_CONFIG = fields(
    manageJobsWithoutQueueName=flag,
    managedJobsNamespaceSelector=fields(matchLabels=TEXTS, matchExpressions=REQUIREMENTS),
    integrations=fields(frameworks=list_of(text), externalFrameworks=list_of(text)),
    resources=fields(
        quotaCheckStrategy=text,
        excludeResourcePrefixes=list_of(text),
        transformations=list_of(fields("input", input=text, strategy=text)),
    ),
)


def read_config(cache: Cache, settings: Settings) -> Json | None:
    """Return None if the configuration cannot be read."""
    return parse_config(dig(found(cache, settings.config_map(CONFIG_MAP)), "data", KEY) or "")


@lru_cache(maxsize=2)
def parse_config(content: str) -> Json | None:
    config: Json = first_document(content)
    return None if _CONFIG.faults(config) else config


def manages(config: Json, kind: Kind, *, is_controlled: bool = False) -> bool:
    """Kueue labels the pods of the controllers that it manages, so those are its own even if bare Pods are not."""
    frameworks = dig(config, "integrations", "frameworks") or _DEFAULT_FRAMEWORKS
    if is_controlled or framework_of(kind) in frameworks:
        return framework_of(kind) in frameworks or not _POD_FRAMEWORKS.isdisjoint(frameworks)
    external = (name.split(".", 2) for name in dig(config, "integrations", "externalFrameworks") or ())
    return any((parts[0], parts[-1]) == (kind.name, kind.group) for parts in external)  # Each is Kind.version.group.


def framework_of(kind: Kind) -> str:
    return f"{kind.group}/{kind.name.lower()}".removeprefix("/")


def excluded_prefixes(config: Json | None) -> tuple[str, ...]:
    changes = dig(config, "resources", "transformations") or ()
    replaced = (change["input"] for change in changes if change.get("strategy") == "Replace")
    return (*(dig(config, "resources", "excludeResourcePrefixes") or ()), *replaced)
