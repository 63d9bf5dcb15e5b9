"""The choices that CREATE made, kept on the object itself. docs/architecture.md describes the format.

Later versions may add fields but never change one, so a release can follow records that are older or newer.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson
from msgspec import Struct

from webhook.model import keys, shape
from webhook.model.tree import Json, Path, annotations_of, dig, labels_of, put

VERSION = 1

_ANNOTATION = ("metadata", "annotations", keys.DECISION)
_LABEL = ("metadata", "labels", keys.ADMITTED)


class Change(NamedTuple):
    """One field of a pod template that we set. None stands for absent."""

    path: Path
    before: Any
    after: Any


class Split(NamedTuple):
    container: str
    twin: str


class Policy(Struct, frozen=True):
    """What labels and defaults came to. They never hold a count: counts are read from the object as it is now."""

    scheduler: str
    scheduler_name: str
    queue: str
    priority_class: str  # For pod templates that name none.
    gang: bool
    parallel_containers: str
    topology: Json | None


class RoleRecord(Struct, frozen=True):
    group: str | None = None
    changes: tuple[Change, ...] = ()
    split: Split | None = None


class Record(Struct, frozen=True):
    workload: str  # "TrainJob/llm". Group names derive from it, and it is the same on a TrainJob and its JobSet.
    policy: Policy
    roles: Mapping[str, RoleRecord]


def record_of(obj: Json) -> Record | None:
    """The record that an object carries, if it is whole. Anyone can write one: trust it only on a stored object."""
    text = annotations_of(obj).get(keys.DECISION)
    if not text or keys.ADMITTED not in labels_of(obj):
        return None
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    if _RECORD(data):
        return None
    policy = Policy(
        scheduler=data["scheduler"],
        scheduler_name=data.get("schedulerName") or "",
        queue=data.get("queue") or "",
        priority_class=data.get("priorityClass") or "",
        gang=bool(data.get("gang")),
        parallel_containers=data.get("parallelContainers") or "never",
        topology=data.get("topology"),
    )
    roles = {
        name: RoleRecord(
            role.get("group"),
            tuple([Change(tuple(path), before, after) for path, before, after in role.get("changes") or ()]),
            Split(*role["split"]) if role.get("split") else None,
        )
        for name, role in (data.get("roles") or {}).items()
        if role is not None
    }
    return Record(data["workload"], policy, roles)


def with_record(obj: Json, record: Record) -> Json:
    policy = record.policy
    roles = {
        name: _given(group=role.group, changes=role.changes, split=role.split) for name, role in record.roles.items()
    }
    data = _given(
        version=VERSION,
        workload=record.workload,
        scheduler=policy.scheduler,
        schedulerName=policy.scheduler_name,
        queue=policy.queue,
        priorityClass=policy.priority_class,
        gang=policy.gang,
        parallelContainers=policy.parallel_containers,
        topology=policy.topology,
        roles=roles,
    )
    return put(put(obj, _ANNOTATION, orjson.dumps(data, default=tuple).decode()), _LABEL, "true")


def relabelled(obj: Json) -> Json:
    """A stored object that lost its label while we were down still has its record."""
    return put(obj, _LABEL, "true") if keys.DECISION in annotations_of(obj) and not dig(obj, *_LABEL) else obj


def without_record(obj: Json) -> Json:
    return put(put(obj, _ANNOTATION, None), _LABEL, None)


def with_record_from(obj: Json, stored: Json) -> Json:
    """The object with a stored one's record, letter for letter."""
    obj = put(obj, _ANNOTATION, annotations_of(stored)[keys.DECISION])
    return put(obj, _LABEL, labels_of(stored)[keys.ADMITTED])


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _change(change: Any) -> shape.Faults:
    """Undoing a change writes its `before`, so a forged one may name only the fields that we set ourselves."""
    match change:
        case [["metadata", "labels" | "annotations", str()] | ["spec", "schedulerName" | "priorityClassName"], old, _]:
            return () if old is None else shape.text(old)
        case [["spec", "containers" | "initContainers", str(), "resources", "limits" | "requests", str()], old, _]:
            return () if old is None else shape.quantity(old)
        case [["spec", "containers" | "initContainers", str(), "env", str()], None | {"name": str()}, _]:
            return ()
    return (((), "is not a change"),)


def _split(split: Any) -> shape.Faults:
    match split:
        case [str(container), str(twin)] if container != twin:
            return ()
    return (((), "is not two container names"),)


_RECORD = shape.fields(
    "version",
    "workload",
    "scheduler",
    version=shape.count,
    workload=shape.text,
    scheduler=shape.text,
    schedulerName=shape.text,
    queue=shape.text,
    priorityClass=shape.text,
    gang=shape.flag,
    parallelContainers=shape.text,
    topology=shape.fields(),
    roles=shape.map_of(shape.fields(group=shape.text, changes=shape.list_of(_change), split=_split)),
)
