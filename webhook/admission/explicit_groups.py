"""Volcano's own kinds, which declare their group themselves. Only the `default` queue is ever changed."""

from msgspec.structs import replace

from webhook.admission.checks.priority import check_priority
from webhook.admission.checks.queue import check_usable
from webhook.admission.checks.resources import check_resources
from webhook.admission.children import stored_owner
from webhook.admission.decision import Decision
from webhook.admission.groups import queue_now
from webhook.admission.namespace import Namespace
from webhook.admission.policy import resolve_policy
from webhook.admission.spelling import check_spelling
from webhook.gangs.demand import explicit_demand
from webhook.gangs.submission import Queue, Submission
from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.record import Record, record_of, with_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of, put
from webhook.quotas import resource_quota
from webhook.schedulers import SCHEDULERS, volcano
from webhook.workloads import READERS
from webhook.workloads.workload import ExplicitGroup, Workload, owner_of

QUEUE = ("spec", "queue")
DEFAULT = "default"


def decide_explicit_group(
    workload: Workload, explicit_group: ExplicitGroup, namespace: Namespace, cache: Cache, settings: Settings
) -> Decision:
    owner = owner_of(workload.obj)
    owner = owner if owner and owner.ref.kind in READERS else None
    stored = stored_owner(owner, cache) if owner else None
    if owner and owner.ref.kind is kinds.VOLCANO_JOB and stored and (obj := _as_its_job_asks(workload, stored)):
        return Decision(namespace.mode, obj)

    resolved = resolve_policy(workload, namespace, cache, settings)
    findings = [
        *resolved.findings,
        *check_priority(workload, "", namespace, cache),
        *check_resources(workload, cache),
        *check_spelling(workload),
    ]
    if SCHEDULERS.get(resolved.policy.scheduler) is not volcano:
        return Decision(namespace.mode, workload.obj, tuple(findings))

    inherited = _queue_of(stored, cache, settings) if stored else None
    queue = Queue(inherited, "spec.queue") if inherited and explicit_group.queue == DEFAULT else resolved.queue
    if queue.name and queue.name != inherited:  # Its owner was admitted to that one, whatever has changed since.
        demands = (explicit_demand(workload, explicit_group, cache),)
        submission = Submission(workload, True, (), demands, queue, cache, settings)
        findings += [*check_usable(volcano, submission, namespace), *resource_quota.check(submission)]

    obj = workload.obj
    if queue.name != explicit_group.queue:
        record = Record(workload.identity, replace(resolved.policy, queue=queue.name, priority_class=""), {})
        obj = with_record(put(obj, QUEUE, queue.name), record)
    return Decision(namespace.mode, obj, tuple(findings), based_on=(owner.ref,) if owner and not stored else ())


def in_default_queue(obj: Json, record: Record) -> Json:
    """The object as it was before we chose its queue."""
    return put(obj, QUEUE, DEFAULT) if dig(obj, *QUEUE) == record.policy.queue else obj


def _as_its_job_asks(group: Workload, job: Json) -> Json | None:
    """Volcano makes its Job's group again at each restart. None if this is not that group."""
    queue, priority_class = dig(job, *QUEUE) or DEFAULT, dig(job, "spec", "priorityClassName") or ""
    explicit_group = group.explicit_group if group.kind is kinds.VOLCANO_GROUP else None
    if (
        not explicit_group
        or explicit_group.queue not in (DEFAULT, queue)
        or explicit_group.priority_class != priority_class
    ):
        return None
    return group.obj if explicit_group.queue == queue else put(group.obj, QUEUE, queue)


def _queue_of(owner: Json, cache: Cache, settings: Settings) -> str | None:
    record = record_of(owner)
    if not record or SCHEDULERS.get(record.policy.scheduler) is not volcano:
        return None
    return queue_now(record.policy, owner["metadata"].get("namespace") or "", labels_of(owner), cache, settings)
