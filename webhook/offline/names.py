"""Refuses an invalid object name. In a cluster the API server does this, so only `check` needs to."""

import re
from collections.abc import Iterator

from webhook.model import kinds
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_LONGEST_LABEL = 63
_LONGEST_SUBDOMAIN = 253
_LONGEST_CRON_JOB = 52  # Its Jobs' names add 11 characters.
_PLACEHOLDER = re.compile(r"\$[{(\w]|{{")


def check_names(obj: Json, kind: Kind) -> Iterator[Finding]:
    yield from _check(obj, "name", *_rule_for(obj, kind))
    yield from _check(obj, "generateName", _LONGEST_SUBDOMAIN, dots=True)
    yield from _check(obj, "namespace", _LONGEST_LABEL, dots=False)


def _rule_for(obj: Json, kind: Kind) -> tuple[int, bool]:
    """Returns how long the object's name may be, and whether it may have dots."""
    if kind is kinds.JOB:
        completions = dig(obj, "spec", "completions")
        if dig(obj, "spec", "completionMode") == "Indexed" and type(completions) is int and completions > 0:
            return _LONGEST_LABEL - len(f"-{completions - 1}"), False  # With an index, it is each pod's host name.
        if not dig(obj, "spec", "manualSelector"):
            return _LONGEST_LABEL, True  # It is the value of a label on each pod.
    return _LONGEST_CRON_JOB if (kind.group, kind.name) == ("batch", "CronJob") else _LONGEST_SUBDOMAIN, True


def _check(obj: Json, key: str, longest: int, dots: bool) -> Iterator[Finding]:
    name, field = dig(obj, "metadata", key), f"metadata.{key}"
    if not name or type(name) is not str:
        return
    # The API server adds letters to a generateName, so that may end with a dash.
    whole = f"{name[:-1]}a" if key == "generateName" and name.endswith("-") else name
    if _PLACEHOLDER.search(name):
        problem = f"{quoted(name)} has a placeholder, so it was not checked."
        yield warning("PlaceholderName", field, problem, "Fill it in before you apply this file.")
    elif len(name) > longest:
        yield error("InvalidName", field, f"the name has {len(name)} characters.", f"Use at most {longest}.")
    elif not re.fullmatch(_SUBDOMAIN if dots else _LABEL, whole):
        allowed = 'lower-case letters, digits, "-" and "."' if dots else 'lower-case letters, digits and "-"'
        fix = f"Use only {allowed}, with a letter or a digit at each end."
        if valid := re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-"):
            fix = f"{fix[:-1]}, as in {quoted(valid)}."
        yield error("InvalidName", field, f"{quoted(name)} is not a valid name.", fix)
