"""CREATE is the only moment at which anything is decided. It does no I/O, so every caller gets the same answer."""

from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.children import decide_child
from webhook.admission.decision import Decision
from webhook.admission.explicit_groups import QUEUE, decide_explicit_group, in_default_queue
from webhook.admission.malformed import NotingMalformed
from webhook.admission.modes import would_do
from webhook.admission.preview import preview
from webhook.checks import run_checks
from webhook.checks.request import Request
from webhook.edits.apply import CONTAINERS, mutated, ordered_like, without_mutations
from webhook.gangs.submission import Queue
from webhook.kueue.mirror import capability_due
from webhook.model import codes
from webhook.model.cache import Cache, found
from webhook.model.finding import Invalid, error, has_errors, limited
from webhook.model.kinds import Kind
from webhook.model.record import Record, record_of, without_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, put
from webhook.plan.plan import Plan, plan_for
from webhook.plan.templates import FROM_THE_CLASS, PRIORITY_CLASS, edited, without_pasted_edits
from webhook.podgroups.wanted import mirror_of
from webhook.policy.namespace import AUDIT, DISABLED, Namespace, read_namespace
from webhook.policy.resolve import resolve_policy
from webhook.tpu.ranks import with_ranks
from webhook.tpu.split import ANNOUNCEMENTS
from webhook.workloads.workload import Editable, Workload

_NAME = ("metadata", "name")
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def decide(
    kind: Kind, obj: Json, cache: Cache, settings: Settings, seed: str = "", mode: str | None = None
) -> Decision:
    """Decide on a new object. A `generateName` is completed from `seed`, and `mode` overrides the namespace's."""
    namespace = read_namespace(str(dig(obj, "metadata", "namespace") or ""), cache, settings)
    if namespace.ref.name in settings.exempt_namespaces:
        return Decision(DISABLED, obj)
    namespace = replace(namespace, mode=mode) if mode else namespace
    if template := workloads.INTEGRATIONS[kind].template:
        decide_made = partial(decide, template.kind, cache=cache, settings=settings, seed=seed, mode=mode)
        return preview(kind, obj, template, namespace, cache, decide_made)
    noting = NotingMalformed(cache, namespace.ref.name) if cache.malformed else None
    try:
        decision = _decide(kind, obj, namespace, noting or cache, settings, seed)
    except Invalid as invalid:
        decision = undecided(obj, namespace, invalid)
    findings = decision.findings
    if noting and namespace.mode != DISABLED:
        findings = (*findings, *noting.findings(reported=decision.to_reread))
    if not namespace.known or has_errors(findings):
        return replace(decision, findings=limited(findings), based_on=(*decision.based_on, namespace.ref))
    return replace(decision, findings=limited(findings)) if findings else decision


def decide_on_guards(workload: Workload, cache: Cache, settings: Settings) -> Decision:
    """Return all that CREATE would say about the queue, class, scheduler and group of a workload that exists."""
    namespace = read_namespace(workload.namespace, cache, settings)
    if namespace.ref.name in settings.exempt_namespaces:
        return Decision(DISABLED, workload.obj)
    claim = workloads.claim_of(workload.kind, workload.obj)
    try:
        decision = decide_child(workload, claim, namespace, cache, settings) if claim else None
        decision = decision or _as_enforced(workload, None, namespace, cache, settings, "", only_guards=True)
    except Invalid as invalid:
        decision = undecided(workload.obj, namespace, invalid)
    doubted = (namespace.ref, *([claim.owner.ref] if claim else ()))
    is_final = namespace.known and not has_errors(decision.findings)
    return decision if is_final else replace(decision, based_on=(*decision.based_on, *doubted))


def undecided(obj: Json, namespace: Namespace, invalid: Invalid) -> Decision:
    """Return the decision on an object that cannot be checked. It still loses any record that it came with."""
    if namespace.mode == DISABLED:
        return Decision(DISABLED, obj, based_on=(namespace.ref,))
    return Decision(namespace.mode, obj if namespace.mode == AUDIT else without_record(obj), invalid.findings)


def to_store(decision: Decision, given: Json) -> Json:
    """Return the object as it leaves the webhook. Only `/mutate` and `check` need it."""
    obj = decision.obj
    if plan := decision.plan:
        earlier = record_of(given)
        obj = mutated(plan, earlier)
        if earlier and plan.splits and plan.given.editable is Editable.CONTAINERS:
            obj = ordered_like(obj, given, (*plan.given.roles[0].path, *CONTAINERS))
    return obj if dig(obj, *PRIORITY_CLASS) == dig(given, *PRIORITY_CLASS) else edited(obj, FROM_THE_CLASS)


def _decide(kind: Kind, obj: Json, namespace: Namespace, cache: Cache, settings: Settings, seed: str) -> Decision:
    workloads.require_shape(kind, obj)
    earlier = record_of(obj)
    workload = _read_afresh(kind, obj, earlier, cache)
    claim = workloads.claim_of(kind, obj)
    if claim and (decision := decide_child(workload, claim, namespace, cache, settings)):
        return decision
    owners = (claim.owner.ref,) if claim and claim.integration.name not in settings.disabled_kinds else ()

    if namespace.mode == DISABLED:
        decision = Decision(DISABLED, obj, based_on=(namespace.ref, *owners))
    else:
        decision = _in_mode(_as_enforced(workload, earlier, namespace, cache, settings, seed), workload, obj)
        decision = replace(decision, based_on=decision.based_on + owners) if owners else decision
    if workload.controlled and (ranked := with_ranks(workload.obj)) is not workload.obj:
        # Its Job was split, so it needs its ranks whatever the namespace's mode is now.
        return Decision(
            namespace.mode, edited(ranked, decision.plan.queue_edits if decision.plan else {}), decision.findings
        )
    return decision


def _read_afresh(kind: Kind, obj: Json, record: Record | None, cache: Cache) -> Workload:
    """A record on a new object is never trusted. Undoing it makes a copy, a forgery and a second pass the same."""
    workload = workloads.read(kind, without_record(obj), cache)
    if not record:
        return workload
    group = workload.explicit_group
    undone = in_default_queue(workload.obj, group, record) if group else without_mutations(workload, record)
    return workload if undone is workload.obj else workloads.read(kind, undone, cache)


def _as_enforced(
    workload: Workload,
    earlier: Record | None,
    namespace: Namespace,
    cache: Cache,
    settings: Settings,
    seed: str,
    only_guards: bool = False,
) -> Decision:
    """Decide on a workload that follows no owner, as if its namespace enforced."""
    if workload.explicit_group:
        return decide_explicit_group(workload, workload.explicit_group, namespace, cache, settings, only_guards)
    unnamed = workload
    if not workload.name:
        raise Invalid(
            [error(codes.INVALID_FIELD, "metadata.name", "is required, unless there is a generateName.", "Add it.")]
        )
    if not (dig(workload.obj, *_NAME) or workload.controlled):
        # Group names need the name, and nothing else stays the same from one call of the webhook to the next.
        workload = workloads.read(workload.kind, put(workload.obj, _NAME, _generated_name(workload.name, seed)), cache)

    resolved = resolve_policy(without_pasted_edits(workload), namespace, cache, settings)
    queue, mirror = resolved.queue, mirror_of(resolved.policy, workload.namespace, workload.labels, cache, settings)
    if mirror and not workload.controlled:
        queue = Queue(mirror, kueue.QUEUE_FIELD, partial(capability_due, mirror, cache))
    # If a Pod group is not ganged, each of its Pods is a workload of its own.
    identity = workload.identity if resolved.policy.gang else replace(workload, group=None).identity
    plan = plan_for(workload, identity, resolved.policy, queue, namespace, cache, settings)
    if not resolved.names_queue and (theirs := _queue_of_own_groups(plan, namespace)):
        policy, queue = replace(resolved.policy, queue=theirs), queue._replace(name=theirs)
        plan = plan_for(workload, identity, policy, queue, namespace, cache, settings)
    findings = run_checks(Request(plan, resolved, namespace, earlier), only_guards=only_guards)
    untouched = workload.elsewhere or (workload.controlled and not (plan.splits or plan.queue_edits))
    to_reread = plan.own_groups if has_errors(findings) else ()
    return Decision(namespace.mode, unnamed.obj, findings, None if untouched else plan, to_reread)


def _queue_of_own_groups(plan: Plan, namespace: Namespace) -> str | None:
    """Children trust the queue in the record. If the default queue is forbidden, the workload's own group gives one."""
    if not plan.own_groups or namespace.allowed_queues is None or plan.policy.queue in namespace.allowed_queues:
        return None
    queue: str | None = dig(found(plan.submission.cache, plan.own_groups[0]), *QUEUE)
    return queue


def _in_mode(decision: Decision, workload: Workload, given: Json) -> Decision:
    """Take the changes out of a decision if it has errors, or if the namespace only audits."""
    if has_errors(decision.findings):
        findings = tuple(each for each in decision.findings if each.code not in ANNOUNCEMENTS)
        return replace(decision, obj=given if decision.mode == AUDIT else workload.obj, findings=findings, plan=None)
    if decision.mode == AUDIT:
        return replace(decision, obj=given, findings=(*would_do(decision, workload), *decision.findings), plan=None)
    return decision


def _generated_name(base: str, seed: str) -> str:
    """Make a name of the same form and length as the API server would."""
    digest = sha256(seed.encode(errors="replace")).digest()
    return base[:58] + "".join(_NAME_LETTERS[byte % len(_NAME_LETTERS)] for byte in digest[:5])
