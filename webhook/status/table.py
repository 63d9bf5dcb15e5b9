"""Prints reports as kubectl prints its tables. Each row stays on one line, so that grep works."""

from collections.abc import Iterator, Sequence

from webhook.model.finding import printable
from webhook.model.quantity import Resources, render_all
from webhook.status.queues import QueueSummary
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


def queues(summaries: Sequence[QueueSummary]) -> Iterator[str]:
    rows = [("QUEUE", "CAPACITY", "IN USE", "RUNNING", "WAITING")]
    for name, capacity, in_use, running, waiting in summaries:
        if capacity and in_use is not None:  # Only the resources that have a limit are worth a column's width.
            in_use = {resource: in_use.get(resource, 0) for resource in capacity}
        rows.append((name, _amounts(capacity, "no limit"), _amounts(in_use, "-"), str(running), str(waiting)))
    if summaries:
        yield ""
        yield from _aligned(rows)


def _amounts(resources: Resources | None, if_empty: str) -> str:
    if resources is None:
        return "?"
    return ", ".join(f"{amount} {name}" for name, amount in render_all(resources).items()) or if_empty


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _count(pods: int | None) -> str:
    return "?" if pods is None else str(pods)
