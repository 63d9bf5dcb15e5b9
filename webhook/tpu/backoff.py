"""Doubles the backoffLimit of a split Job whose containers restart in place.

Under `restartPolicy: OnFailure`, a Job adds up the restarts of all containers. Twins fail together, so each failure
counts twice. An annotation keeps the user's own limit, because an even limit does not show whether it was doubled.
"""

from webhook.model import keys
from webhook.model.tree import Json, annotations_of, dig, put

_LIMIT = ("spec", "backoffLimit")
_ANNOTATION = ("metadata", "annotations", keys.OWN_BACKOFF_LIMIT)
_DEFAULT = 6
_LARGEST = 2**31 - 1  # This is also the default of a Job that has backoffLimitPerIndex.


def double_limit(job: Json) -> Json:
    limit = dig(job, *_LIMIT)
    if limit is None:
        limit = _DEFAULT if dig(job, "spec", "backoffLimitPerIndex") is None else _LARGEST
    restarts = dig(job, "spec", "template", "spec", "restartPolicy") == "OnFailure"
    if not restarts or type(limit) is not int or not 0 < 2 * limit <= _LARGEST:
        return put(job, _ANNOTATION, None)
    return put(put(job, _LIMIT, 2 * limit), _ANNOTATION, str(limit))


def halve_limit(job: Json) -> Json:
    """Undo `double_limit`. A limit that has been edited since is the user's, and stays."""
    own = _read_own_limit(job)
    return put(put(job, _LIMIT, own) if own and dig(job, *_LIMIT) == 2 * own else job, _ANNOTATION, None)


def keep_limit_doubled(job: Json, old: Json) -> Json:
    """Double the limit again if an update sets it back to the user's own."""
    own = _read_own_limit(old)
    job = put(job, _ANNOTATION, dig(old, *_ANNOTATION))
    return put(job, _LIMIT, 2 * own) if own and dig(job, *_LIMIT) == own else job


def _read_own_limit(job: Json) -> int | None:
    text = annotations_of(job).get(keys.OWN_BACKOFF_LIMIT) or ""
    return int(text) if text.isdecimal() and len(text) <= len(str(_LARGEST)) else None
