"""The table of the chart values that the webhook and the commands read."""

from typing import Any

from webhook.config.events import WAITING_SECONDS, WARNING_EVENTS
from webhook.kueue import config as kueue_config
from webhook.kueue.mirror import MIRROR
from webhook.model.settings import EXEMPT_NAMESPACES, Setting, Settings
from webhook.model.shape import fields, require
from webhook.model.tree import Json, dig
from webhook.nodes import assumptions
from webhook.podgroups.reserved import HOLD_SECONDS, MIN_RESOURCES, RESERVE_LATER_STAGES
from webhook.policy import defaults
from webhook.policy.accelerators import ACCELERATORS
from webhook.policy.recovery import MAY_SUSPEND, RECOVERY_TIMEOUT
from webhook.schedulers import SCHEDULERS
from webhook.tpu.crashes import FAIL_CRASHED_TWINS
from webhook.workloads import KINDS

SETTINGS: tuple[Setting[Any], ...] = (
    *defaults.SETTINGS,
    RECOVERY_TIMEOUT,
    EXEMPT_NAMESPACES,
    MIN_RESOURCES,
    RESERVE_LATER_STAGES,
    HOLD_SECONDS,
    KINDS,
    ACCELERATORS,
    *assumptions.SETTINGS,
    FAIL_CRASHED_TWINS,
    MAY_SUSPEND,
    WARNING_EVENTS,
    WAITING_SECONDS,
    *(setting for scheduler in SCHEDULERS.values() for setting in scheduler.settings),
    MIRROR,
    kueue_config.CONFIG_MAP,
    kueue_config.IGNORED_PREFIXES,
)
# The settings that name a ConfigMap which some check looks up.
CONFIG_MAPS = (*(name for scheduler in SCHEDULERS.values() for name in scheduler.config_maps), kueue_config.CONFIG_MAP)


def load_settings(values: Json, own_namespace: str | None = None) -> Settings:
    """Raise Invalid for any value of the wrong type."""
    require(values, fields())
    for setting in SETTINGS:
        for depth in range(1, len(setting.path) + 1):
            if (given := dig(values, *setting.path[:depth])) is not None:
                require(given, setting.shape if depth == len(setting.path) else fields(), setting.path[:depth])
    return Settings(values, own_namespace)
