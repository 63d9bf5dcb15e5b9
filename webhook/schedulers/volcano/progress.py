"""What Volcano does with a group that waits: what each phase means, and whether it preempts for the group."""

from functools import lru_cache

from webhook.model.cache import ABSENT, Cache, Missing
from webhook.model.settings import Settings
from webhook.model.shape import fields, text
from webhook.model.yaml_documents import first_document
from webhook.schedulers.scheduler import Progress
from webhook.schedulers.volcano.hierarchy import CONFIG_MAP

# A gang that restarts goes back to Pending. Unknown means that some of its pods run and others cannot be placed.
PHASES = {
    "Pending": Progress.WAITING,
    "Inqueue": Progress.ENQUEUED,
    **dict.fromkeys(("Running", "Unknown", "Completed"), Progress.STARTED),
}
_CONFIG = fields("actions", actions=text)


def preempts(cache: Cache, settings: Settings) -> bool | None:
    """Volcano's own chart leaves preemption off. Return None if the configuration is not where the settings say."""
    config_map = cache.get(settings.config_map(CONFIG_MAP))
    if isinstance(config_map, Missing):
        return None if config_map is ABSENT else False
    return any(map(_has_preempt_action, (config_map.get("data") or {}).values()))


@lru_cache(maxsize=8)
def _has_preempt_action(content: str) -> bool:
    config = first_document(content)
    return not _CONFIG.faults(config) and any(
        action.strip().endswith("preempt") for action in config["actions"].split(",")
    )
