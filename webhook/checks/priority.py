"""Priority classes must exist and be allowed. Kubernetes accepts a template with a missing one, but makes no pod."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from webhook import kueue
from webhook.checks.request import Request
from webhook.model import codes, keys, kinds
from webhook.model.cache import ABSENT, Cache, names
from webhook.model.finding import Finding, Suggestion, error, quoted
from webhook.model.kinds import Ref
from webhook.plan.templates import PRIORITY_CLASS, names_a_class
from webhook.policy.namespace import Namespace
from webhook.workloads.workload import Workload


def check_classes(request: Request) -> Iterator[Finding]:
    given, namespace, cache = request.plan.given, request.namespace, request.cache
    yield from check_named_classes(given, namespace, cache)
    default = "" if given.controlled or given.elsewhere else request.plan.policy.priority_class
    if default and not all(names_a_class(role, cache) for role in given.roles):
        yield from _check_class(default, namespace.field("labels", keys.PRIORITY_CLASS), namespace, cache)


def check_kueue_class(request: Request) -> Iterator[Finding]:
    return check_kueue_label(request.workload, request.namespace, request.cache)


def check_named_classes(
    workload: Workload, namespace: Namespace, cache: Cache, passed: Collection[str] = ()
) -> Iterator[Finding]:
    if workload.explicit_group and workload.explicit_group.priority_class:
        yield from _check_class(workload.explicit_group.priority_class, "spec.priorityClassName", namespace, cache)
    for name, field in workload.classes:
        yield from _check_class(name, field, namespace, cache)
    for role in workload.roles:
        if role.priority_class not in passed and names_a_class(role, cache):
            for finding in _check_class(role.priority_class, "", namespace, cache):
                yield replace(finding, field=role.field(*PRIORITY_CLASS))  # Writing out a field takes time.


def check_kueue_label(workload: Workload, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    if (name := workload.labels.get(kueue.CLASS_LABEL)) and kueue.local_queue_of(workload.labels, cache):
        yield from _check_allowed(name, kueue.CLASS_FIELD, namespace)


def _check_class(name: str, field: str, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    ref, allowed = Ref(kinds.PRIORITY_CLASS, name), namespace.allowed_classes
    if cache.get(ref) is ABSENT:
        usable = (each for each in names(cache, ref.kind) if allowed is None or each in allowed)
        fix = Suggestion(name, (each for each in usable if name.startswith("system") or not each.startswith("system-")))
        yield error(codes.PRIORITY_CLASS_NOT_FOUND, field, f"priority class {quoted(name)} does not exist.", fix, ref)
    else:
        yield from _check_allowed(name, field, namespace)


def _check_allowed(name: str, field: str, namespace: Namespace) -> Iterator[Finding]:
    if namespace.allowed_classes is not None and name not in namespace.allowed_classes:
        problem = f"priority class {quoted(name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        yield error(
            codes.PRIORITY_CLASS_NOT_ALLOWED, field, problem, Suggestion(name, namespace.allowed_classes, guess=False)
        )
