"""Shapes name the fields of an object, and say what each must hold.

A shape has two uses. It finds the faults in an object, so that the code after it can take types for granted. It also
trims an object for the cache, so that the cache holds only fields that were checked. As in Kubernetes, a null field
is the same as an absent one. A valid value allocates nothing, because a fault's path is built on the way back up.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from webhook.model import codes
from webhook.model import quantity as quantities
from webhook.model.codes import Code
from webhook.model.finding import MOST_OF_ONE_CODE, Invalid, error, listed, quoted
from webhook.model.fixes import fix_flag, fix_list, fix_number, fix_placeholder, fix_quantity, fix_text
from webhook.model.limits import MOST_RESOURCE_NAMES
from webhook.model.tree import Path, field_name

MOST_FAULTS = MOST_OF_ONE_CODE - 1  # One more finding then says that the search stopped.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Fault(NamedTuple):
    path: Path
    problem: str
    fix: str
    code: Code = codes.INVALID_TEMPLATE  # `require` reports every fault as INVALID_FIELD instead.
    is_wrong_type: bool = False  # This stops the rules that compare fields.


Faults = tuple[Fault, ...]
Relation = Callable[[Any], Iterable[Fault]]


def _keep(value: Any) -> Any:
    return value


class Shape(NamedTuple):
    faults: Callable[[Any], Faults]
    trim: Callable[[Any], Any] = _keep  # It may be called only on a value that has no faults.


def require(value: Any, shape: Shape, at: Path = (), origin: str = "") -> None:
    """Raise Invalid unless the value has the shape. `origin` and `at` say where the value is, for the findings."""
    if faults := shape.faults(value):
        names = (origin + field_name((*at, *fault.path)) for fault in faults)
        findings = [
            error(codes.INVALID_FIELD, field, fault.problem, fault.fix)
            for field, fault in zip(names, faults, strict=True)
        ]
        if len(faults) >= MOST_FAULTS:
            findings.append(
                error(codes.INVALID_FIELD, "", "the fields after these were not checked.", "Fix these first.")
            )
        raise Invalid(findings)


def fault(problem: str, fix: str) -> Faults:
    return (Fault((), problem, fix),)


def wrong(value: Any, expected: str, fix: str = "") -> Faults:
    described = {dict: "a map", list: "a list", type(None): "empty"}.get(type(value))
    described = described or (quoted(value) if type(value) is str else str(value).lower()[:64])
    if type(value) is str:
        fix = fix_placeholder(value) or fix
    problem = f"must be {expected}, but is {described}."
    return (Fault((), problem, fix or f"Write it as {expected}.", is_wrong_type=True),)


def wrong_number(value: Any, expected: str) -> Faults:
    return wrong(value, expected, fix_number(value))


def under(path: Path, faults: Iterable[Fault]) -> Faults:
    return tuple(fault._replace(path=(*path, *fault.path)) for fault in islice(faults, MOST_FAULTS))


def has_known_types(faults: Faults) -> bool:
    """Whether the shape that gave these faults has seen all of a value, and found no field of the wrong type."""
    return len(faults) < MOST_FAULTS and not any(fault.is_wrong_type for fault in faults)


@Shape
def text(value: Any) -> Faults:
    if type(value) is str:
        return ()
    return wrong(value, "text", "Put it in quotes." if isinstance(value, int | float) else fix_text(value))


@Shape
def flag(value: Any) -> Faults:
    return () if type(value) is bool else wrong(value, "true or false", fix_flag(value))


@Shape
def integer(value: Any) -> Faults:
    return () if type(value) is int and -(2**31) <= value < 2**31 else wrong_number(value, "a 32-bit whole number")


@Shape
def count(value: Any) -> Faults:
    if type(value) is int and 0 <= value < 2**31:
        return ()
    return integer.faults(value) or wrong(value, "0 or more", "Remove the minus sign.")


@Shape
def number(value: Any) -> Faults:
    return () if type(value) in (int, float) else wrong_number(value, "a number")


@Shape
def quantity(value: Any) -> Faults:
    try:
        if type(value) in (str, int, float):
            return () if quantities.parse(value) >= 0 else wrong(value, "0 or more", "Remove the minus sign.")
    except ValueError:
        pass
    return wrong(value, "a quantity such as 8, 500m or 16Gi", fix_quantity(value))


@Shape
def anything(value: Any) -> Faults:
    return ()


@Shape
def any_list(value: Any) -> Faults:
    return () if type(value) is list else wrong(value, "a list", fix_list(value))


def text_that(is_valid: Callable[[str], object], problem: str, fix: str) -> Shape:
    """Text that passes a test, or is not set. `problem` continues a sentence that starts with the text."""

    def check(value: Any) -> Faults:
        if type(value) is not str:
            return () if value is None else text.faults(value)
        return (
            () if not value or is_valid(value) else fault(f"{quoted(value)} {problem}.", fix_placeholder(value) or fix)
        )

    return Shape(check)


def one_of(*choices: str) -> Shape:
    return text_that(frozenset(choices).__contains__, "is not a supported value", f"Use {listed(choices)}.")


def fields(*required: str, **shapes: Shape) -> Shape:
    """A map whose named fields have these shapes. Trimming drops its other fields, unless no shape is given at all."""
    checks = {key: shape.faults for key, shape in shapes.items()}
    trims = dict.fromkeys(required, _keep) | {key: shape.trim for key, shape in shapes.items()}

    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return wrong(value, "a map")
        faults: Faults = ()
        for key, item in value.items():
            if key in checks and item is not None and (inner := checks[key](item)):
                faults = _under(key, faults, inner)
        for key in required:
            if not (item := value.get(key)) and item in (None, "", []):
                faults += (Fault((key,), f"{key} is required.", f"Add {key}, or check its spelling and indentation."),)
        return faults

    def trim(value: Any) -> Any:
        return {key: trims[key](item) for key, item in value.items() if key in trims and item is not None}

    return Shape(check, trim if shapes else _keep)


def map_of(shape: Shape, most: int = 2**31, *, keys: Shape | None = None) -> Shape:
    check_item, trim_item = shape

    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return wrong(value, "a map")
        if len(value) > most:
            return _too_many(len(value), most)
        faults: Faults = ()
        for key, item in value.items():
            if inner := (keys and keys.faults(key)) or (item is not None and check_item(item)):
                faults = _under(key, faults, inner)
                if len(faults) == MOST_FAULTS:
                    break
        return faults

    return Shape(check, lambda value: {key: trim_item(item) for key, item in value.items() if item is not None})


def list_of(shape: Shape, most: int = 2**31, *, unique: str = "") -> Shape:
    """`unique` names a text field in which no two items may be equal."""
    check_item, trim_item = shape

    def find_repeats(items: list[Any]) -> Iterator[Fault]:
        seen = set()
        for index, item in enumerate(items if len(items) > 1 else ()):
            if (value := item.get(unique)) and value in seen:
                yield Fault((index, unique), f"{quoted(value)} is used twice.", "Change or remove one of them.")
            seen.add(value)

    def check(value: Any) -> Faults:
        if type(value) is not list:
            return any_list.faults(value)
        if len(value) > most:
            return _too_many(len(value), most)
        faults: Faults = ()
        for index, item in enumerate(value):
            if inner := check_item(item):
                faults = _under(index, faults, inner)
                if len(faults) == MOST_FAULTS:
                    break
        return faults

    items = Shape(check, lambda value: list(map(trim_item, value)))
    return with_rule(items, find_repeats) if unique else items


def with_rule(shape: Shape, relation: Relation) -> Shape:
    """Add a rule that compares a value's fields with each other. It can rely on the types that the shape names."""
    check_types = shape.faults

    def check(value: Any) -> Faults:
        if (faults := check_types(value)) and not has_known_types(faults):
            return faults
        for broken in relation(value):
            faults += (broken,)
            if len(faults) >= MOST_FAULTS:
                break
        return faults

    return Shape(check, shape.trim)


def whole(shape: Shape) -> Shape:
    """The same checks, for a value that must not be trimmed."""
    return Shape(shape.faults)


def resource(*required: str, **shapes: Shape) -> Shape:
    """A Kubernetes object with these fields beside its metadata."""
    return fields("metadata", *required, **{"apiVersion": text, "metadata": METADATA, **shapes})


def _too_many(entries: int, most: int) -> Faults:
    return (
        Fault(
            (),
            f"has {entries} entries, but Gangkeeper reads at most {most}.",
            f"Use at most {most}.",
            is_wrong_type=True,
        ),
    )


def _under(step: str | int, earlier: Faults, faults: Faults) -> Faults:
    return (*earlier, *under((step,), faults))[:MOST_FAULTS]


TEXTS = map_of(text)
QUANTITIES = map_of(quantity, MOST_RESOURCE_NAMES)
# kubectl's copy of the manifest is as large as the object, and is never read.
ANNOTATIONS = Shape(TEXTS.faults, lambda given: {key: value for key, value in given.items() if key != _LAST_APPLIED})
OWNERS = list_of(fields(apiVersion=text, kind=text, name=text, uid=text, controller=flag))
TEMPLATE_METADATA = fields(labels=TEXTS, annotations=ANNOTATIONS)
METADATA = fields(
    name=text,
    generateName=text,
    namespace=text,
    uid=text,
    labels=TEXTS,
    annotations=ANNOTATIONS,
    ownerReferences=OWNERS,
    creationTimestamp=text,
    deletionTimestamp=text,
)
CONDITIONS = list_of(fields(type=text, status=text))
REQUIREMENTS = list_of(fields("key", "operator", key=text, operator=text, values=list_of(text)))
