"""Labels and annotations under Gangkeeper's prefix that have no effect, because they are misspelt or misplaced."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count

from webhook.model import codes, keys
from webhook.model.finding import MOST_OF_ONE_CODE, Finding, nearest, warning

_EITHER = "a label of the workload itself or of its namespace"
_PLACES = {
    **dict.fromkeys((keys.MODE, keys.SCHEDULER, keys.PRIORITY_CLASS, keys.NODES), "a label of the namespace"),
    **dict.fromkeys((keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS, keys.RECOVERY_TIMEOUT), _EITHER),
    **dict.fromkeys((keys.DEFAULT_TIME_LIMIT, keys.MAX_TIME_LIMIT), "a label of a namespace or a queue"),
    **dict.fromkeys((keys.MAX_RESOURCES, keys.MAX_PER_ACCELERATOR), "an annotation of a namespace or a queue"),
    keys.TIME_LIMIT: f"a label of the workload itself. A namespace has {keys.DEFAULT_TIME_LIMIT}",
    keys.IGNORE_WARNINGS: "an annotation of the workload itself or of its namespace",
    **dict.fromkeys((keys.ALLOWED_QUEUES, keys.ALLOWED_PRIORITY_CLASSES), "an annotation of the namespace"),
    keys.GROUP: "a label of a Pod that has no controller",
    keys.MIRROR: "a label of a Kueue ClusterQueue",
}
_NAMES = [key.removeprefix(keys.PREFIX) for key in _PLACES]
_ABOUT_TIME = re.compile("time|deadline|duration|ttl", re.IGNORECASE)  # Other tools say walltime or max-runtime.


def unknown_keys(given: Iterable[tuple[str, str]], known: Collection[str] = ()) -> Iterator[Finding]:
    """`given` holds each key, with the field of the map that it is in."""
    searches = count()
    for key, field in given:
        if not key.startswith(keys.PREFIX) or key in known or key in keys.WRITTEN_BY_GANGKEEPER:
            continue
        if key in _PLACES:
            yield warning(
                codes.MISPLACED_KEY, f"{field}[{key}]", "this has no effect here.", f"Make it {_PLACES[key]}."
            )
        else:
            fix = _did_you_mean(key) if next(searches) < MOST_OF_ONE_CODE else "Remove it."
            yield warning(codes.UNKNOWN_KEY, f"{field}[{key[:320]}]", "this has no effect.", fix)


def _did_you_mean(key: str) -> str:
    name = key.removeprefix(keys.PREFIX)
    if _ABOUT_TIME.search(name) and not nearest(name, _NAMES, cutoff=0.8):
        return f"Did you mean {keys.TIME_LIMIT}?"
    match = nearest(name, _NAMES)
    return f"Did you mean {keys.PREFIX}{match}?" if match else "Remove it, or look up the key in docs/labels.md."
