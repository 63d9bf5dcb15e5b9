"""Only the leader writes a workload's clock, and only the leader resumes a workload that it holds suspended."""

from collections.abc import Iterator

from webhook.model import codes, keys
from webhook.model.finding import Finding, warning
from webhook.model.kinds import Kind
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.workloads import INTEGRATIONS

HOLD: Path = ("metadata", "labels", keys.SUSPENDED)
LIFETIME: Path = ("metadata", "annotations", keys.LIFETIME)
# The values of the label.
REQUEUE, TIME_LIMIT = "requeue", "time-limit"


def drop_hold(kind: Kind, obj: Json) -> Json:
    """A copy of a workload starts with a new clock. It is not held either, since nothing would ever resume it."""
    if dig(obj, *HOLD) is not None and (suspend := INTEGRATIONS[kind].suspend):
        obj = put(obj, suspend, None)
    return put(put(obj, HOLD, None), LIFETIME, None)


def keep_hold(kind: Kind, new: Json, old: Json) -> Json:
    """Otherwise a GitOps tool whose file says `suspend: false` would resume the workload again and again."""
    if dig(old, *HOLD) is not None and (suspend := INTEGRATIONS[kind].suspend) and dig(old, *suspend):
        new = put(new, suspend, True)
    return put(put(new, HOLD, dig(old, *HOLD)), LIFETIME, dig(old, *LIFETIME))


def explain_hold(kind: Kind, new: Json, old: Json) -> Iterator[Finding]:
    """Warn if `keep_hold` overrides what the update asks for."""
    reason, suspend = dig(old, *HOLD), INTEGRATIONS[kind].suspend
    if reason is None or not suspend or not dig(old, *suspend) or dig(new, *suspend):
        return
    if reason == TIME_LIMIT:
        why, fix = "it has reached its time limit", f"Raise the label {keys.TIME_LIMIT} to resume it."
    else:
        why = "Gangkeeper is requeueing its broken gang, and will resume it"
        fix = f"To resume it at once, set the label {keys.RECOVERY_TIMEOUT}=never."
    yield warning(codes.HELD_SUSPENDED, field_name(suspend), f"the job stays suspended, because {why}.", fix)
