"""The `group-min-member` annotation, which says how many of a Job's pods are enough to start."""

from webhook.model import codes, keys
from webhook.model.finding import Finding, counted, error, quoted
from webhook.model.tree import Json, Path, annotations_of, field_name

_MOST = 2**31 - 1


def min_member(holder: Json, at: Path, most: int | None, origin: str = "") -> tuple[int | None, list[Finding]]:
    """Return the annotation's value if it is from 1 to `most`, or else a finding that says what is wrong with it."""
    text = annotations_of(holder).get(keys.MIN_MEMBER)
    if text is None:
        return None, []
    value = int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else 0
    if 1 <= value <= (most or _MOST):
        return value, []
    bounds = f"from 1 to {most}, as it runs {counted(most, 'pod')} at once" if most else "of 1 or more"
    where = origin + field_name((*at, "metadata", "annotations", keys.MIN_MEMBER))
    problem = f"{quoted(text)} is not valid."
    return None, [error(codes.INVALID_MIN_MEMBER, where, problem, f"Use a whole number {bounds}.")]
