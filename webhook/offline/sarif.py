"""Writes findings as a SARIF 2.1.0 log, which code scanning services and editors can show."""

from collections.abc import Iterable
from urllib.parse import quote

from webhook import __version__
from webhook.model.finding import printable
from webhook.model.tree import Json
from webhook.offline.documents import STDIN
from webhook.offline.report import Located, Report, repository_path

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_log(reports: Iterable[Report]) -> Json:
    results = [_result(report, located) for report in reports for located in report.findings()]
    rules = [{"id": code} for code in sorted({result["ruleId"] for result in results})]
    driver = {"name": "gangkeeper", "version": __version__, "rules": rules}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}


def _result(report: Report, located: Located) -> Json:
    place = {"artifactLocation": {"uri": _uri(report.manifest.file)}, "region": {"startLine": located.line}}
    return {
        "ruleId": located.finding.code,
        "level": located.level,
        "message": {"text": _literal(f"{printable(report.title)}: {located.finding}")},
        "locations": [{"physicalLocation": place}],
    }


def _uri(file: str) -> str:
    if file == STDIN:
        return "stdin"
    path = repository_path(file)
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


def _literal(text: str) -> str:
    """In a SARIF message, `{0}` is a placeholder and `[text](target)` is a link. A manifest's text must be neither."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")
