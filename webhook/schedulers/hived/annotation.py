"""HiveD's `pod-scheduling-spec` annotation, in which a pod describes itself and its gang."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from webhook.gangs import names
from webhook.model.shape import fields, integer, list_of, text
from webhook.model.tree import Json, dig
from webhook.model.yaml_documents import first_document

OPPORTUNISTIC, HIGHEST_PRIORITY = -1, 1000

_LONGEST = 4096  # YAML is slow to parse, and a real spec has a few hundred characters.
_MOST_ENTRIES = 64  # These are counted by their separators. A gang of 16 sizes has about 55.
_SEPARATOR = re.compile(r"[-?:]\s|[,[{]")
_MEMBER = fields("podNumber", "leafCellNumber", podNumber=integer, leafCellNumber=integer)
_SHAPE = fields(
    "virtualCluster",
    "leafCellNumber",
    virtualCluster=text,
    priority=integer,
    leafCellNumber=integer,
    leafCellType=text,
    affinityGroup=fields("name", "members", name=text, members=list_of(_MEMBER)),
)


def spec(virtual_cluster: str, priority: int, gpus: int, group: Json | None) -> Json:
    return {
        "virtualCluster": virtual_cluster,
        "priority": max(OPPORTUNISTIC, min(priority, HIGHEST_PRIORITY)),
        "leafCellNumber": gpus,
        "ignoreK8sSuggestedNodes": False,  # The default would override node selectors and taints.
    } | ({"affinityGroup": group} if group else {})


def affinity_group(name: str, sizes: Mapping[int, int]) -> Json:
    """`name` must be unique in the cluster. `sizes` counts the pods by their number of GPUs."""
    return {"name": name, "members": [{"podNumber": sizes[size], "leafCellNumber": size} for size in sorted(sizes)]}


def render(given: Json) -> str:
    return orjson.dumps(given).decode()


def parse(annotation: str) -> Json | None:
    """Return the spec in an annotation, if HiveD would accept it."""
    return _parse(annotation) if 0 < len(annotation) <= _LONGEST else None


def is_ours(annotation: str, parsed: Json) -> bool:
    """Return whether Gangkeeper wrote an annotation. One with no affinity group is known by its exact spelling."""
    if name := dig(parsed, "affinityGroup", "name"):
        return names.is_ours(name.rpartition("/")[2])
    return annotation == render(
        spec(parsed["virtualCluster"], parsed.get("priority") or 0, parsed["leafCellNumber"], None)
    )


def sizes_in(given: Json) -> frozenset[tuple[int, int]]:
    """Return each number of GPUs in a spec's gang, with how many pods have it."""
    sizes: Counter[int] = Counter()
    for member in dig(given, "affinityGroup", "members") or ():
        sizes[member["leafCellNumber"]] += member["podNumber"]
    return frozenset((sizes or {given["leafCellNumber"]: 1}).items())


@lru_cache(maxsize=1024)
def _parse(annotation: str) -> Json | None:
    given: Json = _load(annotation.replace("gpuType", "leafCellType").replace("gpuNumber", "leafCellNumber"))
    if _SHAPE.faults(given):
        return None
    sizes = dict(sizes_in(given))
    priority_fits = OPPORTUNISTIC <= (given.get("priority") or 0) <= HIGHEST_PRIORITY
    return given if priority_fits and given["leafCellNumber"] in sizes and min(*sizes, *sizes.values()) > 0 else None


def _load(annotation: str) -> Any:
    """Gangkeeper writes JSON, which is far quicker to read than other YAML."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(annotation)
    entries = len(_SEPARATOR.findall(annotation))
    return first_document(annotation) if entries <= _MOST_ENTRIES else None
