"""The pieces of validation rules that only Kubernetes' own rules need. The rest are in model/shape.py."""

from collections.abc import Collection
from typing import Any

from webhook.model import codes
from webhook.model.finding import listed, nearest, quoted
from webhook.model.shape import Faults, Shape, fault, text_that, wrong_number
from webhook.model.tree import Json

INCOMPLETE = codes.INCOMPLETE_TEMPLATE  # Something is absent that a webhook for pods could still add.
WORD = text_that(bool, "", "")  # Any text. In a list, Kubernetes reads a null as empty text.


def number(least: int, most: int | None = None, fix: str = "") -> Shape:
    fix = fix or (f"Use {least} or more." if most is None else f"Use a number from {least} to {most}.")

    def check(value: Any) -> Faults:
        # kubectl sends 8.0 as 8.
        if type(value) is not int and not (type(value) is float and value.is_integer()):
            return wrong_number(value, "a whole number")
        if value < least or (most is not None and value > most):
            return fault(f"{value} is out of range.", fix)
        return ()

    return Shape(check)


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
