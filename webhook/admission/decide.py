"""CREATE is the only moment at which anything is decided. It does no I/O, so every caller gets the same answer."""

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.cases import classify, undo_record
from webhook.admission.decision import Decision
from webhook.admission.hold import drop_hold
from webhook.admission.malformed import NotingMalformed
from webhook.admission.modes import apply_mode
from webhook.model.cache import Cache
from webhook.model.finding import Invalid, has_errors, limit_findings
from webhook.model.kinds import Kind
from webhook.model.record import Record, record_of, without_record
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.policy.ignored_warnings import drop_ignored
from webhook.policy.namespace import AUDIT, DISABLED, Namespace, read_namespace_of
from webhook.workloads.workload import Workload


def decide(
    kind: Kind, obj: Json, cache: Cache, settings: Settings, seed: str = "", mode: str | None = None, user: str = ""
) -> Decision:
    """Decide on a new object. A `generateName` is completed from `seed`, and `mode` overrides the namespace's."""
    namespace = read_namespace_of(obj, cache, settings)
    if namespace.is_exempt:
        return Decision(DISABLED, obj)
    namespace = replace(namespace, mode=mode) if mode else namespace
    cache = NotingMalformed(cache, namespace.ref.name) if cache.malformed else cache
    try:
        workload, earlier = _read_new(kind, obj, cache)
        case = classify(workload, earlier, namespace, cache, settings, seed)
        if namespace.mode == DISABLED and not case.follows_owner:
            return Decision(DISABLED, case.leave_alone(obj), based_on=(namespace.ref, *case.unseen_owners))
        plan = case.plan(case.resolve())
        findings = case.check(plan)
        decision = apply_mode(
            case, plan, findings and drop_ignored(findings, obj, namespace.ignored_warnings), obj, user
        )
    except Invalid as invalid:
        decision = reject(obj, namespace, invalid)
    return _finish(decision, obj, namespace, cache)


def reject(obj: Json, namespace: Namespace, invalid: Invalid) -> Decision:
    """Return the decision on an object that cannot be checked. It still loses any record that it came with."""
    if namespace.mode == DISABLED or namespace.is_exempt:
        return Decision(DISABLED, obj, based_on=() if namespace.is_exempt else (namespace.ref,))
    return Decision(namespace.mode, obj if namespace.mode == AUDIT else without_record(obj), invalid.findings)


def _read_new(kind: Kind, obj: Json, cache: Cache) -> tuple[Workload, Record | None]:
    """A record on a new object is never trusted. Undoing it makes a copy, a forgery and a second pass the same."""
    workloads.require_shape(kind, obj)
    workload = workloads.read(kind, drop_hold(kind, without_record(obj)), cache)
    if not (record := record_of(obj)):
        return workload, None
    original = undo_record(workload, record)
    return workload if original is workload.obj else workloads.read(kind, original, cache), record


def _finish(decision: Decision, obj: Json, namespace: Namespace, cache: Cache) -> Decision:
    """Name the malformed objects that were needed, bound the findings, and doubt the namespace before a refusal."""
    findings = decision.findings
    if isinstance(cache, NotingMalformed) and namespace.mode != DISABLED:
        findings += tuple(drop_ignored(cache.findings(reported=decision.to_reread), obj, namespace.ignored_warnings))
    if not namespace.known or has_errors(findings):
        return replace(decision, findings=limit_findings(findings), based_on=(*decision.based_on, namespace.ref))
    return replace(decision, findings=limit_findings(findings)) if findings else decision
