"""Writes findings as GitHub Actions workflow commands, which GitHub shows beside the lines of a pull request."""

from collections.abc import Iterable, Iterator

from webhook.model.finding import printable
from webhook.offline.documents import STDIN, Unreadable
from webhook.offline.report import Report, repository_path

# `printable` has already replaced line breaks, which would let a manifest's text start a command of its own.
_IN_MESSAGES = str.maketrans({"%": "%25"})
_IN_PROPERTIES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(reports: Iterable[Report]) -> Iterator[str]:
    for report in reports:
        for level, line, finding in report.findings():
            yield _command(level, report.manifest.file, line, f"{finding.code} in {report.title}", str(finding))


def annotation_of(unreadable: Unreadable) -> str:
    return _command("error", unreadable.file, unreadable.line, "Unreadable input", unreadable.cause)


def _command(level: str, file: str, line: int | None, title: str, message: str) -> str:
    place = {} if file == STDIN else {"file": repository_path(file).as_posix(), "line": line}
    properties = ",".join(
        f"{name}={printable(str(value)).translate(_IN_PROPERTIES)}"
        for name, value in (place | {"title": title}).items()
        if value
    )
    return f"::{level} {properties}::{printable(message).translate(_IN_MESSAGES)}\n"
