"""Formats the result of an example, or a step of the running jobs, for a terminal."""

from collections.abc import Iterator
from textwrap import wrap

from rich.text import Text

from webhook.model import kinds
from webhook.model.finding import counted, printable
from webhook.model.tree import Json, dig
from webhook.sandbox.bundled import EXAMPLES
from webhook.sandbox.demo import Outcome
from webhook.sandbox.running import Step
from webhook.workloads import INTEGRATIONS

_MARGIN = 13
_TPU = "google.com/tpu"


def render(outcome: Outcome, width: int | None) -> Text:
    """If `width` is None, lines are not wrapped, so that a message can be searched for in a log."""
    name = str(outcome.file.relative_to(EXAMPLES.parent))
    shown = Text.assemble("\n", (name, "bold"), "  ", (outcome.summary, "dim"))
    for label, style, text in _list_rows(outcome):
        lines = [printable(text)]
        if width:
            lines = wrap(lines[0], max(width - _MARGIN, 20), break_on_hyphens=False, break_long_words=False)
        shown.append(f"\n{label:>{_MARGIN - 2}}  ", style)
        shown.append(f"\n{'':{_MARGIN}}".join(lines))
    return shown


def render_step(step: Step, width: int | None) -> Text:
    shown = Text("\n" + "\n".join(wrap(step.story, width) if width else [step.story]))
    if step.command:
        shown.append(f"\n$ {step.command}", "bold")
    for line in step.output.splitlines():
        shown.append(f"\n{printable(line)}")
    return shown


def _list_rows(outcome: Outcome) -> Iterator[tuple[str, str, str]]:
    if outcome.skipped:
        yield "skipped", "dim", outcome.skipped
    for index, line in enumerate(outcome.refusal.splitlines()):
        yield "" if index else "refused", "bold red", line.strip()
    if outcome.stored:
        yield "admitted", "bold green", ", ".join(f"{obj['kind']} {obj['metadata']['name']}" for obj in outcome.stored)
    for group in outcome.groups:
        yield "PodGroup", "cyan", _describe(group)
    for name in outcome.later_groups:
        yield "later", "cyan", f"{name}: made when its stage can start, so it holds no capacity until then."
    if outcome.operator:
        yield "later", "cyan", f"Its PodGroup comes with its first pod, and {outcome.operator} does not run here."
    for obj in outcome.stored:
        integration = INTEGRATIONS.get(kind) if (kind := kinds.kind_of(obj)) else None
        if integration and integration.children and not integration.pods.left:
            child, operator = integration.children[0].kind.name, integration.operator
            note = f"Its PodGroup comes with the {child} that {operator} makes. No {operator} runs here."
            yield "later", "cyan", note
        for container in dig(obj, "spec", "template", "spec", "containers") or ():
            if _TPU in (limits := dig(container, "resources", "limits") or {}):
                yield "container", "cyan", f"{container['name']}: {_list_amounts(limits)}"
    for warning in outcome.warnings:
        yield "warning", "yellow", warning


def _describe(group: Json) -> str:
    spec = group["spec"]
    place = f"queue {spec['queue']}" + (f" at {spec['priorityClassName']}" if spec.get("priorityClassName") else "")
    needs = f", needing {_list_amounts(spec['minResources'])}" if spec.get("minResources") else ""
    together = " together" if spec["minMember"] > 1 else ""
    return f"{group['metadata']['name']}: {counted(spec['minMember'], 'pod')}{together} in {place}{needs}"


def _list_amounts(resources: Json) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in resources.items())
