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


def patched(operations: list[Json], warnings: Sequence[Finding] = ()) -> Json:
    response: Json = {"allowed": True}
    if operations:
        response |= {"patchType": "JSONPatch", "patch": b64encode(orjson.dumps(operations)).decode()}
    return response | {"warnings": _fitted(warnings)} if warnings else response


def verdict(decision: Decision) -> Json:
    errors = decision.errors
    response: Json = {"allowed": not errors}
    if errors:  # With a 422 and causes, kubectl would hide the message.
        response["status"] = {"code": 403, "reason": "Forbidden", "message": _refusal(errors)}
    if warnings := _fitted(decision.warnings):
        response["warnings"] = warnings
    if decision.findings:
        found = [{"code": each.code, "severity": each.severity, "field": each.field} for each in decision.findings]
        response["auditAnnotations"] = {"mode": decision.mode, "findings": orjson.dumps(found[:_MOST_ERRORS]).decode()}
    return response


def _refusal(errors: list[Finding]) -> str:
    lines = [f"{each} [{each.code}]" for each in errors[:_MOST_ERRORS]]
    if len(errors) > _MOST_ERRORS:
        lines.append(f"and {len(errors) - _MOST_ERRORS} more")
    return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(errors)} problems:", *lines])


def _fitted(warnings: Sequence[Finding]) -> list[str]:
    lines: list[str] = []
    room = _WARNING_CHARACTERS
    for index, each in enumerate(warnings):
        line = f"{str(each)[:_LONGEST_WARNING]} [{each.code}]"
        if (room := room - len(line)) < 0:
            return [*lines, f"and {counted(len(warnings) - index, 'more warning')}: `gangkeeper check` shows all."]
        lines.append(line)
    return lines
