"""What the checks say of a workload that is stored: why it cannot run, and which warnings it was admitted with."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.cases import classify_stored
from webhook.admission.decide import decide
from webhook.checks.limits import check_maxima
from webhook.checks.templates import check_limit_ranges, check_pod_security
from webhook.gangs.demand import demands_of
from webhook.gangs.gang import Gang
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.codes import TPU_NOT_SPLIT, Topic, topic_of
from webhook.model.finding import Finding, Invalid, limit_findings
from webhook.model.kinds import Kind
from webhook.model.record import is_admitted, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, put
from webhook.plan.pasted import without_pasted_edits
from webhook.plan.plan import Plan
from webhook.policy.namespace import AUDIT, read_namespace_of
from webhook.policy.queue_limits import find_limits
from webhook.tpu.split import ANNOUNCEMENTS
from webhook.workloads.kinds.pod import as_submitted
from webhook.workloads.workload import Workload

STOPS_A_WORKLOAD = Topic.EXISTS | Topic.SIZE | Topic.TEMPLATE


def check_stored(
    kind: Kind,
    obj: Json,
    cache: Cache,
    settings: Settings,
    gangs: Sequence[Gang] | None = None,
    topics: Topic = STOPS_A_WORKLOAD,
) -> list[Finding]:
    """Return the errors that hold a workload back, in the queue that it was admitted to.

    `gangs` are those that still have to be placed. By default they are all of its gangs, with all of their pods.
    """
    try:
        workload, namespace = workloads.read(kind, obj, cache), read_namespace_of(obj, cache, settings)
        case = classify_stored(workload, record_of(obj), namespace, cache, settings)
        plan = case.plan(case.resolve())
        if gangs is not None and (plan.gangs or not gangs) and kueue.at_its_smallest(workload, cache) is workload:
            plan = replace(plan, gangs=tuple(gangs), demands=tuple(demands_of(gangs, workload.roles)))
        # A change to the allow-lists stops no workload that exists, although a fix still suggests only allowed queues.
        if namespace.allowed_queues is not None or namespace.allowed_classes is not None:
            allowed = None if namespace.allowed_queues is None else namespace.allowed_queues | {plan.queue.name}
            plan = replace(plan, namespace=replace(namespace, allowed_queues=allowed, allowed_classes=None))
        findings = limit_findings(case.check(plan, topics))
    except Invalid as invalid:
        return list(invalid.findings)
    return [finding for finding in findings if finding.severity == "error" and topic_of(finding.code) in topics]


def check_namespace_rules(workload: Workload, cache: Cache, settings: Settings) -> list[Finding]:
    """Return the warnings about LimitRanges and Pod Security, either of which can explain why pods are missing."""
    plan = _plan_stored(workload, cache, settings)
    return list(limit_findings(chain(check_limit_ranges(plan), check_pod_security(plan))))


def find_exceeded_limits(workload: Workload, queue: str, cache: Cache, settings: Settings) -> list[Finding]:
    """Return the size limits of a queue that a stored workload is above, unless it was admitted to that queue."""
    if not (record := record_of(workload.obj)) or record.policy.queue == queue:
        return []
    plan = _plan_stored(workload, cache, settings)
    unjoined = without_pasted_edits(workload)  # Its group may still be in the queue that it is about to leave.
    limits = find_limits(unjoined, record.policy.scheduler, queue, plan.namespace, cache, settings)
    plan = replace(plan, limits=[level for level in limits if level is not plan.namespace.limits])
    return [finding for finding in check_maxima(plan) if finding.code == codes.ABOVE_SIZE_LIMIT]


def warnings_for(kind: Kind, stored: Json, cache: Cache, settings: Settings) -> list[Finding]:
    """Return the warnings, with those about a TPU split first."""
    submitted = put(as_submitted(stored), ("status",), None)
    decision = decide(kind, submitted, cache, settings)
    warnings = decision.warnings
    if not is_admitted(stored) and decision.mode != AUDIT:  # It was stored unchanged, so nothing was split.
        warnings = [finding for finding in warnings if finding.code not in ANNOUNCEMENTS]
    record = record_of(stored)
    if record and record.roles and all(role.split for role in record.roles.values()):
        # An earlier release split more pods.
        warnings = [finding for finding in warnings if finding.code != TPU_NOT_SPLIT]
    return sorted(warnings, key=lambda finding: finding.code not in ANNOUNCEMENTS)


def _plan_stored(workload: Workload, cache: Cache, settings: Settings) -> Plan:
    namespace = read_namespace_of(workload.obj, cache, settings)
    case = classify_stored(workload, record_of(workload.obj), namespace, cache, settings)
    return case.plan(case.resolve())
