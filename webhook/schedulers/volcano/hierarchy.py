"""Whether Volcano enforces its tree of queues. It does so only under the `capacity` plugin with `enableHierarchy`."""

from functools import lru_cache
from typing import Any

from webhook.model.cache import Cache, Missing
from webhook.model.settings import Setting, Settings, config_map_setting
from webhook.model.shape import Faults, Shape, fields, flag, list_of, text, wrong
from webhook.model.yaml_documents import first_document

_CONFIG = fields("tiers", tiers=list_of(fields(plugins=list_of(fields("name", name=text, enableHierarchy=flag)))))


@Shape
def _flag_or_auto(value: Any) -> Faults:
    return () if type(value) is bool or value == "auto" else wrong(value, 'true, false or "auto"')


HIERARCHICAL: Setting[bool | str] = Setting(
    ("volcano", "hierarchicalQueues"),
    "auto",
    _flag_or_auto,
    "Whether to refuse the root queue, queues with children, and gangs above an ancestor's capability. Volcano "
    "enforces these only if its capacity plugin has enableHierarchy. auto reads that from the ConfigMap below, and "
    "only warns if it cannot be read. The other values are true and false.",
    {"enum": ["auto", True, False]},
)
CONFIG_MAP = config_map_setting(
    "volcano", "volcano-system/volcano-scheduler-configmap", "The namespace/name of the scheduler's configuration."
)


def is_hierarchical(cache: Cache, settings: Settings) -> bool | None:
    """Return None if the scheduler's configuration is needed and cannot be read."""
    if isinstance(configured := settings[HIERARCHICAL], bool):
        return configured
    config_map = cache.get(settings.config_map(CONFIG_MAP))
    if isinstance(config_map, Missing):
        return None if cache.is_live else True  # With only files, assume that their tree of queues applies.
    answers = {_enables_hierarchy(content) for content in (config_map.get("data") or {}).values()} - {None}
    return answers.pop() if len(answers) == 1 else None


@lru_cache(maxsize=8)
def _enables_hierarchy(content: str) -> bool | None:
    config = first_document(content)
    if _CONFIG.faults(config):
        return None
    plugins = (plugin for tier in config["tiers"] for plugin in tier.get("plugins") or ())
    return any(plugin["name"] == "capacity" and plugin.get("enableHierarchy") for plugin in plugins)
