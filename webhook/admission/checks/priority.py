"""Priority classes must exist and be allowed. A template that names a missing one is accepted, and makes no pod."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.admission.namespace import Namespace
from webhook.admission.plan import names_a_class
from webhook.model import keys, kinds
from webhook.model.cache import ABSENT, Cache, names
from webhook.model.finding import Finding, error, quoted, suggestion
from webhook.model.kinds import Ref
from webhook.quotas import kueue
from webhook.workloads.workload import Workload


def check_priority(workload: Workload, default: str, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    if workload.explicit_group and workload.explicit_group.priority_class:
        yield from check_class(workload.explicit_group.priority_class, "spec.priorityClassName", namespace, cache)
    uses_default = False
    for role in workload.roles:
        if not names_a_class(role, cache):
            uses_default = True
            continue
        for finding in check_class(role.priority_class, "", namespace, cache):  # A field is spelt out only if needed.
            yield replace(finding, field=role.field("spec", "priorityClassName"))
    if default and uses_default and not (workload.controlled or workload.elsewhere):
        yield from check_class(default, namespace.field("labels", keys.PRIORITY_CLASS), namespace, cache)


def check_class(name: str, field: str, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    ref, allowed = Ref(kinds.PRIORITY_CLASS, name), namespace.allowed_classes
    if cache.get(ref) is ABSENT:
        usable = [each for each in names(cache, ref.kind) if allowed is None or each in allowed]
        fix = suggestion(name, (each for each in usable if name.startswith("system") or not each.startswith("system-")))
        yield error("PriorityClassNotFound", field, f"priority class {quoted(name)} does not exist. {fix}", ref)
    else:
        yield from _allowed(name, field, namespace)


def check_kueue_class(workload: Workload, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    if (name := workload.labels.get(kueue.CLASS_LABEL)) and kueue.local_queue_of(workload.labels, cache):
        yield from _allowed(name, kueue.CLASS_FIELD, namespace)


def _allowed(name: str, field: str, namespace: Namespace) -> Iterator[Finding]:
    if namespace.allowed_classes is not None and name not in namespace.allowed_classes:
        message = f"priority class {quoted(name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        fix = suggestion(name, namespace.allowed_classes, guess=False)
        yield error("PriorityClassNotAllowed", field, f"{message} {fix}")
