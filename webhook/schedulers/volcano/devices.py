"""How Volcano counts claimed devices against a queue's `capability`. Only its `capacity` plugin does so."""

from collections.abc import Sequence
from functools import lru_cache

from webhook.gangs.claimed_devices import count_of, exact_part
from webhook.model.cache import Cache, Missing
from webhook.model.quantity import ONE, Resources, add
from webhook.model.settings import Settings
from webhook.model.shape import fields, list_of, text
from webhook.model.tree import Json, dig
from webhook.model.yaml_documents import first_document
from webhook.schedulers.volcano.hierarchy import CONFIG_MAP

PREFIX = "deviceclass/"

_SWITCH = "capacity.DynamicResourceAllocationEnable"
_CONFIG = fields("tiers", tiers=list_of(fields(plugins=list_of(fields("name", name=text)))))


def usage(requests: Sequence[Json]) -> Resources:
    """Volcano does not count a request that has alternatives, or one for all devices."""
    counted: Resources = {}
    for devices in map(exact_part, requests):
        if name := devices.get("deviceClassName"):
            add(counted, {PREFIX + name: ONE}, count_of(devices) or 0)
    return counted


def limits_in(capability: Resources) -> Resources:
    """A limit of 0 on a class of devices is no limit."""
    return {key: limit for key, limit in capability.items() if key.startswith(PREFIX) and limit > 0}


def are_counted(cache: Cache, settings: Settings) -> bool | None:
    """Return None if the scheduler's configuration cannot be read."""
    config_map = cache.get(settings.config_map(CONFIG_MAP))
    if isinstance(config_map, Missing):
        return None if cache.is_live else True  # With only files, assume that the limits in them apply.
    answers = {_counts_devices(content) for content in (config_map.get("data") or {}).values()} - {None}
    return answers.pop() if len(answers) == 1 else None


@lru_cache(maxsize=8)
def _counts_devices(content: str) -> bool | None:
    config = first_document(content)
    if _CONFIG.faults(config):
        return None
    plugins = (plugin for tier in config["tiers"] for plugin in tier.get("plugins") or ())
    return any(plugin["name"] == "capacity" and dig(plugin, "arguments", _SWITCH) is not False for plugin in plugins)
