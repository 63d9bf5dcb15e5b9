"""The label that says how long a gang may stay broken before it is requeued."""

from collections.abc import Iterator, Mapping

from webhook.model import codes, keys
from webhook.model.duration import NEVER, advise_duration, parse_duration
from webhook.model.finding import Finding, error, quoted
from webhook.model.settings import FIXED, Setting, Settings
from webhook.model.shape import flag, text

RECOVERY_TIMEOUT = Setting(
    ("defaults", "recoveryTimeout"),
    "",
    text,
    "How long a gang may stay broken before it is requeued, such as 10m, or never. If this is empty it is 30m, or 5m "
    "where nodes is fixed. See docs/recovery.md.",
    {"type": "string", "pattern": "^(never|([1-9][0-9]{0,3}[dhms]){0,4})$"},
)
MAY_SUSPEND = Setting(
    ("lifetime", "suspendWorkloads"),
    True,
    flag,
    "Set to false to withhold the right to patch workloads. Broken gangs are then only reported, and only Kueue and "
    "the kubelet enforce time limits. See docs/recovery.md.",
)

_FOR_AN_AUTOSCALER = 1800  # This leaves it the time to replace a node.
_ON_FIXED_NODES = 300


def resolve_recovery_timeout(own: str | None, of_namespace: str, nodes: str, settings: Settings) -> int | None:
    """Return the seconds, or None for never. A workload's label that cannot be read may be a misspelt "never"."""
    if own is not None:
        return parse_duration(own)
    if of_namespace.lower() == NEVER or parse_duration(of_namespace):
        return parse_duration(of_namespace)
    if settings[RECOVERY_TIMEOUT]:
        return parse_duration(settings[RECOVERY_TIMEOUT])
    return _ON_FIXED_NODES if nodes == FIXED else _FOR_AN_AUTOSCALER


def check_recovery_timeout(labels: Mapping[str, str], field: str) -> Iterator[Finding]:
    value = labels.get(keys.RECOVERY_TIMEOUT)
    if value is not None and value.lower() != NEVER and not parse_duration(value):
        problem = f"{quoted(value)} is neither a duration nor {quoted(NEVER)}."
        yield error(codes.INVALID_LABEL, field, problem, advise_duration(value))
