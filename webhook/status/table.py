"""Prints reports as kubectl prints its tables. Each row stays on one line, so that grep works."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from webhook.model.duration import render_duration
from webhook.model.finding import counted, printable, quoted
from webhook.model.quantity import Resources, render
from webhook.model.settings import Settings
from webhook.policy.accelerators import is_accelerator
from webhook.status.report import Report
from webhook.status.room import NodeType
from webhook.status.shares import QueueSummary

WIDTH = 120

_GAP = "  "
_NARROWEST = 7
_BAR = 20
_MOST_EXPLAINED = 10
_SERVICE_ACCOUNT = "system:serviceaccount:"

Row = Sequence[str]


class Tables:
    def __init__(self, settings: Settings, *, wide: bool) -> None:
        """A wide table cuts and wraps nothing."""
        self._settings, self._wide = settings, wide

    def list_workloads(self, reports: Sequence[Report], *, with_namespace: bool) -> Iterator[str]:
        rows = [("NAMESPACE", "WORKLOAD", "USER", "QUEUE", "PODS", "HOLDS", "TIME", "LIMIT", "STATE", "WHY")]
        for report in reports:
            is_over = report.state == "Finished" and not report.scheduled
            user = report.user if self._wide else report.user.removeprefix(_SERVICE_ACCOUNT)
            message = f": {report.reason.message}" if self._wide and report.reason else ""
            rows.append(
                (
                    *(report.namespace, report.title, user or "-", report.queue or "-"),
                    "-" if is_over else f"{_count(report.scheduled)}/{report.wanted}",
                    "-" if is_over else self._describe_holds(report),
                    *(_render_run_time(report), _render_time(report.time_limit), report.state),
                    (report.cause or "") + message,
                )
            )
        # A workload's name is what the next command needs, so it is cut last.
        weights = {"NAMESPACE": 2, "WORKLOAD": 1, "USER": 3, "QUEUE": 3, "HOLDS": 2}
        yield from self._align([row if with_namespace else row[1:] for row in rows], weights)

    def explain(self, reports: Sequence[Report]) -> Iterator[str]:
        """Give the messages, which no row has room for. If there are many, each cause of each queue gets one."""
        waiting = [] if self._wide else [report for report in reports if report.reason]
        firsts = {(report.queue, report.cause): report for report in reversed(waiting)}
        shown = waiting
        if len(waiting) > _MOST_EXPLAINED:
            shown = [report for report in waiting if firsts[report.queue, report.cause] is report][:_MOST_EXPLAINED]
        yield from [""] * bool(shown)
        has_several = len({report.namespace for report in reports}) > 1
        for report in shown:
            assert report.reason
            yield from self._wrap(f"{report.title}{f' in {report.namespace}' * has_several}: {report.reason.message}")
        if len(shown) < len(waiting):
            yield f"For the other {len(waiting) - len(shown)}, name a workload or use -o wide."

    def describe(self, report: Report) -> Iterator[str]:
        if report.gangs and report.state != "Finished":
            yield ""
            gangs = [(gang.name, str(gang.min_member), _count(gang.scheduled)) for gang in report.gangs]
            yield from self._align([("GANG", "MINIMUM", "SCHEDULED"), *gangs], {"GANG": 1})
        for role, reason in report.no_gang.items():
            yield ""
            yield from self._wrap(f"The pods of role {quoted(role)} are no gang, and start one by one: {reason}.", 0)
        if report.cause and report.reason:
            yield ""
            for label, text in zip(("Cause:", "Why:", "Fix:"), (report.cause, *report.reason), strict=True):
                yield from self._wrap(f"{label:8}{text}", 8)

    def list_queues(self, summaries: Sequence[QueueSummary], unqueued: Resources) -> Iterator[str]:
        """The LocalQueues of one ClusterQueue share its amounts, so they share its rows."""
        rows: list[Row] = [("QUEUE", "RESOURCE", "SHARE", "LIMIT", "IN USE", "BORROWED", "", "RUNNING", "WAITING")]
        alike = defaultdict[tuple[str, str], list[QueueSummary]](list)
        for summary in summaries:
            alike[(summary.cluster_queue, "") if summary.cluster_queue else ("", summary.name)].append(summary)
        for (cluster_queue, name), queues in alike.items():
            local_queues = ", ".join(dict.fromkeys(queue.name.partition("/")[2] for queue in queues))
            title = name or cluster_queue + f" ({local_queues})" * (local_queues != cluster_queue)
            counts = (str(sum(queue.running for queue in queues)), str(sum(queue.waiting for queue in queues)))
            for number, amounts in enumerate(self._describe_amounts(queues[0])):
                rows.append((title, *amounts, *(("", "") if number else counts)))
        for resource, amount in sorted(unqueued.items()):
            rows.append(("(no queue)", resource, "-", "-", render(resource, amount), "-", "", "", ""))
        if len(rows) > 1:
            yield ""
            yield from self._align(rows, {"QUEUE": 1, "RESOURCE": 1})

    def list_nodes(self, types: Sequence[NodeType]) -> Iterator[str]:
        if not types:
            return
        rows = [("NODE TYPE", "RESOURCE", "NODES", "TOTAL", "UNAVAILABLE", "FREE", "FREE AS WHOLE NODES")]
        for entry in types:
            amounts = (entry.total, entry.unavailable, entry.free, entry.free_as_whole_nodes)
            everything, away, free, whole = ("?" if n is None else render(entry.resource, n) for n in amounts)
            whole += f" ({counted(entry.empty_nodes, 'node')})" if entry.empty_nodes else ""
            rows.append((entry.type or "-", entry.resource, str(entry.nodes), everything, away, free, whole))
        yield ""
        yield from self._align(rows, {"NODE TYPE": 1, "RESOURCE": 1})
        for resource in sorted({entry.resource for entry in types}):
            offering = [entry for entry in types if entry.resource == resource]
            scattered = sum(entry.free or 0 for entry in offering)
            if scattered and not any(entry.empty_nodes for entry in offering):
                amount = render(resource, scattered)
                verb = "is" if amount == "1" else "are"
                yield from self._wrap(f"{amount} {resource} {verb} free, and no node is empty.")

    def _describe_holds(self, report: Report) -> str:
        """Write `8/32 gpu` for a workload that holds 8 of the 32 that it asks for, and `32 gpu` once it has them."""
        parts = []
        for name in self._choose_resources({**report.asks, **(report.holds or {})}):
            held, asked = (report.holds or {}).get(name, 0), report.asks.get(name, 0)
            text = "?" if report.holds is None else render(name, held)
            text += f"/{render(name, asked)}" if held < asked and report.state != "Finished" else ""
            parts.append(f"{text} {name if self._wide else name.rpartition('/')[2]}")
        return ", ".join(parts) or "-"

    def _describe_amounts(self, queue: QueueSummary) -> Iterator[Row]:
        if queue.in_use is None:
            yield "?", "?", "?", "?", "?", ""
            return
        share, limit = queue.share or {}, queue.limit or {}
        names = self._choose_resources({**share, **limit, **queue.in_use})
        # Any other resource gets a row once it is what holds the queue back.
        names += [name for name, most in limit.items() if name not in names and queue.in_use.get(name, 0) > most * 0.9]
        for name in names:
            used, borrowed = queue.in_use.get(name, 0), (queue.borrowed or {}).get(name, 0)
            amounts = (share.get(name), limit.get(name), used, borrowed if name in share else None)
            texts = ["-" if amount is None else render(name, amount) for amount in amounts]
            texts[1] = "?" if queue.limit is None else texts[1]
            yield name, *texts, _draw_bar(used, borrowed, limit.get(name) or share.get(name) or 0)
        if not names:
            yield "-", "-", "-", "-", "-", ""

    def _choose_resources(self, resources: Resources) -> list[str]:
        """Choose the accelerators, or else the CPUs. KAI's queues call every GPU just `gpu`."""
        names = sorted(name for name in resources if name == "gpu" or is_accelerator(name, self._settings))
        return names or ["cpu"] * ("cpu" in resources)

    def _wrap(self, text: str, indent: int = 2) -> list[str]:
        """A command at the end is kept on one line, so that it can be copied."""
        if self._wide or len(text := printable(text)) <= WIDTH:
            return [printable(text)]
        lead, mark, command = text.partition("run: ")
        parts = [lead + mark, " " * indent + command] if command else [text]
        wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)
        return [*wrapper.wrap(parts[0]), *parts[1:]]

    def _align(self, rows: Sequence[Row], weights: Mapping[str, int]) -> Iterator[str]:
        """Cut the columns in `weights` until the table fits. Of two that are equally wide, the heavier one is cut."""
        cells = [[printable(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        excess = 0 if self._wide else sum(widths) + len(_GAP) * (len(widths) - 1) - WIDTH
        for _ in range(excess):
            cuttable = (n for n, title in enumerate(rows[0]) if title in weights and widths[n] > _NARROWEST)
            if (widest := max(cuttable, key=lambda n: widths[n] * weights[rows[0][n]], default=None)) is not None:
                widths[widest] -= 1
        for row in cells:
            yield _GAP.join(map(_fit, row, widths)).rstrip()


def _fit(cell: str, width: int) -> str:
    """Names in a sweep differ at their ends, so the middle is left out."""
    tail = (width - 1) // 2
    return cell.ljust(width) if len(cell) <= width else f"{cell[: width - 1 - tail]}~{cell[-tail:]}"


def _draw_bar(used: int, borrowed: int, most: int) -> str:
    if not most:
        return ""
    filled, own = (-(-amount * _BAR // max(most, used)) for amount in (used, max(used - borrowed, 0)))
    return f"[{'#' * own}{'+' * (filled - own)}{'.' * (_BAR - filled)}]"


def _render_run_time(report: Report) -> str:
    return "0s" if report.state == "Running" and report.run_seconds == 0 else _render_time(report.run_seconds)


def _render_time(seconds: int | None) -> str:
    """Keep the two largest units."""
    if not seconds:
        return "-"
    unit = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return render_duration(seconds - seconds % unit)


def _count(pods: int | None) -> str:
    return "?" if pods is None else str(pods)
