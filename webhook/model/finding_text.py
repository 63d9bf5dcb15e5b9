"""Reads findings back from the webhook's answer. The API server passes them on only as lines of text."""

import re
from collections.abc import Iterable

from webhook.model import codes
from webhook.model.finding import Finding, Severity

_OUR_REFUSAL = re.compile(r'admission webhook "[^"]*\.gangkeeper\.io" denied the request: (.*)', re.DOTALL)
_LINE = re.compile(r"(?:(?P<field>\S+): )?(?P<message>.*) \[(?P<code>\w+)\]")
_FIRST_SENTENCE = re.compile(r'(?:"[^"]*"|[^"])*?\.(?= [A-Z])')  # A full stop in a quoted value ends nothing.
_CODES = {str(code): code for code in codes.ALL}


def parse_refusal(message: str) -> list[Finding]:
    """Return the errors in the API server's message, or none if it was not Gangkeeper that refused."""
    ours = _OUR_REFUSAL.search(message)
    return parse_findings("error", ours[1].split("\n")) if ours else []


def parse_findings(severity: Severity, lines: Iterable[str]) -> list[Finding]:
    """Leave out the lines of anyone else. Whatever follows the first sentence of a message is its fix."""
    findings = []
    for line in lines:
        if (match := _LINE.fullmatch(line.strip())) and (code := _CODES.get(match["code"])):
            message = match["message"]
            problem = first[0] if (first := _FIRST_SENTENCE.match(message)) else message
            findings.append(Finding(severity, code, match["field"] or "", problem, message[len(problem) + 1 :]))
    return findings
