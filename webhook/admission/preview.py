"""Tells the author of a template, such as a CronJob's, what will be said to the workloads that are made from it."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.decide import decide
from webhook.admission.decision import Decision
from webhook.kueue.default_queue import with_default_local_queue
from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, limit_findings, warning
from webhook.model.kinds import Kind
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.policy.namespace import DISABLED, ENFORCE, read_namespace_of
from webhook.policy.unknown_keys import unknown_keys
from webhook.workloads.integration import Template

_WORKLOAD_LABELS = (*keys.WORKLOAD_LABELS, kueue.QUEUE_LABEL, kueue.CLASS_LABEL)
_WORKLOAD_ANNOTATIONS = (keys.QUEUE_NAME, keys.MIN_MEMBER, keys.IGNORE_WARNINGS, kueue.MIN_PARALLELISM)


def review_create(
    kind: Kind, obj: Json, cache: Cache, settings: Settings, seed: str = "", mode: str | None = None, user: str = ""
) -> Decision:
    """Decide on a workload, or preview the workloads of an object that is only a template. That is never refused."""
    if not (template := workloads.INTEGRATIONS[kind].template):
        return decide(kind, obj, cache, settings, seed, mode, user)
    namespace = read_namespace_of(obj, cache, settings)
    if namespace.is_exempt or (mode or namespace.mode) == DISABLED:
        return Decision(DISABLED, obj, based_on=() if namespace.is_exempt else (namespace.ref,))
    try:
        workloads.require_shape(kind, obj)
        made = with_default_local_queue(template.kind, template.make(obj), cache, settings)
    except Invalid as invalid:
        decision = Decision(mode or namespace.mode, obj, invalid.findings)
    else:
        decision = decide(template.kind, made, cache, settings, seed, mode)
        findings = [
            *(_in_template(finding, template) for finding in decision.findings),
            *_check_left_behind(obj, made, template),
        ]
        decision = Decision(decision.mode, obj, limit_findings(findings), decision.based_on)
    if decision.mode != ENFORCE:  # The other modes already turn errors into warnings.
        return decision
    return replace(decision, findings=tuple(_as_warning(finding, template) for finding in decision.findings))


def _in_template(finding: Finding, template: Template) -> Finding:
    is_the_workloads = finding.field.partition(".")[0] in ("metadata", "spec")
    return replace(finding, field=f"{template.field}.{finding.field}") if is_the_workloads else finding


def _check_left_behind(obj: Json, made: Json, template: Template) -> Iterator[Finding]:
    yield from unknown_keys((key, "metadata.labels") for key in labels_of(obj) if key not in _WORKLOAD_LABELS)
    for part, known_keys in (("labels", _WORKLOAD_LABELS), ("annotations", _WORKLOAD_ANNOTATIONS)):
        for key in known_keys:
            if dig(obj, "metadata", part, key) not in (None, dig(made, "metadata", part, key)):
                problem = f"this has no effect here, because it is not copied to each {template.kind.name}."
                fix = f"Move it to {template.field}.metadata.{part}."
                yield warning(codes.MISPLACED_KEY, f"metadata.{part}[{key}]", problem, fix)


def _as_warning(finding: Finding, template: Template) -> Finding:
    if finding.severity == "warning":
        return finding
    return replace(
        finding, severity="warning", problem=f"(each {template.kind.name} will be refused) {finding.problem}"
    )
