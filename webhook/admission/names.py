"""Completes a `generateName`. Group names need the name, and nothing else stays the same from one call to the next."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice

from webhook import workloads
from webhook.model import codes
from webhook.model.cache import Cache, Missing
from webhook.model.finding import Invalid, error
from webhook.model.kinds import Ref
from webhook.model.tree import dig, put
from webhook.workloads.workload import Workload

_NAME = ("metadata", "name")
_SERVERS_LETTERS = frozenset("bcdfghjklmnpqrstvwxz2456789")
_LETTERS = "bcdfghjklmnpqrstvwxyz0123456789"
_SUFFIX = 5
_MOST_TRIES = 100


def complete_name(workload: Workload, seed: str, cache: Cache) -> Workload:
    """Make a name of the same length as the API server would.

    The API server tries again only if it chose the name itself, so ours must be free. It has a character that the API
    server never picks, and so it can only equal another name of ours, which the cache has.
    """
    if dig(workload.obj, *_NAME):
        return workload
    require_name(workload)
    for suffix in islice(_suffixes(seed), _MOST_TRIES):
        name = workload.name[: 63 - _SUFFIX] + suffix
        if isinstance(cache.get(Ref(workload.kind, name, workload.namespace)), Missing):
            break
    return workloads.read(workload.kind, put(workload.obj, _NAME, name), cache)


def require_name(workload: Workload) -> None:
    if not workload.name:
        problem = "is required, unless there is a generateName."
        raise Invalid([error(codes.INVALID_FIELD, "metadata.name", problem, "Give the object a name.")])


def _suffixes(seed: str) -> Iterator[str]:
    digest = seed.encode(errors="replace")
    while digest := sha256(digest).digest():
        suffix = "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:_SUFFIX])
        if not _SERVERS_LETTERS.issuperset(suffix):
            yield suffix
