"""Warns of a field or a kind that is almost a real one.

The API server rejects or drops these before the webhook is called, so only `check` can see them. An unknown name that
resembles no real one gets no warning, because it may belong to a newer release.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, nearest, quoted, warning
from webhook.model.kinds import Kind, kind_of
from webhook.model.tree import Json, Path, dig, field_name
from webhook.workloads import INTEGRATIONS, read, require_shape
from webhook.workloads.api_fields import ANY_KEY

_LIKENESS = 0.8  # With less, real kinds would be taken for each other, such as RayCronJob and RayJob.
_MOST_EXTRA_LETTERS = 4  # A new field often extends an old name, as restartPolicyRules did.
_MOST_UNKNOWN_FIELDS = 50


class _Type(Struct, frozen=True):
    fields: dict[str, str]  # Each has its own type's name, which is empty if nothing is known about what is in it.
    plain_fields: frozenset[str]  # Those with such an empty name. Most maps in a manifest have no others.


_Types = dict[str, _Type]
_Unknown = tuple[tuple[Path, str], ...]  # The path of each unknown field, with the type that does not have it.


def intended_kind(obj: Json) -> Kind | None:
    """Returns the kind of workload that an object is, or that it would be without a typo in its apiVersion or kind."""
    if kind := kind_of(obj):
        return kind if kind in INTEGRATIONS else None
    return _kind_near(str(obj["apiVersion"]).rpartition("/")[0], str(obj["kind"]))


def with_kind(obj: Json, kind: Kind) -> Json:
    """Corrects a misspelt kind, so that the object's other mistakes can be reported in the same run."""
    return obj if kind_of(obj) else obj | {"apiVersion": kind.api_version, "kind": kind.name}


def check_kind(obj: Json, kind: Kind) -> Iterator[Finding]:
    group, _, version = str(obj["apiVersion"]).rpartition("/")
    if obj["kind"] != kind.name:
        problem = f"there is no kind {quoted(obj['kind'])}, so the API server would reject this object."
        yield warning(codes.MISSPELT_KIND, "kind", problem, f"Did you mean {quoted(kind.name)}?")
    if group != kind.group or not (kind.is_custom or version in kind.versions):  # A CRD may have newer versions.
        problem = f"{quoted(obj['apiVersion'])} has no {kind.name}, so the API server would reject this object."
        yield warning(codes.MISSPELT_KIND, "apiVersion", problem, f"Did you mean {quoted(kind.api_version)}?")


def check_fields(obj: Json, kind: Kind, cache: Cache) -> Iterator[Finding]:
    types = _types_of(kind)
    unknown: _Unknown = ()
    for path, type_name in _parts(obj, kind, cache):
        unknown = _add(unknown, path, _find_unknown(dig(obj, *path), type_name, types))
    for path, type_name in dict.fromkeys(unknown):
        if match := _near(str(path[-1]), types[type_name].fields):
            problem = f"there is no field {quoted(path[-1])} here, so the API server would reject it or drop it."
            yield warning(codes.MISSPELT_FIELD, field_name(path), problem, f"Did you mean {quoted(match)}?")


@lru_cache
def _types_of(kind: Kind) -> _Types:
    return {
        name: _Type(fields, frozenset(key for key in fields if not fields[key]))
        for name, fields in INTEGRATIONS[kind].api_fields.parse().items()
    }


def _parts(obj: Json, kind: Kind, cache: Cache) -> list[tuple[Path, str]]:
    """Lists the parts of an object whose types we know."""
    if INTEGRATIONS[kind].api_fields.spec:
        return [((), "Object")]
    try:
        require_shape(kind, obj)
        roles = read(kind, obj, cache).roles
    except Invalid:
        roles = ()
    return [((), "Object"), *((role.path, "Pod") for role in roles if role.path and not role.origin)]


def _find_unknown(value: Any, type_name: str, types: _Types) -> _Unknown:
    """Paths are built on the way back up, so that a part with no unknown field costs none."""
    known, plain = types[type_name].fields, types[type_name].plain_fields
    unknown: _Unknown = ()
    if type(value) is dict:
        for key in value:
            if key in plain:
                continue
            if item_type := known.get(key) or known.get(ANY_KEY):
                if inner := _find_unknown(value[key], item_type, types):
                    unknown = _add(unknown, (key,), inner)
            elif item_type is None:
                unknown = _add(unknown, (key,), (((), type_name),))
    elif type(value) is list:
        for index, item in enumerate(value):
            if not (type(item) is dict and plain.issuperset(item)) and (inner := _find_unknown(item, type_name, types)):
                unknown = _add(unknown, (index,), inner)
    return unknown


def _add(unknown: _Unknown, at: Path, inner: _Unknown) -> _Unknown:
    return unknown + tuple([((*at, *path), name) for path, name in inner[: _MOST_UNKNOWN_FIELDS - len(unknown)]])


@lru_cache(maxsize=256)
def _kind_near(group: str, name: str) -> Kind | None:
    in_group = {kind.name: kind for kind in INTEGRATIONS if kind.group == group}
    if match := _near(name, in_group):
        return in_group[match]
    by_group = {kind.group: kind for kind in INTEGRATIONS if _fold(kind.name) == _fold(name)}
    if (match := _near(group, by_group)) is not None:
        return by_group[match]
    # Another project may have a kind of the same name, but only Kubernetes has groups without a dot.
    return None if "." in group else min(by_group.values(), key=lambda kind: kind.is_custom, default=None)


def _near(name: str, names: Iterable[str]) -> str | None:
    """Returns the real name that `name` is very likely a typo for."""
    name = _fold(name)
    real = {_fold(other): other for other in names if abs(len(_fold(other)) - len(name)) <= _MOST_EXTRA_LETTERS}
    with_same_letters = (other for other in real if sorted(other) == sorted(name))
    match = next(with_same_letters, None) or nearest(name, real, _LIKENESS)
    return None if match is None else real[match]


def _fold(name: str) -> str:
    """Makes `node_selector`, `NodeSelector` and the same word in full-width letters all equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).lower()
