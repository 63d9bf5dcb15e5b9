"""Priority classes must exist and be allowed. Kubernetes accepts a template with a missing one, but makes no pod."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook import kueue
from webhook.model import codes, keys, kinds
from webhook.model.cache import ABSENT, Cache, names
from webhook.model.finding import Finding, Suggestion, error, quoted
from webhook.model.kinds import Ref
from webhook.plan.default_class import PRIORITY_CLASS, names_a_class
from webhook.plan.plan import Plan
from webhook.policy.namespace import Namespace


def check_named_classes(plan: Plan) -> Iterator[Finding]:
    namespace, cache = plan.namespace, plan.cache
    for name, field in (*plan.given.classes, *plan.label_classes):
        yield from _check_class(name, field, namespace, cache)
    for role in plan.given.roles:
        if role.priority_class not in plan.passed_classes and names_a_class(role, cache):
            for finding in _check_class(role.priority_class, "", namespace, cache):
                yield replace(finding, field=role.field(*PRIORITY_CLASS))  # Writing out a field takes time.


def check_default_class(plan: Plan) -> Iterator[Finding]:
    default, namespace = plan.policy.priority_class, plan.namespace
    if default and not all(names_a_class(role, plan.cache) for role in plan.given.roles):
        yield from _check_class(default, namespace.field("labels", keys.PRIORITY_CLASS), namespace, plan.cache)


def check_kueue_class(plan: Plan) -> Iterator[Finding]:
    labels = plan.workload.labels
    if (name := labels.get(kueue.CLASS_LABEL)) and kueue.local_queue_of(labels, plan.cache):
        yield from _check_allowed(name, kueue.CLASS_FIELD, plan.namespace)


def _check_class(name: str, field: str, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    ref, allowed = Ref(kinds.PRIORITY_CLASS, name), namespace.allowed_classes
    if cache.get(ref) is ABSENT:
        usable = (name for name in names(cache, ref.kind) if allowed is None or name in allowed)
        fix = Suggestion(
            name,
            (candidate for candidate in usable if name.startswith("system") or not candidate.startswith("system-")),
        )
        yield error(codes.PRIORITY_CLASS_NOT_FOUND, field, f"priority class {quoted(name)} does not exist.", fix, ref)
    else:
        yield from _check_allowed(name, field, namespace)


def _check_allowed(name: str, field: str, namespace: Namespace) -> Iterator[Finding]:
    if namespace.allowed_classes is not None and name not in namespace.allowed_classes:
        problem = f"priority class {quoted(name)} is not allowed in namespace {quoted(namespace.ref.name)}."
        yield error(
            codes.PRIORITY_CLASS_NOT_ALLOWED, field, problem, Suggestion(name, namespace.allowed_classes, guess=False)
        )
