"""Reading and editing raw Kubernetes JSON.

Objects are never changed in place. An edit copies the maps along its own path and shares everything else, so the
result itself records what was touched: `patch_between` visits only that, however large the object is.
"""

from collections.abc import Iterable
from itertools import filterfalse
from typing import Any

Json = dict[str, Any]
Path = tuple[str | int, ...]

# In a path, a text step into one of these lists picks the item of that name.
_NAMED_LISTS = frozenset({"containers", "initContainers", "env"})
_KEYED_MAPS = frozenset({"labels", "annotations", "requests", "limits", "nodeSelector"})


def dig(node: Any, *path: str | int) -> Any:
    """Return the value at a path, or None if the path leads nowhere."""
    for step in path:
        if type(node) is dict:
            node = node.get(step)
        elif type(node) is list and (index := _position(node, step)) < len(node):
            node = node[index]
        else:
            return None
    return node


def put(obj: Json, path: Path, value: Any) -> Json:
    """Return the object with a value set. None removes the value, along with any parent that this leaves empty."""
    if value is None and dig(obj, *path) is None:
        return obj
    copy: Json = (_put(obj, path, 0, value) or {}) if path else value
    return copy


def _put(node: Any, path: Path, depth: int, value: Any) -> Any:
    step = path[depth]
    if type(node) is dict:
        before = node.get(step)
    elif type(node) is list or (node is None and path[depth - 1] in _NAMED_LISTS):
        node = node or []
        step = _position(node, step)
        before = node[step] if step < len(node) else None
    else:
        node, before = {}, None
    child = _put(before, path, depth + 1, value) if depth + 1 < len(path) else value
    if child is before:
        return node
    node = node.copy()
    if child is None:
        del node[step]
    elif type(node) is dict:
        node[step] = child
    else:
        node[step : int(step) + 1] = [child]
    return node or None


def _position(items: list[Any], step: str | int) -> int:
    if isinstance(step, int):
        return step
    for index, item in enumerate(items):
        if type(item) is dict and item.get("name") == step:
            return index
    return len(items)


def patch_between(before: Json, after: Json) -> list[Json]:
    """Return the JSON Patch (RFC 6902) that turns an object into an edited copy of it."""
    operations: list[Json] = []
    _compare(before, after, "", operations)
    return operations


def _compare(before: Any, after: Any, pointer: str, operations: list[Json]) -> None:
    if type(before) is dict and type(after) is dict:
        for key, value in after.items():
            if key not in before:
                operations.append({"op": "add", "path": _step(pointer, key), "value": value})
            elif before[key] is not value:
                _compare(before[key], value, _step(pointer, key), operations)
        for key in filterfalse(after.__contains__, before):
            operations.append({"op": "remove", "path": _step(pointer, key)})
    elif type(before) is list and type(after) is list and len(before) <= len(after):
        for index, value in enumerate(after):
            if index >= len(before):
                operations.append({"op": "add", "path": f"{pointer}/-", "value": value})
            elif before[index] is not value:
                _compare(before[index], value, f"{pointer}/{index}", operations)
    elif before != after:
        operations.append({"op": "replace", "path": pointer, "value": after})


def _step(pointer: str, key: str) -> str:
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"


def field_name(path: Iterable[str | int]) -> str:
    """Write a path as Kubernetes does, such as `spec.containers[0].resources.limits[cpu]`."""
    name = ""
    parent: str | int = ""
    for step in path:
        name += f"[{step}]" if isinstance(step, int) or parent in _KEYED_MAPS else f".{step}"
        parent = step
    return name.removeprefix(".")


def labels_of(obj: Json) -> dict[str, str]:
    return (obj.get("metadata") or {}).get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return (obj.get("metadata") or {}).get("annotations") or {}


def condition(obj: Json, name: str) -> Json:
    """Return the status condition of that type, or an empty map."""
    conditions: Iterable[Json] = dig(obj, "status", "conditions") or ()
    for given in conditions:
        if given.get("type") == name:
            return given
    return {}


def is_true(obj: Json, *names: str) -> bool:
    """Return whether any of these status conditions is True."""
    return any(condition(obj, name).get("status") == "True" for name in names)
