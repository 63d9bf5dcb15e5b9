"""Finds the Deployments and StatefulSets that run a scheduler. Only `doctor` asks, so the webhook watches neither."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from webhook.model.cache import Cache, list_objects
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig

DEPLOYMENT = Kind("apps", ("v1",), "Deployment", "deployments")
STATEFUL_SET = Kind("apps", ("v1",), "StatefulSet", "statefulsets")


class Program(NamedTuple):
    name: str  # The name that matched. Two installations of one scheduler have the same.
    ref: Ref
    obj: Json


def find_programs(cache: Cache, *patterns: str) -> Iterator[Program]:
    """A pattern may match the object's name or its pods' `app` label, since a Helm release can change either."""
    for kind in (DEPLOYMENT, STATEFUL_SET):
        for obj in list_objects(cache, kind):
            names = dig(obj, "spec", "template", "metadata", "labels", "app") or "", obj["metadata"]["name"]
            if matches := [name for name in names for pattern in patterns if fnmatchcase(name, pattern)]:
                yield Program(matches[0], Ref.to(kind, obj), obj)
