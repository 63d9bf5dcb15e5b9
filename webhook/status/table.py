"""Reports for a person to read, laid out as kubectl would: one line for each row, so that grep works."""

from collections.abc import Iterator, Sequence

from webhook.model.finding import printable
from webhook.status.report import Report
from webhook.status.workload_tree import WORDS


def overview(reports: Sequence[Report], *, with_namespace: bool) -> Iterator[str]:
    rows = [("NAMESPACE", "WORKLOAD", "QUEUE", "PODS", "STATE", "WHY")]
    for each in reports:
        pods = "-" if each.state == "Finished" else f"{_count(each.scheduled)}/{each.wanted}"
        reason = each.reason.message if each.reason else ""
        rows.append((each.namespace, f"{WORDS[each.kind]}/{each.name}", each.queue or "-", pods, each.state, reason))
    yield from _aligned([row if with_namespace else row[1:] for row in rows])


def details(report: Report) -> Iterator[str]:
    if report.gangs and report.state != "Finished":
        yield ""
        gangs = [(each.name, str(each.min_member), _count(each.scheduled)) for each in report.gangs]
        yield from _aligned([("GANG", "MINIMUM", "SCHEDULED"), *gangs])
    if report.cause and report.reason:
        yield ""
        yield from _aligned([("Cause:", report.cause), ("Fix:", report.reason.fix)])


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _count(pods: int | None) -> str:
    return "?" if pods is None else str(pods)
