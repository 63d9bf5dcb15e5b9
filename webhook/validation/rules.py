"""The pieces from which validation rules are built.

A rule is a function from a JSON value to its faults. A valid value gives the empty tuple and allocates nothing: the
path of a fault is built only on the way back up. As in Kubernetes, a field that is null or empty text is not set.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from webhook.model import codes
from webhook.model.finding import MOST_OF_ONE_CODE, listed, nearest, quoted
from webhook.model.tree import Json, Path

MOST_FAULTS = MOST_OF_ONE_CODE

INVALID = codes.INVALID_TEMPLATE
INCOMPLETE = codes.INCOMPLETE_TEMPLATE  # Something is absent that a webhook for pods could still add.
WRONG_TYPE = "WrongType"  # This is reported as INVALID. It also stops the rules that compare fields.


class Fault(NamedTuple):
    path: Path
    problem: str
    fix: str
    code: str = INVALID


Faults = tuple[Fault, ...]
Rule = Callable[[Any], Faults]
Relation = Callable[[Any], Iterable[Fault]]


def fault(problem: str, fix: str) -> Faults:
    return (Fault((), problem, fix),)


def under(path: Path, faults: Iterable[Fault]) -> Faults:
    return tuple(each._replace(path=(*path, *each.path)) for each in islice(faults, MOST_FAULTS))


def has_known_types(faults: Faults) -> bool:
    """Whether a rule that gave these faults has seen all of a value, and found no field of the wrong type."""
    return len(faults) < MOST_FAULTS and all(each.code != WRONG_TYPE for each in faults)


def fields(*required: str, relation: Relation | None = None, **rules: Rule) -> Rule:
    """A map whose named fields follow these rules. Other fields can hold anything.

    `relation` compares the fields with each other. It can rely on the types of the fields that have a rule.
    """

    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return _wrong_type(value, "a map")
        faults: Faults = ()
        for key, item in value.items():
            if key in rules and item is not None and (inner := rules[key](item)):
                faults += under((key,), inner)
        for key in required:
            if not (item := value.get(key)) and item in (None, "", []):
                faults += (Fault((key,), f"{key} is required.", "Set it."),)
        return _related(value, faults, relation) if relation else faults

    return check


def list_of(rule: Rule, *, unique: str = "") -> Rule:
    """A list whose items follow a rule. `unique` names a text field in which no two items may be equal."""

    def repeats(items: list[Json]) -> Iterator[Fault]:
        seen = set()
        for index, item in enumerate(items):
            if (value := item.get(unique)) and value in seen:
                yield Fault((index, unique), f"{quoted(value)} is used twice.", "Change or remove one of them.")
            seen.add(value)

    def check(value: Any) -> Faults:
        if type(value) is not list:
            return _wrong_type(value, "a list")
        faults: Faults = ()
        for index, item in enumerate(value):
            if inner := rule(item):
                faults += under((index,), inner)
                if len(faults) >= MOST_FAULTS:
                    break
        return _related(value, faults, repeats) if unique and len(value) > 1 else faults

    return check


def map_of(keys: Rule, values: Rule) -> Rule:
    def check(value: Any) -> Faults:
        if type(value) is not dict:
            return _wrong_type(value, "a map")
        faults: Faults = ()
        for key, item in value.items():
            if inner := keys(key) or values(item):
                faults += under((key,), inner)
                if len(faults) >= MOST_FAULTS:
                    break
        return faults

    return check


def _related(value: Any, faults: Faults, relation: Relation) -> Faults:
    if faults and not has_known_types(faults):
        return faults
    for each in relation(value):
        faults += (each,)
        if len(faults) >= MOST_FAULTS:
            break
    return faults


def text(value: Any) -> Faults:
    return () if type(value) is str or value is None else _wrong_type(value, "text")


def flag(value: Any) -> Faults:
    return () if type(value) is bool else _wrong_type(value, "true or false")


def text_that(is_valid: Callable[[str], object], problem: str, fix: str) -> Rule:
    """Text that passes a test. `problem` continues a sentence that starts with the text."""

    def check(value: Any) -> Faults:
        if type(value) is not str:
            return text(value)
        return () if not value or is_valid(value) else fault(f"{quoted(value)} {problem}.", fix)

    return check


def one_of(*choices: str) -> Rule:
    return text_that(frozenset(choices).__contains__, "is not a supported value", f"Use {listed(choices)}.")


def number(least: int, most: int | None = None, fix: str = "") -> Rule:
    fix = fix or (f"Use {least} or more." if most is None else f"Use a number from {least} to {most}.")

    def check(value: Any) -> Faults:
        # kubectl sends 8.0 as 8.
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            return _wrong_type(value, "a whole number")
        if value < least or (most is not None and value > most):
            return fault(f"{value} is out of range.", fix)
        return ()

    return check


def exactly_one(value: Json, choices: Collection[str]) -> Faults:
    """For a map that is a union. One with a field that we do not know may be using a choice that is newer than us."""
    given = [key for key in value if key in choices and value[key] is not None]
    if len(given) > 1:
        return fault(f"{listed(given, 'and')} cannot be set together.", "Keep one of them.")
    if not given and all(key in choices for key in value):
        return fault("this is empty.", f"Set {listed(choices)}.")
    return ()


def correction(name: str, names: Collection[str], otherwise: str) -> str:
    """The fix for a reference to a name that is not declared."""
    match = nearest(name, names)
    return f"Did you mean {quoted(match)}?" if match else otherwise


def _wrong_type(value: Any, expected: str) -> Faults:
    actual = {dict: "a map", list: "a list", type(None): "empty"}.get(type(value))
    fix = f"Write it as {expected}."
    if not actual and type(value) is str:
        actual = quoted(value)
    elif not actual and expected == "text":
        fix = "Put it in quotes."
    return (Fault((), f"must be {expected}, but is {actual or str(value).lower()[:64]}.", fix, WRONG_TYPE),)
