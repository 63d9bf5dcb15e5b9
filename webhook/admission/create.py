"""CREATE: the one moment at which anything is decided. No I/O and no clock, so every caller gets the same answer."""

from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.audit import would_do
from webhook.admission.checks import check
from webhook.admission.children import claimed_owner, follow, stored_owner
from webhook.admission.decision import Decision
from webhook.admission.explicit_groups import decide_explicit_group, in_default_queue
from webhook.admission.groups import mirror_of
from webhook.admission.mutation import CONTAINERS, check_twins, mutated, ordered_like, without_mutations
from webhook.admission.namespace import AUDIT, DISABLED, Namespace, read_namespace
from webhook.admission.plan import PRIORITY_CLASS, plan_for
from webhook.admission.policy import resolve_policy
from webhook.gangs.submission import Queue
from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import Invalid, error
from webhook.model.kinds import Kind
from webhook.model.record import Record, record_of, without_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, put
from webhook.quotas import kueue
from webhook.quotas.mirror import capability_due
from webhook.tpu.ranks import with_ranks
from webhook.tpu.split import ANNOUNCEMENTS
from webhook.workloads.workload import Editable, Workload

_NAME = ("metadata", "name")
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def decide(
    kind: Kind, obj: Json, cache: Cache, settings: Settings, seed: str = "", mode: str | None = None
) -> Decision:
    """A `generateName` is completed from `seed`, and `mode` overrides the namespace's."""
    namespace_name = str(dig(obj, "metadata", "namespace") or "")
    if namespace_name in settings.exempt_namespaces:
        return Decision(DISABLED, obj)
    namespace = read_namespace(namespace_name, cache, settings)
    namespace = replace(namespace, mode=mode) if mode else namespace
    try:
        decision = _decide(kind, obj, namespace, cache, settings, seed)
    except Invalid as invalid:
        decision = Decision(namespace.mode, obj, () if namespace.mode == DISABLED else invalid.findings)
    if not namespace.known or any(each.severity == "error" for each in decision.findings):
        return replace(decision, based_on=(*decision.based_on, namespace.ref))
    return decision


def to_store(decision: Decision, given: Json) -> Json:
    """The object as it leaves the webhook. Only `/mutate` and `check` need it."""
    obj = decision.obj
    if plan := decision.plan:
        earlier = record_of(given)
        obj = mutated(plan, earlier)
        if earlier and plan.splits and plan.given.editable is Editable.CONTAINERS:
            obj = ordered_like(obj, given, (*plan.given.roles[0].path, *CONTAINERS))
    if obj.get("kind") == kinds.POD.name and dig(obj, *PRIORITY_CLASS) != dig(given, *PRIORITY_CLASS):
        # The API server refuses values that are not the class's, and fills in absent ones after we answer.
        obj = put(put(obj, ("spec", "priority"), None), ("spec", "preemptionPolicy"), None)
    return obj


def _decide(kind: Kind, obj: Json, namespace: Namespace, cache: Cache, settings: Settings, seed: str) -> Decision:
    workloads.require_shape(kind, obj)
    earlier = record_of(obj)
    workload = _afresh(kind, obj, earlier, cache)
    owner = claimed_owner(workload)
    stored = stored_owner(owner, cache) if owner else None
    if stored and (decision := follow(workload, stored, namespace, cache, settings)):
        return decision
    to_reread = (owner.ref,) if owner and not stored else ()

    if workload.controlled and (ranked := with_ranks(obj)) is not obj:  # Its Job was split, whatever the mode is now.
        findings = () if namespace.mode == DISABLED else _own(workload, namespace, cache, settings, seed).findings
        return Decision(namespace.mode, ranked, findings)
    if namespace.mode == DISABLED:
        return Decision(DISABLED, obj, based_on=(namespace.ref, *to_reread))

    decision = _own(workload, namespace, cache, settings, seed)
    apart = check_twins(workload, earlier) if earlier else ()
    findings = tuple(dict.fromkeys((*decision.findings, *apart, *namespace.findings)))
    decision = replace(decision, findings=findings, based_on=decision.based_on + to_reread)
    if any(each.severity == "error" for each in findings):
        findings = tuple(each for each in findings if each.code not in ANNOUNCEMENTS)
        return replace(decision, obj=obj if namespace.mode == AUDIT else workload.obj, findings=findings, plan=None)
    if namespace.mode == AUDIT:
        return replace(decision, obj=obj, findings=(*would_do(decision, workload), *findings), plan=None)
    return decision


def _afresh(kind: Kind, obj: Json, record: Record | None, cache: Cache) -> Workload:
    """A record on a new object is never trusted. Undoing it makes a copy, a forgery and a second pass one case."""
    workload = workloads.read(kind, without_record(obj), cache)
    if not record:
        return workload
    original = (
        in_default_queue(workload.obj, record) if workload.explicit_group else without_mutations(workload, record)
    )
    return workload if original is workload.obj else workloads.read(kind, original, cache)


def _own(workload: Workload, namespace: Namespace, cache: Cache, settings: Settings, seed: str) -> Decision:
    """The decision for a workload that follows nobody, as if it were enforced."""
    if workload.explicit_group:
        return decide_explicit_group(workload, workload.explicit_group, namespace, cache, settings)
    unnamed = workload
    if not workload.name:
        raise Invalid([error("InvalidField", "metadata.name", "is required, unless there is a generateName.")])
    if not (dig(workload.obj, *_NAME) or workload.controlled):
        # Group names need the name, and nothing else stays the same from one call of the webhook to the next.
        named = put(workload.obj, _NAME, _generated_name(workload.name, seed))
        workload = workloads.read(workload.kind, named, cache)

    resolved = resolve_policy(workload, namespace, cache, settings)
    queue, mirror = resolved.queue, mirror_of(resolved.policy, workload.namespace, workload.labels, cache, settings)
    if mirror and not workload.controlled:
        queue = Queue(mirror, kueue.QUEUE_FIELD, partial(capability_due, mirror, cache))
    # Pods of a group that is not ganged are each their own workload.
    identity = workload.identity if resolved.policy.gang else replace(workload, group=None).identity
    plan = plan_for(workload, identity, resolved.policy, queue, cache, settings)
    findings = tuple(check(plan, resolved, namespace))
    untouched = workload.elsewhere or (workload.controlled and not plan.splits)
    to_reread = plan.own_groups if any(each.severity == "error" for each in findings) else ()
    return Decision(namespace.mode, unnamed.obj, findings, None if untouched else plan, to_reread)


def _generated_name(base: str, seed: str) -> str:
    """Of the same form and length as the API server's."""
    digest = sha256(seed.encode(errors="replace")).digest()
    return base[:58] + "".join(_NAME_LETTERS[byte % len(_NAME_LETTERS)] for byte in digest[:5])
