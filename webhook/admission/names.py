"""Completes a `generateName`. Group names need the name, and nothing else stays the same from one call to the next."""

from hashlib import sha256

from webhook import workloads
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Invalid, error
from webhook.model.tree import dig, put
from webhook.workloads.workload import Workload

_NAME = ("metadata", "name")
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def complete_name(workload: Workload, seed: str, cache: Cache) -> Workload:
    """Make a name of the same form and length as the API server would."""
    if dig(workload.obj, *_NAME):
        return workload
    require_name(workload)
    digest = sha256(seed.encode(errors="replace")).digest()
    name = workload.name[:58] + "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:5])
    return workloads.read(workload.kind, put(workload.obj, _NAME, name), cache)


def require_name(workload: Workload) -> None:
    if not workload.name:
        problem = "is required, unless there is a generateName."
        raise Invalid([error(codes.INVALID_FIELD, "metadata.name", problem, "Add it.")])
