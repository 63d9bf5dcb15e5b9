"""What a check has to say, and the pieces that messages are made of."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from webhook.model.kinds import Ref

_LONGEST_VALUE = 256
_NAMES_LISTED = 8


class Finding(Struct, frozen=True):
    severity: Literal["error", "warning"]
    code: str  # Stable: see docs/checks.md.
    field: str
    message: str
    based_on: tuple[Ref, ...] = ()  # Objects to read afresh before believing this.

    def __str__(self) -> str:
        return printable(f"{self.field}: {self.message}" if self.field else self.message)


def error(code: str, field: str, message: str, *based_on: Ref) -> Finding:
    return Finding("error", code, field, message, based_on)


def warning(code: str, field: str, message: str) -> Finding:
    return Finding("warning", code, field, message)


class Invalid(Exception):
    """An object that is too malformed to check any further."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("; ".join(map(str, self.findings)))


def printable(text: str) -> str:
    """Text that is safe on one line of a terminal or an HTTP header."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quoted(value: object) -> str:
    text = str(value)
    return f'"{printable(text[:_LONGEST_VALUE])}{"..." if len(text) > _LONGEST_VALUE else ""}"'


def listed(names: Iterable[str], conjunction: str = "or") -> str:
    """`"a", "b" or "c"`, cut short if there are many."""
    names = list(names)
    words = [quoted(name) for name in names[:_NAMES_LISTED]]
    if len(names) > _NAMES_LISTED:
        words.append(f"{len(names) - _NAMES_LISTED} more")
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # Only refusals need it, and `check` must start fast.

    return next(iter(get_close_matches(name[:_LONGEST_VALUE].lower(), sorted(names), 1, cutoff)), None)


def suggestion(name: str, names: Iterable[str], *, guess: bool = True) -> str:
    """The fix for a name that is not one of `names`: the nearest if it may be a typo, or else a list."""
    names = sorted(names)
    if match := nearest(name, names):
        if guess:
            return f"Did you mean {quoted(match)}?"
        names.sort(key=lambda each: each != match)  # A long list is cut short.
    return f"Use {listed(names)}." if names else "Ask your platform team which to use."
