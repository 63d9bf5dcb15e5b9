"""The `response` of an AdmissionReview, in a form that reaches the user whole."""

from base64 import b64encode
from collections.abc import Sequence

import orjson

from webhook.admission.decision import Decision
from webhook.model.finding import Finding, counted
from webhook.model.tree import Json

_WARNING_CHARACTERS = 4096 - 256  # Past 4096 in all, the API server cuts every warning short.
_LONGEST_WARNING = 1024
_MOST_ERRORS = 50


def answer_with_patch(operations: list[Json], warnings: Sequence[Finding] = ()) -> Json:
    response: Json = {"allowed": True}
    if operations:
        response |= {"patchType": "JSONPatch", "patch": b64encode(orjson.dumps(operations)).decode()}
    return response | {"warnings": _fit_warnings(warnings)} if warnings else response


def verdict(decision: Decision) -> Json:
    errors = decision.errors
    response: Json = {"allowed": not errors}
    if errors:  # With a 422 and causes, kubectl would hide the message.
        response["status"] = {"code": 403, "reason": "Forbidden", "message": _refusal(errors)}
    if warnings := _fit_warnings(decision.warnings):
        response["warnings"] = warnings
    if decision.findings:
        summaries = [
            {"code": finding.code, "severity": finding.severity, "field": finding.field}
            for finding in decision.findings
        ]
        response["auditAnnotations"] = {
            "mode": decision.mode,
            "findings": orjson.dumps(summaries[:_MOST_ERRORS]).decode(),
        }
    return response


def _refusal(errors: list[Finding]) -> str:
    lines = [f"{finding} [{finding.code}]" for finding in errors[:_MOST_ERRORS]]
    if len(errors) > _MOST_ERRORS:
        lines.append(f"and {len(errors) - _MOST_ERRORS} more")
    return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(errors)} problems:", *lines])


def _fit_warnings(warnings: Sequence[Finding]) -> list[str]:
    lines: list[str] = []
    room = _WARNING_CHARACTERS
    for index, finding in enumerate(warnings):
        line = f"{str(finding)[:_LONGEST_WARNING]} [{finding.code}]"
        if (room := room - len(line)) < 0:
            return [*lines, f"and {counted(len(warnings) - index, 'more warning')}: `gangkeeper check` shows all."]
        lines.append(line)
    return lines
