"""What a check has to say, and the pieces that messages are made of."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from heapq import nlargest
from itertools import islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webhook.model.kinds import Ref

Severity = Literal["error", "warning"]

MOST_OF_ONE_CODE = 20
MOST_OF_ONE_CHECK = 1000  # A check is stopped here, because writing a finding costs far more than passing a field.

_LONGEST_VALUE = 256
_NAMES_LISTED = 8
# These three bound the search for a misspelt name, whose cost is otherwise cubic in the names' length.
_NAMES_SEARCHED = 1000
_NAMES_COMPARED = 4
_CHARACTERS_COMPARED = 64


class LazyFix:
    """A fix that is costly to work out. That is done only when its text is needed, so never if it is left out."""

    def __init__(self, compute: Callable[[], str]) -> None:
        self._compute = compute

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return self._compute()


class Suggestion(LazyFix):
    """The fix for a name that is not one of `names`: the nearest name if it may be a typo, or else a list."""

    def __init__(self, name: str, names: Iterable[str], *, guess: bool = True) -> None:
        self._name, self._names, self._guess = name, names, guess

    @cached_property
    def _text(self) -> str:
        names = sorted(self._names)
        if match := nearest(self._name, names):
            if self._guess:
                return f"Did you mean {quoted(match)}?"
            names.sort(key=lambda other: other != match)  # A long list is cut short, so the nearest name goes first.
        return f"Use {listed(names)}." if names else "Ask your platform team which to use."


class Finding(Struct, frozen=True):
    severity: Severity
    code: str
    field: str
    problem: str
    advice: str | LazyFix = ""
    based_on: tuple[Ref, ...] = ()  # The webhook reads these objects again before it believes the finding.

    @property
    def fix(self) -> str:
        return str(self.advice)

    @property
    def message(self) -> str:
        return f"{self.problem} {self.advice}" if self.advice else self.problem

    def __str__(self) -> str:
        return printable(f"{self.field}: {self.message}" if self.field else self.message)


class Invalid(Exception):
    """The object is too malformed or too large to be checked any further."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("; ".join(map(str, self.findings)))


def error(code: str, field: str, problem: str, fix: str | LazyFix = "", *based_on: Ref) -> Finding:
    return Finding("error", code, field, problem, fix, based_on)


def warning(code: str, field: str, problem: str, fix: str | LazyFix = "", *based_on: Ref) -> Finding:
    return Finding("warning", code, field, problem, fix, based_on)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def limit_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Drop repeats, keep the first findings of each code, and add one that says how many were left out."""
    findings = list(findings)
    distinct = {(finding.code, finding.field, finding.problem): finding for finding in findings}
    if not distinct:
        return ()
    kept: list[Finding] = []
    counts: Counter[tuple[Severity, str]] = Counter()
    for finding in distinct.values():
        counts[finding.severity, finding.code] += 1
        if counts[finding.severity, finding.code] <= MOST_OF_ONE_CODE:
            kept.append(replace(finding, advice=finding.fix))
    for (severity, code), count in counts.items():
        if count > MOST_OF_ONE_CODE:
            problem = f"{counted(count - MOST_OF_ONE_CODE, 'more finding')} of this kind had to be left out."
            problem = f"at least {problem}" if len(findings) >= MOST_OF_ONE_CHECK else problem
            kept.append(Finding(severity, code, "", problem, "Fix the others to see the rest."))
    return tuple(kept)


def printable(text: str) -> str:
    """Escape whatever is not safe on one line of a terminal or in an HTTP header."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quoted(value: object) -> str:
    text = str(value)
    return f'"{printable(text[:_LONGEST_VALUE])}{"..." if len(text) > _LONGEST_VALUE else ""}"'


def listed(names: Iterable[str], conjunction: str = "or") -> str:
    """Write names as `"a", "b" or "c"`. A long list is cut short."""
    names = list(names)
    words = [quoted(name) for name in names[:_NAMES_LISTED]]
    if len(names) > _NAMES_LISTED:
        words.append(f"{len(names) - _NAMES_LISTED} more")
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the name that `name` is most likely a typo for. The search takes a bounded time."""
    from difflib import get_close_matches  # Only findings need it, and `check` must start fast.

    name = name[:_CHARACTERS_COMPARED].lower()
    by_start = {name[:_CHARACTERS_COMPARED].lower(): name for name in islice(names, _NAMES_SEARCHED)}
    pairs = {name[index : index + 2] for index in range(0, len(name), 1 + len(name) // 16)}

    def likeness(other: str) -> tuple[int, int, str]:
        return sum(map(other.__contains__, pairs)), -abs(len(other) - len(name)), other

    matches = get_close_matches(name, nlargest(_NAMES_COMPARED, by_start, key=likeness), 1, cutoff)
    return by_start[matches[0]] if matches else None


def new_errors(findings: Iterable[Finding], check_earlier: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Return the errors that an owner, or an earlier version, does not have too. That is checked only if needed."""
    if not (errors := [finding for finding in findings if finding.severity == "error"]):
        return []
    known = {(finding.code, finding.problem) for finding in check_earlier()}
    return [finding for finding in errors if (finding.code, finding.problem) not in known]
