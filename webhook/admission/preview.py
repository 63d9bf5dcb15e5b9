"""Tells the author of a template, such as a CronJob's, what will be said to the workloads that are made from it."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.decision import Decision
from webhook.model import codes, keys, kinds
from webhook.model.cache import Cache, known
from webhook.model.finding import Finding, Invalid, limited, warning
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig, labels_of, put
from webhook.policy.namespace import DISABLED, ENFORCE, Namespace
from webhook.policy.unknown_keys import unknown_keys
from webhook.workloads.integration import Template

_WORKLOAD_LABELS = (keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS, kueue.QUEUE_LABEL, kueue.CLASS_LABEL)
_WORKLOAD_ANNOTATIONS = (keys.QUEUE_NAME, keys.MIN_MEMBER, kueue.MIN_PARALLELISM)


def preview(
    kind: Kind, obj: Json, template: Template, namespace: Namespace, cache: Cache, decide: Callable[[Json], Decision]
) -> Decision:
    """The object is never changed or refused. `decide` decides on a workload of the template's kind."""
    if namespace.mode == DISABLED:
        return Decision(DISABLED, obj, based_on=(namespace.ref,))
    try:
        workloads.require_shape(kind, obj)
        made = as_kueue_leaves_it(template.make(obj), workloads.read(kind, obj, cache).labels, namespace, cache)
    except Invalid as invalid:
        decision = Decision(namespace.mode, obj, invalid.findings)
    else:
        decision = decide(made)
        findings = [*(_in_template(each, template) for each in decision.findings), *_left_behind(obj, made, template)]
        decision = replace(decision, obj=obj, findings=limited(findings), plan=None)
    if decision.mode != ENFORCE:  # The other modes already turn errors into warnings.
        return decision
    return replace(decision, findings=tuple(_as_warning(each, template) for each in decision.findings))


def as_kueue_leaves_it(made: Json, labels: Mapping[str, str], namespace: Namespace, cache: Cache) -> Json:
    """Kueue's webhook sends a workload that names no queue to the LocalQueue `default`, if there is one."""
    queues = known(cache, kinds.LOCAL_QUEUE, namespace.ref.name)
    if kueue.QUEUE_LABEL in labels or not any(each["metadata"]["name"] == "default" for each in queues):
        return made
    return put(made, ("metadata", "labels"), {**labels, kueue.QUEUE_LABEL: "default"})


def _in_template(finding: Finding, template: Template) -> Finding:
    is_the_workloads = finding.field.partition(".")[0] in ("metadata", "spec")
    return replace(finding, field=f"{template.field}.{finding.field}") if is_the_workloads else finding


def _left_behind(obj: Json, made: Json, template: Template) -> Iterator[Finding]:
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
