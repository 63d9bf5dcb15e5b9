"""The fixes for values of the wrong type. Each recognises the usual slips, and returns "" for any other value."""

import re
from typing import Any

_VARIABLE = re.compile(r"\$\{?[A-Za-z_]")
_WHOLE_NUMBER = re.compile(r"\s*-?[0-9]{1,9}\s*")
_AMOUNT = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]{1,9})?)\s*([A-Za-z]{1,8})\s*")
_BYTES = re.compile(r"([kmgtp])(?:i?b?)", re.IGNORECASE)
_COUNTED = frozenset({"cpu", "cpus", "vcpu", "vcpus", "core", "cores", "gpu", "gpus", "b", "bytes"})
_LONGEST = 256


def fix_placeholder(value: str) -> str:
    if "{{" in (start := value[:_LONGEST]):
        return "This is a template that was not filled in. Render the file first, for example with helm template."
    if _VARIABLE.search(start):
        return "Kubernetes does not fill in variables here. Write the value, or pass the file through envsubst first."
    return ""


def fix_text(value: Any) -> str:
    if type(value) is dict:
        return 'Put it in quotes. Without them, YAML reads text that has ": " or starts with "{" as a map.'
    return "Give one value, and not a list." if type(value) is list else ""


def fix_flag(value: Any) -> str:
    is_quoted = type(value) is str and value.lower() in ("true", "false")
    return f"Write {value.lower()} without quotes." if is_quoted else ""


def fix_number(value: Any) -> str:
    if type(value) is str and _WHOLE_NUMBER.fullmatch(value):
        return f"Write {int(value)} without quotes."
    if type(value) is int:
        return f"Use at most {2**31 - 1}." if value > 0 else "Use a number that is nearer to 0."
    return "Write a whole number with no quotes and no unit, such as 4."


def fix_list(value: Any) -> str:
    return 'Start each item with "- ", or put the items in square brackets.' if value is not None else ""


def fix_quantity(value: Any) -> str:
    if type(value) is str and (match := _AMOUNT.fullmatch(value)):
        amount, unit = match.groups()
        if unit == "m" or unit.lower() in _COUNTED:
            return f"Write {amount}{'m' * (unit == 'm')}."
        if prefix := _BYTES.fullmatch(unit):
            return f"Write {amount}{prefix[1].upper()}i."
    return "Write a number, followed by Mi, Gi or Ti if it counts bytes."
