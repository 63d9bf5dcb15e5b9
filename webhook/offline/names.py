"""Refuses an invalid object name. In a cluster the API server does this, so only `check` needs to."""

import re
import unicodedata
from collections.abc import Iterator

from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import NameRule

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_NAMESPACE = NameRule(63, dots=False)
_PLACEHOLDER = re.compile(r"\$[{(\w]|{{")


def check_names(obj: Json, kind: Kind) -> Iterator[Finding]:
    yield from _check(obj, "name", *INTEGRATIONS[kind].name_rule(obj))
    yield from _check(obj, "generateName", *NameRule())
    yield from _check(obj, "namespace", *_NAMESPACE)


def _check(obj: Json, key: str, longest: int, dots: bool) -> Iterator[Finding]:
    name, field = dig(obj, "metadata", key), f"metadata.{key}"
    if not name or type(name) is not str:
        return
    # The API server adds letters to a generateName, so that may end with a dash.
    whole = f"{name[:-1]}a" if key == "generateName" and name.endswith("-") else name
    if _PLACEHOLDER.search(name):
        problem = f"{quoted(name)} has a placeholder, so it was not checked."
        yield warning(codes.PLACEHOLDER_NAME, field, problem, "Fill it in before you apply this file.")
    elif len(name) > longest:
        yield error(codes.INVALID_NAME, field, f"the name has {len(name)} characters.", f"Use at most {longest}.")
    elif not re.fullmatch(_SUBDOMAIN if dots else _LABEL, whole):
        allowed = 'lower-case letters, digits, "-" and "."' if dots else 'lower-case letters, digits and "-"'
        fix = f"Use only {allowed}, with a letter or a digit at each end."
        unaccented = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
        if valid := re.sub(r"[^a-z0-9]+", "-", unaccented.lower()).strip("-"):
            fix = f"{fix[:-1]}, as in {quoted(valid)}."
        yield error(codes.INVALID_NAME, field, f"{quoted(name)} is not a valid name.", fix)
