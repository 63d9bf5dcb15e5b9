"""Durations as people write them in labels, such as `90m` or `1d12h`. They are counted in whole seconds."""

import re

from webhook.model.finding import quoted

NEVER = "never"
LONGEST = 2**31 - 1  # Neither Kueue's label nor a Pod's deadline can hold more.

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,10})([dhms])")
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,4}}")


def parse_duration(text: str | None) -> int | None:
    """Return None if the text is not a duration above zero."""
    if not text or not _DURATION.fullmatch(text := text.lower()):
        return None
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    return seconds if 0 < seconds <= LONGEST else None


def render_duration(seconds: int) -> str:
    text = ""
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def advise_duration(text: str) -> str:
    """Return the fix for a text that is not a duration."""
    if text.isdecimal() and parse_duration(f"{text}m"):
        return f"Add a unit, as in {quoted(f'{text}m')} for minutes. The units are d, h, m and s."
    return 'Write whole numbers with the units d, h, m and s, such as "90m" or "1d12h". It must be above zero.'
