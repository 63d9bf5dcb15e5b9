"""What an operator will reject, and what Kubernetes will when Jobs and pods are made from the workload's templates."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from webhook.gangs.requests import defaults_in
from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, list_objects, names
from webhook.model.finding import Finding, Suggestion, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.plan.default_class import names_a_class
from webhook.plan.plan import Plan
from webhook.validation import limit_range, pod_security, priority, resources, template
from webhook.validation.operators import operator_of
from webhook.workloads.workload import Editable, Workload


def check_templates(plan: Plan) -> Iterable[Finding]:
    return template.check_templates(_drop_unused_roles(plan.workload))


def check_operator_rules(plan: Plan) -> Iterable[Finding]:
    return operator_of(plan.workload).check(plan.workload)


def check_resources(plan: Plan) -> Iterable[Finding]:
    return resources.check_resources(_drop_unused_roles(plan.workload), plan.cache)


def check_priority_fields(plan: Plan) -> Iterator[Finding]:
    for role in plan.given.roles:
        # A role that gets the namespace's default class also has these fields removed.
        if not plan.policy.priority_class or names_a_class(role, plan.cache):
            yield from priority.check_priority_fields(role, role.additions.priority_class, plan.cache)


def check_runtime_classes(plan: Plan) -> Iterator[Finding]:
    for role in plan.workload.roles:
        name = role.pod["spec"].get("runtimeClassName")
        if name and plan.cache.get(Ref(kinds.RUNTIME_CLASS, name)) is ABSENT:
            fix = Suggestion(name, names(plan.cache, kinds.RUNTIME_CLASS))
            problem = f"runtime class {quoted(name)} does not exist, and no pod can be created until it does."
            yield warning(codes.RUNTIME_CLASS_NOT_FOUND, role.field("spec", "runtimeClassName"), problem, fix)


def check_limit_ranges(plan: Plan) -> Iterable[Finding]:
    workload, cache = plan.workload, plan.cache
    if not (limit_ranges := list_objects(cache, kinds.LIMIT_RANGE, workload.namespace)):
        return ()
    record = record_of(workload.obj)  # A stored JobSet's containers are whole too, and are split in its Jobs.
    roles = record.roles if record and workload.editable is Editable.TEMPLATES else {}
    splits = {name: role.split for name, role in roles.items() if role.split} or plan.splits
    split = {role: split.container for role, split in splits.items()}
    return limit_range.check_limit_ranges(workload, limit_ranges, defaults_in(cache, workload.namespace), split)


def check_pod_security(plan: Plan) -> Iterator[Finding]:
    namespace = plan.namespace
    for role in plan.workload.roles if pod_security.LEVEL_LABEL in namespace.labels else ():
        yield from pod_security.check_pod_security(role, namespace.ref.name, namespace.labels)


def _drop_unused_roles(workload: Workload) -> Workload:
    if not operator_of(workload).ignores_empty_roles:
        return workload
    return replace(workload, roles=tuple(role for role in workload.roles if role.parallelism))
