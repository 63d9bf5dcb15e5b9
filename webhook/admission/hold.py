"""Only the leader writes a workload's clock, and only the leader resumes a workload that it holds suspended."""

from collections.abc import Iterator
from contextlib import suppress

import orjson

from webhook.model import codes, keys
from webhook.model.finding import Finding, warning
from webhook.model.kinds import Kind
from webhook.model.record import is_admitted
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.workloads import INTEGRATIONS

HOLD: Path = ("metadata", "labels", keys.SUSPENDED)
LIFETIME: Path = ("metadata", "annotations", keys.LIFETIME)
_LAST_APPLIED: Path = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_MANAGED_FIELDS: Path = ("metadata", "managedFields")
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
        # Whoever asks for false must not own the field afterwards, or it would seem to have asked for true.
        for claim in () if dig(new, *suspend) else reversed(_find_owners(new, suspend).values()):
            new = put(new, claim, None)
        new = put(new, suspend, True)
    return put(put(new, HOLD, dig(old, *HOLD)), LIFETIME, dig(old, *LIFETIME))


def yield_hold(kind: Kind, new: Json, old: Json, manager: str) -> Json:
    """Return `old` without its hold if the update is a user's own suspend during a requeue, which must last."""
    return put(old, HOLD, None) if _is_own_suspend(kind, new, old, manager) else old


def explain_hold(kind: Kind, new: Json, old: Json, manager: str = "") -> Iterator[Finding]:
    """Warn if `keep_hold` overrides what the update asks for, or may be doing so."""
    reason, suspend = dig(old, *HOLD), INTEGRATIONS[kind].suspend
    if reason is None or not suspend or not dig(old, *suspend):
        return
    if reason == TIME_LIMIT:
        if dig(new, *suspend):
            return
        problem = "the job stays suspended, because it has reached its time limit."
        fix = f"Raise the label {keys.TIME_LIMIT} to resume it."
    elif _is_own_suspend(kind, new, old, manager):
        problem = "this counts as your own suspend, so Gangkeeper ends its requeue and will not resume the job."
        fix = "To resume it, set this field to false."
    elif dig(new, *suspend):
        problem = "Gangkeeper has suspended the job to requeue its broken gang, and will resume it."
        fix = f"To keep it suspended, remove its label {keys.SUSPENDED}."
    else:
        problem = "the job stays suspended, because Gangkeeper is requeueing its broken gang, and will resume it."
        fix = f"To resume it at once, set the label {keys.RECOVERY_TIMEOUT}=never."
    yield warning(codes.HELD_SUSPENDED, field_name(suspend), problem, fix)


def _is_own_suspend(kind: Kind, new: Json, old: Json, manager: str) -> bool:
    """The switch is on already, so only the rest of the update can show that its author asks for that."""
    suspend = INTEGRATIONS[kind].suspend
    if dig(old, *HOLD) != REQUEUE or not suspend or not dig(new, *suspend):
        return False
    if dig(new, *HOLD) is None and (is_admitted(new) or manager == "kubectl-replace"):
        return True  # A tool that only replaces all labels drops both of these.
    if manager == "kubectl-patch" and put(new, _MANAGED_FIELDS, None) == put(old, _MANAGED_FIELDS, None):
        return True
    owners = _find_owners(new, suspend).keys() - _find_owners(new, HOLD).keys()
    if any(dig(new, *_MANAGED_FIELDS, index, "operation") == "Apply" for index in owners):
        return True  # Gangkeeper's own patch took the field from all its owners, so this apply came later.
    if (applied := dig(new, *_LAST_APPLIED)) != dig(old, *_LAST_APPLIED):
        with suppress(orjson.JSONDecodeError):
            file = orjson.loads(applied)
            return dig(file, *suspend) is True and dig(file, *HOLD) is None  # A copy of the held job asks for nothing.
    return False


def _find_owners(obj: Json, path: Path) -> dict[int, Path]:
    """Return the entries of `managedFields` that own a field, each with the path at which it says so."""
    entries, field = dig(obj, *_MANAGED_FIELDS), ("fieldsV1", *(f"f:{step}" for step in path))
    indexes = range(len(entries)) if type(entries) is list else ()
    return {index: (*_MANAGED_FIELDS, index, *field) for index in indexes if dig(entries, index, *field) is not None}
