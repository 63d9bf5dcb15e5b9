"""The label that says how long a gang may stay broken before it is requeued."""

from collections.abc import Iterator, Mapping

from webhook.model import codes, keys
from webhook.model.duration import NEVER, advise_duration, parse_duration
from webhook.model.finding import Finding, error, quoted


def check_recovery_timeout(labels: Mapping[str, str], field: str) -> Iterator[Finding]:
    text = labels.get(keys.RECOVERY_TIMEOUT)
    if text is not None and text.lower() != NEVER and not parse_duration(text):
        problem = f"{quoted(text)} is neither a duration nor {quoted(NEVER)}."
        yield error(codes.INVALID_LABEL, field, problem, advise_duration(text))
