"""A scheduler's own kinds, such as a Volcano Job, specify their group themselves. Only a default queue is changed."""

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.decision import Decision
from webhook.checks import run_checks
from webhook.checks.request import Request
from webhook.gangs.submission import Queue
from webhook.model.cache import Cache, found
from webhook.model.record import Record, record_of, with_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of, put
from webhook.plan.plan import plan_for
from webhook.podgroups.wanted import queue_now
from webhook.policy.namespace import Namespace
from webhook.policy.resolve import resolve_policy
from webhook.schedulers import NONE
from webhook.workloads.workload import ExplicitGroup, Workload, owner_of

QUEUE = ("spec", "queue")


def decide_explicit_group(
    workload: Workload, group: ExplicitGroup, namespace: Namespace, cache: Cache, settings: Settings, only_guards: bool
) -> Decision:
    owner = owner_of(workload.obj)
    owner = owner if owner and owner.ref.kind in workloads.enabled(settings) else None
    stored = found(cache, owner.ref) if owner else {}
    stored = stored if owner and dig(stored, "metadata", "uid") == owner.uid else {}
    if owner and stored and workloads.INTEGRATIONS[owner.ref.kind].has_explicit_group and not workload.roles:
        asked = workloads.read(owner.ref.kind, stored, cache).explicit_group
        # A Volcano Job gets its PodGroup again at each restart, whatever has happened to its queue since.
        if asked and group.queue in (group.default_queue, asked.queue) and group.priority_class == asked.priority_class:
            return Decision(namespace.mode, _in_queue(workload.obj, group, asked.queue))

    resolved = resolve_policy(workload, namespace, cache, settings)
    governed = resolved.policy.scheduler == group.scheduler
    inherited = _recorded_queue(stored, group.scheduler, cache, settings) if stored else None
    queue = Queue(inherited, "spec.queue") if inherited and not group.names_queue else resolved.queue
    policy = replace(
        resolved.policy, scheduler=group.scheduler if governed else NONE, queue=queue.name, priority_class=""
    )
    plan = plan_for(workload, workload.identity, policy, queue, namespace, cache, settings)
    findings = run_checks(
        Request(plan, resolved, namespace, owner_passed_queue=queue.name == inherited), only_guards=only_guards
    )

    obj = workload.obj
    if governed and queue.name != group.queue:
        obj = with_record(put(obj, QUEUE, queue.name), Record(workload.identity, policy, {}))
    return Decision(namespace.mode, obj, findings, based_on=(owner.ref,) if owner and not stored else ())


def in_default_queue(obj: Json, group: ExplicitGroup, record: Record) -> Json:
    """Return the object as it was before Gangkeeper chose its queue."""
    return put(obj, QUEUE, group.default_queue) if dig(obj, *QUEUE) == record.policy.queue else obj


def _in_queue(obj: Json, group: ExplicitGroup, queue: str) -> Json:
    return obj if group.queue == queue else put(obj, QUEUE, queue)


def _recorded_queue(owner: Json, scheduler: str, cache: Cache, settings: Settings) -> str | None:
    record = record_of(owner)
    if not record or record.policy.scheduler != scheduler:
        return None
    return queue_now(record.policy, owner["metadata"].get("namespace") or "", labels_of(owner), cache, settings)
