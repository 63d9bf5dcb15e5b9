"""Writes findings as a SARIF 2.1.0 log, which code scanning services and editors can show."""

import os
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from webhook import __version__
from webhook.model.finding import printable
from webhook.model.tree import Json
from webhook.offline.documents import STDIN, Unreadable
from webhook.offline.origins import Place, Repository, repository_path
from webhook.offline.report import Report
from webhook.offline.unrendered import Unrendered

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_log(reports: Iterable[Report], unchecked: Iterable[Unreadable]) -> Json:
    results = list(_results(reports, unchecked))
    rules = [{"id": code} for code in sorted({result["ruleId"] for result in results})]
    driver = {"name": "gangkeeper", "version": __version__, "rules": rules}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}


def _results(reports: Iterable[Report], unchecked: Iterable[Unreadable]) -> Iterator[Json]:
    for failure in unchecked:
        rule = "UnrenderedInput" if isinstance(failure, Unrendered) else "UnreadableInput"
        yield _result(rule, "error", Place(failure.file, failure.line), failure.cause)
    repository = Repository()
    for report in reports:
        for level, line, finding in report.findings():
            yield _result(finding.code, level, repository.locate(report.manifest, line), f"{report.title}: {finding}")


def _result(rule: str, level: str, place: Place, message: str) -> Json:
    location = {"artifactLocation": {"uri": _uri(place.file)}, "region": {"startLine": place.line or 1}}
    return {
        "ruleId": rule,
        "level": level,
        "message": {"text": _literal(printable(message))},
        "locations": [{"physicalLocation": location}],
    }


def _uri(file: str) -> str:
    if file == STDIN:
        return "stdin"
    path = repository_path(file)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))


def _literal(text: str) -> str:
    """In a SARIF message, `{0}` is a placeholder and `[text](target)` is a link. A manifest's text must be neither."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")
