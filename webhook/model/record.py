"""The record of what was decided at CREATE, which is kept on the workload. docs/architecture.md has its format.

A release may add fields but never changes one, and it skips what it does not know. So it can follow a record from an
older or a newer release.
"""

import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from msgspec import Struct

from webhook.model import keys, shape
from webhook.model.limits import MOST_CONTAINERS_IN_A_POD, MOST_ROLES, too_deep
from webhook.model.tree import Json, Path, annotations_of, labels_of, put

VERSION = 1
# The rules by which a workload's gangs are counted. A running workload keeps those that it was admitted under.
FIRST_RULES, RULES = 1, 2

_ANNOTATION = ("metadata", "annotations", keys.DECISION)
_LABEL = ("metadata", "labels", keys.ADMITTED)
_MOST_ANNOTATION_BYTES = 256 * 2**10  # The API server's limit for all annotations of an object together.
_LARGEST_NUMBER = 2**63 - 1
_MOST_UNCOMPRESSED_BYTES = 2 * 2**20
# Undoing a change copies the map or the list that it is in. Only a forged record is beyond these bounds.
_MOST_CHANGES_IN_ONE_PLACE = 10
_MOST_CONTAINER_CHANGES = 10 * MOST_CONTAINERS_IN_A_POD

_ROLES = shape.map_of(shape.fields(group=shape.text, changes=shape.any_list), MOST_ROLES)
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
    roles=_ROLES,
    compressedRoles=shape.text,
    checkedClasses=shape.list_of(shape.text, MOST_ROLES),
    warned=shape.flag,
    rules=shape.count,
    independent=shape.map_of(shape.text, MOST_ROLES),
    startsSmall=shape.flag,
    groupClass=shape.text,
    groupMetadata=shape.TEMPLATE_METADATA,
    localQueue=shape.text,
    mirror=shape.text,
    timeLimit=shape.count,
    splitRoles=shape.list_of(shape.text, MOST_ROLES),
    checkedSize=shape.map_of(shape.number),
    changes=shape.list_of(shape.anything, _MOST_CHANGES_IN_ONE_PLACE),
    user=shape.text,
)


class Change(NamedTuple):
    """One field that Gangkeeper changed. None means that the field is absent."""

    path: Path
    before: Any
    after: Any


class Split(NamedTuple):
    container: str
    twin: str


class Policy(Struct, frozen=True):
    """What the labels and defaults resolved to. It holds no counts, which are always read from the current object."""

    scheduler: str
    scheduler_name: str
    queue: str
    priority_class: str  # The class for pod templates that name none.
    gang: bool
    parallel_containers: str
    group_options: Json | None  # The scheduler's own options for the PodGroups, such as a network topology.
    rules: int = FIRST_RULES
    independent: Mapping[str, str] = {}  # The roles whose pods do not need each other, each with the reason.
    starts_small: bool = False  # Whether its scheduler starts a role at `Role.fewest`.
    group_class: str = ""  # The priority class that the workload gives its groups.
    group_metadata: Json | None = None  # The labels and annotations that the scheduler reads on a PodGroup.
    local_queue: str = ""  # Kueue's LocalQueue, and the queue that mirrored it when the workload was checked.
    mirror: str = ""
    time_limit: int = 0  # In seconds. The workload's label overrides it, because that may be changed later.


class RoleRecord(Struct, frozen=True):
    group: str | None = None
    changes: tuple[Change, ...] = ()
    split: Split | None = None
    invalid: bool = False  # An update has left its template one from which no pod can be made.


class Record(Struct, frozen=True):
    workload: str  # Such as "TrainJob/llm". Group names are made from it, so a TrainJob's JobSet has the same.
    policy: Policy
    roles: Mapping[str, RoleRecord]
    checked_classes: tuple[str, ...] = ()  # The priority classes that passed, for a child to rely on.
    warned: bool = False  # Whether CREATE gave a warning. Only then does the leader read the workload to repeat it.
    checked_size: Mapping[str, int] = {}  # What passed the size limits, for a child to rely on.
    split_roles: tuple[str, ...] = ()  # The roles that a child is to split, if the record has no `roles` to say so.
    changes: tuple[Change, ...] = ()  # The changes outside the pod templates.
    user: str = ""  # Who created the workload.

    @property
    def groups(self) -> dict[str, str]:
        return {name: role.group for name, role in self.roles.items() if role.group}


def is_admitted(obj: Json) -> bool:
    return keys.ADMITTED in labels_of(obj)


def record_of(obj: Json) -> Record | None:
    """Return the object's record, if it can be read. Anyone can write one, so trust it only on a stored object."""
    text = annotations_of(obj).get(keys.DECISION)
    return _read_record(text) if text and is_admitted(obj) else None


@lru_cache(maxsize=2)  # One workload's record is asked for several times in a row.
def _read_record(text: str) -> Record | None:
    if (data := _parse(text, _RECORD)) is None:
        return None
    policy = Policy(
        scheduler=data["scheduler"],
        scheduler_name=data.get("schedulerName") or "",
        queue=data.get("queue") or "",
        priority_class=data.get("priorityClass") or "",
        gang=bool(data.get("gang")),
        parallel_containers=data.get("parallelContainers") or "never",
        group_options=data.get("topology"),
        rules=data.get("rules") or FIRST_RULES,
        independent=data.get("independent") or {},
        starts_small=bool(data.get("startsSmall")),
        group_class=data.get("groupClass") or "",
        group_metadata=data.get("groupMetadata"),
        local_queue=data.get("localQueue") or "",
        mirror=data.get("mirror") or "",
        time_limit=data.get("timeLimit") or 0,
    )
    roles = _decompress(data.get("compressedRoles")) or data.get("roles") or {}
    most_changes = _MOST_CHANGES_IN_ONE_PLACE + _MOST_CONTAINER_CHANGES // max(len(roles), 1)
    records = {name: _role_record(role, most_changes) for name, role in roles.items() if role is not None}
    return Record(
        data["workload"],
        policy,
        records,
        checked_classes=tuple(data.get("checkedClasses") or ()),
        warned=bool(data.get("warned")),
        checked_size={name: int(amount or 0) for name, amount in (data.get("checkedSize") or {}).items()},
        split_roles=tuple(data.get("splitRoles") or ()),
        changes=_read_changes(data.get("changes") or ()),
        user=data.get("user") or "",
    )


def with_record(obj: Json, record: Record) -> Json:
    policy = record.policy
    roles = {name: _role_data(role) for name, role in record.roles.items()}
    data = _without_empty(
        version=VERSION,
        workload=record.workload,
        scheduler=policy.scheduler,
        schedulerName=policy.scheduler_name,
        queue=policy.queue,
        priorityClass=policy.priority_class,
        gang=policy.gang,
        parallelContainers=policy.parallel_containers,
        topology=policy.group_options,
        rules=policy.rules if policy.rules != FIRST_RULES else None,
        independent=policy.independent,
        startsSmall=policy.starts_small,
        groupClass=policy.group_class,
        groupMetadata=policy.group_metadata,
        localQueue=policy.local_queue,
        mirror=policy.mirror,
        timeLimit=policy.time_limit,
        checkedClasses=record.checked_classes,
        checkedSize={name: min(amount, _LARGEST_NUMBER) for name, amount in record.checked_size.items()},
        splitRoles=record.split_roles,
        changes=record.changes,
        user=record.user,
        warned=record.warned,
        roles=roles,
    )
    text = orjson.dumps(data, default=tuple)
    if len(text) > measure_room(obj):
        # The groups stay in plain text, where a release that does not know `compressedRoles` can follow them.
        data["compressedRoles"] = b64encode(zlib.compress(orjson.dumps(roles, default=tuple))).decode()
        text = orjson.dumps(data | {"roles": {name: {"group": group} for name, group in record.groups.items()}})
    return put(put(obj, _ANNOTATION, text.decode()), _LABEL, "true")


def without_record(obj: Json) -> Json:
    return put(put(obj, _ANNOTATION, None), _LABEL, None)


def with_record_from(obj: Json, stored: Json) -> Json:
    """Give an object exactly the record that its stored version has, or none if that was never admitted."""
    if not is_admitted(stored):
        return without_record(obj)
    obj = put(obj, _ANNOTATION, annotations_of(stored).get(keys.DECISION))
    return put(obj, _LABEL, labels_of(stored)[keys.ADMITTED])


def measure_room(obj: Json) -> int:
    """Return the bytes that a record may take. As many are left for the copy of the manifest that kubectl adds."""
    used = sum(len(key) + len(value or "") for key, value in annotations_of(obj).items() if key != keys.DECISION)
    return (_MOST_ANNOTATION_BYTES - used) // 2


def _parse(text: str | bytes, expected: shape.Shape) -> Json | None:
    try:
        data: Json = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    return None if expected.faults(data) or too_deep(data) else data


def _decompress(text: str | None) -> Json | None:
    if not text:
        return None
    try:
        return _parse(zlib.decompressobj().decompress(b64decode(text), _MOST_UNCOMPRESSED_BYTES), _ROLES)
    except (ValueError, zlib.error):
        return None


def _role_record(data: Json, most_changes: int) -> RoleRecord:
    more = data.get("moreChanges")  # Earlier releases kept the changes to a pod's priority here.
    given = [*(data.get("changes") or ()), *(more if type(more) is list else ())]
    changes = _read_changes(given[:most_changes])
    if len(changes) > _MOST_CHANGES_IN_ONE_PLACE and _most_in_one_place(changes) > _MOST_CHANGES_IN_ONE_PLACE:
        changes = ()
    split = None
    match data.get("split"):
        case [str(container), str(twin)] if container != twin:
            split = Split(container, twin)
    return RoleRecord(data.get("group"), changes, split, data.get("invalid") is True)


def _read_changes(entries: Iterable[Any]) -> tuple[Change, ...]:
    return tuple([Change(tuple(entry[0]), entry[1], entry[2]) for entry in entries if _is_ours(entry)])


def _most_in_one_place(changes: tuple[Change, ...]) -> int:
    return max(Counter(change.path[:-1] for change in changes).values())


def _role_data(role: RoleRecord) -> Json:
    changes = list(filter(_is_ours, role.changes))
    return _without_empty(group=role.group, changes=changes, split=role.split, invalid=role.invalid)


def _is_ours(change: Any) -> bool:
    """Undoing a change writes its `before`, so a forged record must not be able to name any other field."""
    match change:
        case [["metadata", "labels" | "annotations", str()], None | str(), _]:
            return True
        case [["spec", "schedulerName" | "priorityClassName" | "queue"], None | str(), _]:
            return True
        case [["spec", "activeDeadlineSeconds"], None | int(), _]:
            return True
        case [["spec", "containers" | "initContainers", str(), "resources", "limits" | "requests", str()], before, _]:
            return before is None or not shape.quantity.faults(before)
        case [["spec", "containers" | "initContainers", str(), "env", str()], None | {"name": str()}, _]:
            return True
        case [["spec", "priority"], int(), _] | [["spec", "preemptionPolicy"], str(), _]:
            return True
    return False


def _without_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}
