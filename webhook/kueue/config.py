"""Kueue's own configuration, which says which kinds it manages and which resources it counts."""

from functools import lru_cache

from webhook.model import kinds
from webhook.model.cache import Cache, look_up
from webhook.model.finding import quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.placement import matches
from webhook.model.settings import Setting, Settings, config_map_setting
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, flag, list_of, text
from webhook.model.tree import Json, dig, labels_of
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
    return parse_config(dig(look_up(cache, settings.config_map(CONFIG_MAP)), "data", KEY) or "")


@lru_cache(maxsize=2)
def parse_config(content: str) -> Json | None:
    config: Json = first_document(content)
    return None if _CONFIG.faults(config) else config


def explain_ignored(
    config: Json | None, kind: Kind, obj: Json, cache: Cache, *, is_controlled: bool = False
) -> tuple[str, str] | None:
    """Return why Kueue would ignore an object that has its label, and what would change that, or else None."""
    if config is None:
        return None
    if obj.get("apiVersion") == "kubeflow.org/v1" and framework_of(kind) == "kubeflow.org/mpijob":
        return "Kueue manages only the MPIJob of version v2beta1", "Use that version"
    if not _has_framework(config, kind, is_controlled):
        fix = f"Have {quoted(framework_of(kind))} added to integrations.frameworks in Kueue's configuration"
        return f"Kueue is not set up to manage a {kind.name}", fix
    name, selector = str(dig(obj, "metadata", "namespace")), config.get("managedJobsNamespaceSelector")
    if selector and (namespace := look_up(cache, Ref(kinds.NAMESPACE, name))):
        labels = labels_of(namespace) | {"kubernetes.io/metadata.name": name}  # Files lack that label.
        if not matches(selector, labels):
            fix = "Have it added to managedJobsNamespaceSelector in Kueue's configuration"
            return f"Kueue is not set up to manage namespace {quoted(name)}", fix
    return None


def _has_framework(config: Json, kind: Kind, is_controlled: bool) -> bool:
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
