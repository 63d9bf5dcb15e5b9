"""How long a workload may run, and who stops it: Kueue, the kubelet for a bare Pod, or else Gangkeeper."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook import workloads
from webhook.kueue.managed import is_managed
from webhook.model import keys
from webhook.model.cache import Cache, look_up
from webhook.model.duration import LONGEST, parse_duration
from webhook.model.record import Policy
from webhook.model.settings import Settings
from webhook.model.tree import Path, dig, field_name
from webhook.policy.limits import Limits
from webhook.policy.resolve import own_label
from webhook.workloads.integration import DEADLINE
from webhook.workloads.workload import Workload

KUEUE_TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
KUEUE_LIMIT_PATH: Path = ("metadata", "labels", KUEUE_TIME_LIMIT)
TIME_LIMIT_FIELD = f"metadata.labels[{keys.TIME_LIMIT}]"


class OwnLimit(NamedTuple):
    seconds: int
    field: str


def can_have_time_limit(workload: Workload, cache: Cache) -> bool:
    """A service has none, and neither has the cluster that a service runs on."""
    if not workload.is_timed:
        return False
    claim = workloads.claim_of(workload.kind, workload.obj)
    is_for_service = claim and not claim.integration.suspend
    return not (claim and is_for_service and dig(look_up(cache, claim.owner.ref), "metadata", "uid") == claim.owner.uid)


def find_own_limits(workload: Workload, cache: Cache, settings: Settings) -> list[OwnLimit]:
    """List the limits that a workload asks for. Kueue's label counts only where Kueue will act on it."""
    seconds = parse_duration(own_label(workload, keys.TIME_LIMIT))
    limits = [OwnLimit(seconds, TIME_LIMIT_FIELD)] if seconds else []
    if (seconds := _read_kueue_limit(workload)) and is_managed(workload, cache, settings):
        limits.append(OwnLimit(seconds, field_name(KUEUE_LIMIT_PATH)))
    return limits


def choose_time_limit(workload: Workload, limits: Sequence[Limits], cache: Cache, settings: Settings) -> int:
    """Return a new workload's limit in seconds, or 0 if it has none. In `limits`, the queues come first."""
    own = find_own_limits(workload, cache, settings)
    if not (own or limits) or not can_have_time_limit(workload, cache):
        return 0
    if own:
        return min(own).seconds
    default = next((level.default_time for level in limits if level.default_time), None)
    return min(filter(None, (default, *(level.max_time for level in limits))), default=0)


def read_time_limit(workload: Workload, policy: Policy, cache: Cache, settings: Settings) -> int:
    """Return the limit that holds now for a stored workload, in seconds, or 0 if it has none."""
    if not (policy.time_limit or keys.TIME_LIMIT in workload.labels or KUEUE_TIME_LIMIT in workload.labels):
        return 0
    if not can_have_time_limit(workload, cache):
        return 0
    if is_managed(workload, cache, settings):
        return _read_kueue_limit(workload)
    seconds = parse_duration(workload.labels.get(keys.TIME_LIMIT)) or policy.time_limit
    return min(seconds, _read_deadline(workload)) if _is_pod(workload) else seconds


def time_limit_edits(workload: Workload, seconds: int, cache: Cache, settings: Settings) -> dict[Path, Any]:
    """Hand the limit to Kueue or to the kubelet. Any other kind's own deadline would count its wait in the queue."""
    if not seconds:
        return {}
    if is_managed(workload, cache, settings):
        return {KUEUE_LIMIT_PATH: str(seconds)}
    return {DEADLINE: min(seconds, _read_deadline(workload))} if _is_pod(workload) else {}


def _is_pod(workload: Workload) -> bool:
    return workloads.INTEGRATIONS[workload.kind].is_pod


def _read_deadline(pod: Workload) -> int:
    seconds = dig(pod.obj, *DEADLINE)
    return seconds if type(seconds) is int and seconds > 0 else LONGEST


def _read_kueue_limit(workload: Workload) -> int:
    text = workload.labels.get(KUEUE_TIME_LIMIT)
    return (parse_duration(f"{text}s") or 0) if text and text.isdecimal() else 0
