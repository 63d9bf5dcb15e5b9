"""What the core may know about the cluster."""

from collections.abc import Collection
from enum import Enum
from typing import Protocol

from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig


class Missing(Enum):
    """Only ABSENT is grounds for a refusal."""

    ABSENT = "does not exist"
    UNKNOWN = "could not be looked up"


ABSENT = Missing.ABSENT
UNKNOWN = Missing.UNKNOWN


class Cache(Protocol):
    def get(self, ref: Ref) -> Json | Missing: ...

    def list(self, kind: Kind, within: str | None = None) -> Collection[Json]:
        """The objects of a kind that are known, or only those whose `scope_of` is `within`."""

    def serves(self, kind: Kind) -> bool:
        """False only if the kind's CRD is known not to be installed."""


def scope_of(kind: Kind, obj: Json) -> str:
    """What holds an object: its namespace or, for a kind that forms a tree, its parent."""
    if kind.namespaced:
        return obj["metadata"].get("namespace") or ""
    if kind is kinds.QUEUE:
        return dig(obj, "spec", "parent") or ("" if obj["metadata"]["name"] == "root" else "root")
    if kind is kinds.CLUSTER_QUEUE:
        return dig(obj, "spec", "cohortName") or dig(obj, "spec", "cohort") or ""  # v1beta2, then v1beta1.
    if kind is kinds.COHORT:
        return dig(obj, "spec", "parentName") or ""
    return ""


def found(cache: Cache, ref: Ref) -> Json:
    """The object, or an empty map where it makes no difference why it is missing."""
    obj = cache.get(ref)
    return {} if isinstance(obj, Missing) else obj


def names(cache: Cache, kind: Kind, within: str | None = None) -> list[str]:
    return sorted(obj["metadata"]["name"] for obj in cache.list(kind, within))
