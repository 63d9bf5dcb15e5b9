"""The annotation that hides warnings by their codes. It never hides an error, whatever the mode makes of that."""

from collections.abc import Iterable, Iterator, Mapping

from webhook.model import codes, keys
from webhook.model.finding import MOST_OF_ONE_CODE, Finding, nearest, quoted, warning
from webhook.model.tree import Json, dig

_CODES = {code.lower(): code for code in codes.ALL}


def read_ignored_codes(text: object) -> frozenset[str]:
    return frozenset(_CODES.get(name.lower(), name) for name in _split(text))


def drop_ignored(findings: Iterable[Finding], obj: Json, namespaces: frozenset[str]) -> list[Finding]:
    """Drop the warnings that the object lists, and those that its namespace does."""
    ignored = namespaces | read_ignored_codes(dig(obj, "metadata", "annotations", keys.IGNORE_WARNINGS))
    return [finding for finding in findings if finding.severity == "error" or finding.code not in ignored]


def check_ignored_codes(annotations: Mapping[str, str], field: str) -> Iterator[Finding]:
    for name in _split(annotations.get(keys.IGNORE_WARNINGS))[:MOST_OF_ONE_CODE]:
        if not (code := _CODES.get(name.lower())):
            match = nearest(name, _CODES.values())
            fix = f"Did you mean {quoted(match)}?" if match else "Use the code in brackets at the end of the warning."
            yield warning(codes.UNKNOWN_KEY, field, f"{quoted(name)} is not the code of a warning.", fix)
        elif not code.may_warn:
            yield warning(codes.UNKNOWN_KEY, field, f"{code} is an error, which cannot be hidden.", "Remove it.")


def _split(text: object) -> list[str]:
    return text.replace(",", " ").split() if type(text) is str else []
