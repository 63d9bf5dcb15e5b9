"""Prints the reports as a table with the findings below it, for a person to read."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.segment import Segments
from rich.text import Text

from webhook.gangs.requests import asked_by
from webhook.model import keys
from webhook.model.duration import render_duration
from webhook.model.finding import counted, printable
from webhook.model.quantity import Resources, render_all
from webhook.offline.columns import Cell, lay_out
from webhook.offline.report import Report
from webhook.policy.namespace import DISABLED, ENFORCE
from webhook.tpu.hardware import CHIPS

_WIDTH_OF_A_PIPE = 120
_STYLES = {"error": "bold red", "warning": "yellow"}


def print_table(reports: Sequence[Report]) -> None:
    """Gives rich no bare string, so that it takes nothing in a manifest for its own markup."""
    results = [report.result for report in reports]
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    has_limits = any(result.time_limit for result in results)
    titles = ("WORKLOAD", "RESULT", "QUEUE", "GANG", "NEEDS", *["TIME LIMIT"] * has_limits)
    rows = [[Cell(title, "bold") for title in titles]]
    for report in reports:
        result = report.result
        gangs = [(_describe_pods(gang.counts), _amounts(gang.resources)) for gang in result.gangs]
        no_gang = f"no gang: {_describe_pods(result.pod_counts)}" if result.pod_counts else ""
        first, *later = gangs or [(no_gang, _amounts(result.requests))]
        limit = [render_duration(result.time_limit) if result.time_limit else ""] * has_limits
        rows.append([_cell(report.title), _verdict(report), *map(_cell, (result.queue, *first, *limit))])
        rows += ([*map(_cell, ("", "", "", *gang, *[""] * has_limits))] for gang in later)
    if results:
        console.print(Segments(lay_out(console, rows)))
    for report in reports:
        _print_details(console, report)
    refused = sum(bool(result.errors) for result in results)
    warnings = counted(sum(len(result.warnings) for result in results), "warning")
    unknown = sum(report.is_unknown for report in reports)
    verdicts = f"{len(results) - refused - unknown} allowed, {refused} refused" + f", {unknown} unknown" * bool(unknown)
    console.print(Text(f"{chr(10) * bool(results)}{verdicts}, {warnings}."))


def _print_details(console: Console, report: Report) -> None:
    """Prints a workload's findings, and the containers of any pod that is split between TPU chips."""
    result = report.result
    lines = [
        Text.assemble((f"{level}: ", _STYLES[level]), f"line {line}: {finding}")
        for level, line, finding in report.findings()
    ]
    for role, pod in result.pods.items() if not result.errors else ():
        containers = [(container["name"], asked_by(container)) for container in pod["spec"]["containers"]]
        if sum(CHIPS in asked for _, asked in containers) > 1:
            lines += [_text(f"{role} runs container {name}: {_amounts(asked)}") for name, asked in containers]
    for role, reason in result.independent.items():
        lines.append(_text(f'{role} is no gang, because {reason}. To gang it, add the label {keys.GANG}: "always".'))
    if lines:
        console.print(Text.assemble("\n", (printable(report.title), "bold"), f" in {printable(result.file)}"))
    if console.is_terminal:
        for line in lines:
            console.print(Padding.indent(line, 2))
    elif lines:  # In a pipe each finding stays on one line, so that grep finds all of it.
        console.out(*(f"  {line.plain}" for line in lines), sep="\n")


def _verdict(report: Report) -> Cell:
    result = report.result
    if result.errors:
        return Cell("refused", "bold red")
    if report.is_unknown:
        return Cell("unknown", "bold yellow")
    if not report.is_governed:
        return Cell("not governed", "dim")
    note = "" if result.mode in (ENFORCE, DISABLED) else f" ({result.mode})"
    return Cell(f"allowed{note}", "yellow" if result.warnings else "green")


def _describe_pods(counts: Mapping[str, int]) -> str:
    return " + ".join(f"{count} {role}" for role, count in counts.items())


def _amounts(resources: Resources) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in render_all(resources).items())


def _cell(text: str) -> Cell:
    return Cell(printable(text))


def _text(text: str) -> Text:
    return Text(printable(text))
