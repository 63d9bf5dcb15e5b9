"""Objects that a workload names and that do not exist. These are only warnings, because they may be applied next."""

from collections.abc import Callable, Iterator
from functools import cache

from webhook.gangs.claimed_devices import CLAIM, CLAIM_TEMPLATE, exact_part, has_claims
from webhook.gangs.names import is_ours
from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, list_objects, look_up, names
from webhook.model.finding import Finding, LazyFix, Suggestion, nearest, quoted, warning
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Path, dig
from webhook.nodes.assumptions import WATCH
from webhook.plan.plan import Plan
from webhook.workloads import INTEGRATIONS
from webhook.workloads.claims import mounted_claims
from webhook.workloads.workload import Role

_DEFAULT_ACCOUNT = "default"  # Kubernetes creates it in every namespace.


def check_references(plan: Plan) -> Iterator[Finding]:
    if not (missing := dict(_find_missing(plan))):
        return
    workload, state = plan.workload, plan.cache
    created = set(INTEGRATIONS[workload.kind].creates(workload))
    # Files that have no object of a kind were not meant to describe that kind.
    is_described = cache(lambda kind: state.is_live or bool(list_objects(state, kind)))
    existing = cache(lambda kind: [name for name in names(state, kind, workload.namespace) if not is_ours(name)])
    for ref, field in missing.items():
        if ref not in created and is_described(ref.kind):
            problem = f"{ref.kind.name} {quoted(ref.name)} does not exist, and the job cannot start until it does."
            # A claim or an account is not read live, which would double the cost of a review for a mere warning.
            doubts = [ref] if ref in plan.own_groups else []
            yield warning(codes.OBJECT_NOT_FOUND, field, problem, _fix(ref, existing), *doubts)


def check_device_classes(plan: Plan) -> Iterator[Finding]:
    """DeviceClasses are watched together with the nodes."""
    if not has_claims(plan) or not plan.settings[WATCH]:
        return
    nodes = plan.cache.nodes()
    classes = {device_class["metadata"]["name"] for device_class in nodes.device_classes}
    if not nodes.current or not (classes or plan.cache.is_live):
        return
    named = {
        name: (role, path)
        for role in plan.workload.roles
        for kind, name, path in _named_by(role)
        if kind is CLAIM_TEMPLATE
    }
    for name, (role, path) in named.items():
        ref = Ref(CLAIM_TEMPLATE, name, plan.workload.namespace)
        requests = dig(look_up(plan.cache, ref), "spec", "spec", "devices", "requests") or ()
        choices = (choice for request in requests for choice in request.get("firstAvailable") or [exact_part(request)])
        asked = (choice.get("deviceClassName") for choice in choices)
        if missing := next((name for name in asked if name and name not in classes), None):
            problem = (
                f"template {quoted(name)} asks for DeviceClass {quoted(missing)}, which does not exist. The job "
                "cannot start until it does."
            )
            fix = Suggestion(missing, classes) if classes else "Have your platform team install the devices' driver."
            yield warning(codes.OBJECT_NOT_FOUND, role.field(*path), problem, fix)


def _find_missing(plan: Plan) -> Iterator[tuple[Ref, str]]:
    workload, state, scheduler = plan.workload, plan.cache, plan.scheduler
    groups = scheduler.groups if scheduler and plan.own_groups else None
    named: dict[tuple[Kind, str], tuple[Role, Path]] = {}
    for role in workload.roles:
        for kind, name, path in _named_by(role):
            named[kind, name] = role, path
        if scheduler and groups and (group := scheduler.named_group(role.pod)):
            named[groups.kind, group] = role, groups.marker
    for (kind, name), (role, path) in named.items():
        if state.get(ref := Ref(kind, name, workload.namespace)) is ABSENT:
            yield ref, role.field(*path)
    for ref, field in INTEGRATIONS[workload.kind].refers_to(workload):
        if state.get(ref) is ABSENT:
            yield ref, field


def _named_by(role: Role) -> Iterator[tuple[Kind, str, Path]]:
    spec = role.pod["spec"]
    key = "serviceAccountName" if spec.get("serviceAccountName") else "serviceAccount"  # The second is the older name.
    if type(name := spec.get(key)) is str and name not in ("", _DEFAULT_ACCOUNT):
        yield kinds.SERVICE_ACCOUNT, name, ("spec", key)
    for name, path in mounted_claims(role):
        yield kinds.VOLUME_CLAIM, name, path
    for index, claim in enumerate(spec.get("resourceClaims") or ()):
        for kind, key in ((CLAIM, "resourceClaimName"), (CLAIM_TEMPLATE, "resourceClaimTemplateName")):
            if name := claim.get(key):
                yield kind, name, ("spec", "resourceClaims", index, key)


def _fix(ref: Ref, existing: Callable[[Kind], list[str]]) -> LazyFix:
    def text() -> str:
        match = nearest(ref.name, existing(ref.kind))
        return f"Did you mean {quoted(match)}?" if match else f"Create it in namespace {quoted(ref.namespace)}."

    return LazyFix(text)
