"""What Kubernetes will reject when a controller makes Jobs and pods from the workload's templates."""

from collections.abc import Iterable, Iterator

from webhook.checks.request import Request
from webhook.gangs.requests import defaults_in
from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, found, known, names
from webhook.model.finding import Finding, Suggestion, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.tree import labels_of
from webhook.plan.templates import names_a_class
from webhook.validation import limit_range, pod_security, priority, resources, template


def check_templates(request: Request) -> Iterable[Finding]:
    return template.check_templates(request.workload)


def check_resources(request: Request) -> Iterable[Finding]:
    return resources.check_resources(request.workload, request.cache)


def check_priority_fields(request: Request) -> Iterator[Finding]:
    given = request.plan.given
    group_class = given.explicit_group.priority_class if given.explicit_group else ""
    for role in given.roles:
        # A role that gets the namespace's default class also has these fields removed.
        if not request.plan.policy.priority_class or names_a_class(role, request.cache):
            yield from priority.check_priority_fields(role, group_class, request.cache)


def check_runtime_classes(request: Request) -> Iterator[Finding]:
    for role in request.workload.roles:
        name = role.pod["spec"].get("runtimeClassName")
        if name and request.cache.get(Ref(kinds.RUNTIME_CLASS, name)) is ABSENT:
            fix = Suggestion(name, names(request.cache, kinds.RUNTIME_CLASS))
            problem = f"runtime class {quoted(name)} does not exist, and no pod can be created until it does."
            yield warning(codes.RUNTIME_CLASS_NOT_FOUND, role.field("spec", "runtimeClassName"), problem, fix)


def check_limit_ranges(request: Request) -> Iterable[Finding]:
    workload, cache = request.workload, request.cache
    if not (limit_ranges := known(cache, kinds.LIMIT_RANGE, workload.namespace)):
        return ()
    split = {role: each.container for role, each in request.plan.splits.items()}
    return limit_range.check_limit_ranges(workload, limit_ranges, defaults_in(cache, workload.namespace), split)


def check_pod_security(request: Request) -> Iterator[Finding]:
    namespace = request.namespace.ref
    labels = labels_of(found(request.cache, namespace))
    for role in request.workload.roles if pod_security.LEVEL_LABEL in labels else ():
        yield from pod_security.check_pod_security(role, namespace.name, labels)
