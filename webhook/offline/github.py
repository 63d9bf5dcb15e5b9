"""Writes findings as GitHub Actions workflow commands, which GitHub shows beside the lines of a pull request."""

from collections.abc import Iterable, Iterator

from webhook.model.finding import printable
from webhook.offline.documents import STDIN, Unreadable
from webhook.offline.origins import Place, Repository, repository_path
from webhook.offline.report import Report
from webhook.offline.unrendered import Unrendered

# `printable` has already replaced line breaks, which would let a manifest's text start a command of its own.
_IN_MESSAGES = str.maketrans({"%": "%25"})
_IN_PROPERTIES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(reports: Iterable[Report], unchecked: Iterable[Unreadable]) -> Iterator[str]:
    for failure in unchecked:
        title = "Unrendered input" if isinstance(failure, Unrendered) else "Unreadable input"
        yield _command("error", Place(failure.file, failure.line), title, failure.cause)
    repository = Repository()
    for report in reports:
        for level, line, finding in report.findings():
            place = repository.locate(report.manifest, line)
            yield _command(level, place, f"{finding.code} in {report.title}", str(finding))


def _command(level: str, place: Place, title: str, message: str) -> str:
    where = {} if place.file == STDIN else {"file": repository_path(place.file).as_posix(), "line": place.line}
    properties = ",".join(
        f"{name}={printable(str(value)).translate(_IN_PROPERTIES)}"
        for name, value in (where | {"title": title}).items()
        if value
    )
    return f"::{level} {properties}::{printable(message).translate(_IN_MESSAGES)}\n"
