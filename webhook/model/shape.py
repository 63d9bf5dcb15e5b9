"""The types that the fields we read must have.

Files, and custom resources on their way through a mutating webhook, have met no schema yet. One pass here lets
everything after it take types for granted. As in Kubernetes, a null field is an absent one.
"""

from collections.abc import Callable
from typing import Any

from webhook.model import quantity as quantities
from webhook.model.finding import Invalid, error, listed, quoted
from webhook.model.tree import Path, field_name

Faults = tuple[tuple[Path, str], ...]
Shape = Callable[[Any], Faults]

_MOST_FAULTS = 50


def require(value: Any, shape: Shape, at: Path = (), origin: str = "") -> None:
    """Raises Invalid unless a value, which is found `at` some path, has a shape."""
    if faults := shape(value):
        raise Invalid(error("InvalidField", origin + field_name((*at, *path)), problem) for path, problem in faults)


def _wrong(value: Any, expected: str, fix: str = "") -> Faults:
    described = {dict: "a map", list: "a list", type(None): "empty", str: quoted(value)}.get(type(value))
    return (((), f"must be {expected}, but is {described or str(value).lower()[:64]}.{fix}"),)


def _under(step: str | int, earlier: Faults, faults: Faults) -> Faults:
    return (*earlier, *(((step, *path), problem) for path, problem in faults))[:_MOST_FAULTS]


def text(value: Any) -> Faults:
    if type(value) is str:
        return ()
    return _wrong(value, "text", " Put it in quotes." if isinstance(value, int | float) else "")


def flag(value: Any) -> Faults:
    return () if type(value) is bool else _wrong(value, "true or false")


def integer(value: Any) -> Faults:
    return () if type(value) is int and -(2**31) <= value < 2**31 else _wrong(value, "a 32-bit whole number")


def count(value: Any) -> Faults:
    return integer(value) or (_wrong(value, "0 or more") if value < 0 else ())


def quantity(value: Any) -> Faults:
    try:
        if type(value) in (str, int, float):
            return () if quantities.parse(value) >= 0 else _wrong(value, "0 or more")
    except ValueError:
        pass
    return _wrong(value, "a quantity such as 8, 500m or 16Gi")


def anything(value: Any) -> Faults:
    return ()


def one_of(*values: str) -> Shape:
    return lambda value: () if type(value) is str and value.lower() in values else _wrong(value, listed(values))


def fields(*required: str, **shapes: Shape) -> Shape:
    """A map whose named fields have these shapes. Its other fields can hold anything."""

    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return _wrong(value, "a map")
        faults: Faults = ()
        for key, shape in shapes.items():
            item = value.get(key)
            if item is not None and (inner := shape(item)):
                faults = _under(key, faults, inner)
        for key in required:
            if value.get(key) in (None, "", []):
                faults += (((key,), "is required."),)
        return faults

    return check


def map_of(shape: Shape) -> Shape:
    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return _wrong(value, "a map")
        faults: Faults = ()
        for key, item in value.items():
            if item is not None and (inner := shape(item)):
                faults = _under(key, faults, inner)
        return faults

    return check


def list_of(shape: Shape) -> Shape:
    def check(value: Any) -> Faults:
        if type(value) is not list:
            return _wrong(value, "a list")
        faults: Faults = ()
        for index, item in enumerate(value):
            if inner := shape(item):
                faults = _under(index, faults, inner)
                if len(faults) == _MOST_FAULTS:
                    break
        return faults

    return check


TEXTS = map_of(text)
QUANTITIES = map_of(quantity)
TEMPLATE_METADATA = fields(labels=TEXTS, annotations=TEXTS)
METADATA = fields(
    name=text,
    generateName=text,
    namespace=text,
    labels=TEXTS,
    annotations=TEXTS,
    ownerReferences=list_of(fields(apiVersion=text, kind=text, name=text, uid=text)),
)
CONDITIONS = list_of(fields(type=text, status=text, message=text))
REQUIREMENTS = list_of(fields("key", "operator", key=text, operator=text, values=list_of(text)))
