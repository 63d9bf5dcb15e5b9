"""Prints the reports as a table with the findings below it, for a person to read."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from webhook.gangs.requests import asked_by
from webhook.model import keys
from webhook.model.duration import render_duration
from webhook.model.finding import counted, printable
from webhook.model.quantity import Resources, render_all
from webhook.offline.report import Report
from webhook.policy.namespace import DISABLED, ENFORCE
from webhook.tpu.hardware import CHIPS

_WIDTH_OF_A_PIPE = 120
_STYLES = {"error": "bold red", "warning": "yellow"}


def print_table(reports: Sequence[Report]) -> None:
    """Wraps every cell in a Text, so that rich takes nothing in a manifest for its own markup."""
    results = [report.result for report in reports]
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    table = Table(box=None, pad_edge=False, header_style="bold")
    has_limits = any(result.time_limit for result in results)
    for title in ("WORKLOAD", "RESULT", "QUEUE", "GANG", "NEEDS", *["TIME LIMIT"] * has_limits):
        table.add_column(title, overflow="fold")
    for report in reports:
        result = report.result
        gangs = [(_describe_pods(gang.counts), _amounts(gang.resources)) for gang in result.gangs]
        no_gang = f"no gang: {_describe_pods(result.pod_counts)}" if result.pod_counts else ""
        first, *later = gangs or [(no_gang, _amounts(result.requests))]
        limit = [render_duration(result.time_limit) if result.time_limit else ""] * has_limits
        table.add_row(_text(report.title), _verdict(report), _text(result.queue), *map(_text, (*first, *limit)))
        for gang in later:
            table.add_row("", "", "", *map(_text, gang))
    if results:
        console.print(table)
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
    for line in lines:
        if console.is_terminal:
            console.print(Padding.indent(line, 2))
        else:  # In a pipe each finding stays on one line, so that grep finds all of it.
            console.print(Text("  ") + line, soft_wrap=True)


def _verdict(report: Report) -> Text:
    result = report.result
    if result.errors:
        return Text("refused", "bold red")
    if report.is_unknown:
        return Text("unknown", "bold yellow")
    if not report.is_governed:
        return Text("not governed", "dim")
    note = "" if result.mode in (ENFORCE, DISABLED) else f" ({result.mode})"
    return Text(f"allowed{note}", "yellow" if result.warnings else "green")


def _describe_pods(counts: Mapping[str, int]) -> str:
    return " + ".join(f"{count} {role}" for role, count in counts.items())


def _amounts(resources: Resources) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in render_all(resources).items())


def _text(text: str) -> Text:
    return Text(printable(text))
