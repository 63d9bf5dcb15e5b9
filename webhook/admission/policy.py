"""From labels to choices. A workload's own value beats its runtime's, then its namespace's, then the chart's."""

from collections.abc import Iterator

from msgspec import Struct

from webhook.admission.namespace import Namespace
from webhook.gangs.submission import Queue
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.record import Policy
from webhook.model.settings import SWITCH, Settings
from webhook.model.tree import annotations_of, dig, field_name, labels_of
from webhook.schedulers import SCHEDULERS, Scheduler, is_installed
from webhook.tpu.split import has_chosen
from webhook.workloads.workload import Role, Workload

NONE = "none"
NO_PREFERENCE = (None, "", "default-scheduler")
QUEUE_FIELD = f"metadata.labels[{keys.QUEUE}]"


class ResolvedPolicy(Struct, frozen=True):
    policy: Policy
    queue: Queue
    names_queue: bool  # The workload itself does, not its namespace.
    insists_on_split: bool
    findings: list[Finding]


def resolve_policy(workload: Workload, namespace: Namespace, cache: Cache, settings: Settings) -> ResolvedPolicy:
    findings: list[Finding] = []
    # Another controller's pod gets no scheduler or queue from its namespace, so a slip there must not stop it.
    slips = [] if workload.controlled else findings
    name = NONE if workload.elsewhere else _installed_scheduler(namespace, cache, settings, slips)
    scheduler = SCHEDULERS.get(name)

    named = _queues_named_by(workload, scheduler)
    queue = (named or namespace.queues or (Queue(settings.queue, QUEUE_FIELD),))[0]
    if scheduler and scheduler.HAS_QUEUES:
        (findings if named else slips).extend(_queue_mistakes(named or namespace.queues))

    scheduler_name, priority_class, topology = "", namespace.priority_class, None
    if scheduler:
        scheduler_name = scheduler.scheduler_name(settings, queue.name)
    if scheduler and (foreign := list(_other_scheduling(workload, scheduler_name, namespace))):
        findings += foreign
        name, scheduler_name, priority_class = NONE, "", ""
    elif scheduler and scheduler.GROUPS and scheduler.GROUPS.topology:
        topology, mistakes = scheduler.GROUPS.topology({**annotations_of(workload.inherited), **workload.annotations})
        findings += mistakes

    gang = _switch(workload, keys.GANG, findings) or namespace.gang
    own_split = _switch(workload, keys.PARALLEL_CONTAINERS, findings)
    split = own_split or namespace.parallel_containers
    policy = Policy(
        scheduler=name,
        scheduler_name=scheduler_name,
        queue=queue.name,
        priority_class=priority_class,
        gang=gang == "always" or (gang == "auto" and workload.gangs_by_default),
        parallel_containers="never" if split == "auto" and (workload.controlled or has_chosen(workload)) else split,
        topology=topology,
    )
    return ResolvedPolicy(policy, queue, bool(named), own_split == "always", findings)


def _installed_scheduler(namespace: Namespace, cache: Cache, settings: Settings, findings: list[Finding]) -> str:
    scheduler = SCHEDULERS.get(namespace.scheduler)
    if not scheduler or is_installed(scheduler, cache, settings):
        return namespace.scheduler
    field, missing = namespace.field("labels", keys.SCHEDULER), f"{quoted(namespace.scheduler)} is not installed"
    if namespace.names_scheduler:
        message = f"scheduler {missing}. Have it installed, or this label changed."
        findings.append(error("SchedulerNotInstalled", field, message, scheduler.evidence(settings)))
    else:
        message = f'the default scheduler {missing}, so pods are not ganged. Have it installed, or this set to "none".'
        findings.append(warning("DefaultSchedulerNotInstalled", field, message))
    return NONE


def _switch(workload: Workload, key: str, findings: list[Finding]) -> str | None:
    value = workload.labels.get(key, labels_of(workload.inherited).get(key))
    if value is None or value.lower() in SWITCH:
        return value and value.lower()
    message = f"{quoted(value)} is not valid. Use {listed(SWITCH)}."
    findings.append(error("InvalidLabel", f"metadata.labels[{key}]", message))
    return None


def _queues_named_by(workload: Workload, scheduler: Scheduler | None) -> tuple[Queue, ...]:
    """Every mention of a queue in the object or, failing that, in its runtime."""
    own = _mentions(workload.labels.get(keys.QUEUE), workload.annotations.get(keys.QUEUE_NAME), "")
    if workload.explicit_group and workload.explicit_group.queue != "default":
        own.insert(0, Queue(workload.explicit_group.queue, "spec.queue"))
    in_templates = [queue for role in workload.roles for queue in _in_template(role, scheduler)]
    if not workload.inherited:
        return (*own, *in_templates)
    labels, annotations = labels_of(workload.inherited), annotations_of(workload.inherited)
    origin = workload.roles[0].origin if workload.roles else ""
    return tuple(own or (*_mentions(labels.get(keys.QUEUE), annotations.get(keys.QUEUE_NAME), origin), *in_templates))


def _mentions(label: str | None, annotation: str | None, origin: str) -> list[Queue]:
    spellings = ((label, QUEUE_FIELD), (annotation, f"metadata.annotations[{keys.QUEUE_NAME}]"))
    return [Queue(name, origin + field) for name, field in spellings if name is not None]


def _in_template(role: Role, scheduler: Scheduler | None) -> Iterator[Queue]:
    if (name := annotations_of(role.pod).get(keys.QUEUE_NAME)) is not None:
        yield Queue(name, role.field("metadata", "annotations", keys.QUEUE_NAME))
    if scheduler and (mention := scheduler.named_queue(role.pod)):
        yield Queue(mention[1], role.field("metadata", "annotations", mention[0]))


def _queue_mistakes(mentions: tuple[Queue, ...]) -> Iterator[Finding]:
    for queue in dict.fromkeys(mentions):
        if not queue.name:
            yield error("InvalidLabel", queue.field, "the queue's name is empty. Name a queue, or remove this.")
        elif mentions[0].name and queue.name != mentions[0].name:
            message = (
                f"this names queue {quoted(queue.name)}, but {mentions[0].field} names {quoted(mentions[0].name)}."
            )
            yield error("TwoQueues", queue.field, f"{message} Keep one of them.")


def _other_scheduling(workload: Workload, ours: str, namespace: Namespace) -> Iterator[Finding]:
    """A workload may bring its own scheduling, unless that would take it out of the queues it is held to."""
    if workload.controlled or workload.explicit_group:
        return
    for role in workload.roles:
        spec = role.pod["spec"]
        if spec.get("schedulerName") not in (*NO_PREFERENCE, ours):
            field, what = role.field("spec", "schedulerName"), f"scheduler {quoted(spec['schedulerName'])}"
        elif native := next((key for key in ("schedulingGroup", "workloadRef") if spec.get(key) is not None), None):
            field, what = role.field("spec", native), "Kubernetes' own gang scheduling"
        elif dig(role.job, "spec", "scheduling") is not None:
            field = role.origin + field_name((*role.job_path, "spec", "scheduling"))
            what = "Kubernetes' own gang scheduling"
        else:
            continue
        if namespace.allowed_queues is None:
            message = (
                f"this asks for {what}, so the job gets no queue or gang from {quoted(ours)}. Remove it for those."
            )
            yield warning("OwnScheduling", field, message)
        else:
            message = f"{what} would take the job out of this namespace's queues. Remove this field."
            yield error("OwnSchedulingNotAllowed", field, message)
