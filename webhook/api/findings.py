"""Gives the errors and warnings of a submission as data, so that a program need not read them out of a message."""

from webhook.api.answer import Answer
from webhook.model.finding import Finding, error, warning
from webhook.model.finding_text import parse_findings, parse_refusal
from webhook.model.tree import Json, dig


def add_findings(answer: Answer) -> Answer:
    """A failure stays a `Status`. Another party's warning has no code."""
    findings = [parse_findings("warning", [text]) or [warning("", "", text)] for text in answer.warnings]
    warnings = [_as_json(finding) for (finding,) in findings]
    if not answer.failed:
        return Answer(answer.code, {"object": answer.body, "warnings": warnings}, answer.headers)
    errors = [_as_json(finding) for finding in _find_errors(answer)]
    return Answer(answer.code, answer.body | {"errors": errors, "warnings": warnings}, answer.headers)


def _find_errors(answer: Answer) -> list[Finding]:
    """A refusal by anyone else has Kubernetes' own reason as its code, such as FieldValueRequired or AlreadyExists."""
    message = str(answer.body.get("message", ""))
    causes = [
        error(cause.get("reason") or answer.reason, cause.get("field") or "", cause.get("message") or message)
        for cause in dig(answer.body, "details", "causes") or ()
    ]
    return parse_refusal(message) or causes or [error(answer.reason, "", message)]


def _as_json(finding: Finding) -> Json:
    return {"code": str(finding.code), "field": finding.field, "message": finding.message, "fix": finding.fix}
