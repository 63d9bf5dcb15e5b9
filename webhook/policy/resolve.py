"""Resolves labels to a policy. A workload's own value overrides its runtime's, its namespace's and the chart's."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from webhook.gangs.submission import Queue
from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.record import Policy
from webhook.model.settings import SWITCH, Settings
from webhook.model.tree import Json, annotations_of, field_name, labels_of
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import check_own_scheduling, check_supported
from webhook.schedulers import NONE, SCHEDULERS
from webhook.schedulers.scheduler import Queues
from webhook.tpu.split import has_chosen
from webhook.workloads import INTEGRATIONS, may_split
from webhook.workloads.workload import Role, Workload

QUEUE_FIELD = f"metadata.labels[{keys.QUEUE}]"
_SPLIT_FIELD = f"metadata.labels[{keys.PARALLEL_CONTAINERS}]"


class ResolvedPolicy(Struct, frozen=True):
    policy: Policy
    queue: Queue
    names_queue: bool  # Whether the workload itself names the queue, and not its namespace.
    insists_on_split: bool
    findings: list[Finding]


def resolve_policy(workload: Workload, namespace: Namespace, cache: Cache, settings: Settings) -> ResolvedPolicy:
    findings: list[Finding] = []
    # The pod of some other controller rarely needs its namespace's scheduler, so a mistake there must not stop it.
    of_namespace = [] if workload.controlled else findings
    name = NONE if workload.elsewhere else _installed_scheduler(namespace, cache, settings, of_namespace)
    scheduler = SCHEDULERS.get(name)
    queues = scheduler.queues if scheduler else None

    named = queues_named_by(workload, queues)
    default = settings[queues.default] if queues and queues.default else settings.queue
    queue = (named or namespace.queues or (Queue(default, QUEUE_FIELD),))[0]
    if queues:
        (findings if named else of_namespace).extend(_queue_mistakes(named or namespace.queues))

    scheduler_name, priority_class, options = "", namespace.priority_class, None
    if scheduler:
        scheduler_name = scheduler.scheduler_name(settings, queue.name)
    if scheduler and not workload.controlled:
        outside = [*check_supported(workload, scheduler, namespace)]
        outside += check_own_scheduling(workload, scheduler_name, namespace)
        findings += outside
        if outside and not workload.explicit_group:
            name, scheduler_name, priority_class = NONE, "", ""
        elif scheduler.groups:
            options, mistakes = scheduler.groups.options(workload)
            findings += mistakes

    gang = _switch(workload, keys.GANG, findings) or namespace.gang
    split, insists = _parallel_containers(workload, namespace, findings)
    policy = Policy(
        scheduler=name,
        scheduler_name=scheduler_name,
        queue=queue.name,
        priority_class=priority_class,
        gang=gang == "always" or (gang == "auto" and workload.gangs_by_default),
        parallel_containers=split,
        group_options=options,
    )
    return ResolvedPolicy(policy, queue, bool(named), insists, findings)


def queues_named_by(workload: Workload, queues: Queues | None) -> tuple[Queue, ...]:
    """List every mention of a queue in the object or, if it has none, in its runtime."""
    own = [Queue(*each) for each in workload.queues] + _mentions(workload.obj, workload.labels, "", queues)
    if workload.explicit_group and workload.explicit_group.names_queue:
        own.insert(0, Queue(workload.explicit_group.queue, "spec.queue"))
    in_templates = [queue for role in workload.roles if "metadata" in role.pod for queue in _in_template(role, queues)]
    if not workload.inherited:
        return (*own, *in_templates)
    origin = workload.roles[0].origin if workload.roles else ""
    return tuple(own or (*_mentions(workload.inherited, labels_of(workload.inherited), origin, queues), *in_templates))


def _installed_scheduler(namespace: Namespace, cache: Cache, settings: Settings, findings: list[Finding]) -> str:
    scheduler = SCHEDULERS.get(namespace.scheduler)
    if not scheduler or scheduler.is_installed(cache, settings):
        return namespace.scheduler
    field, missing = namespace.field("labels", keys.SCHEDULER), f"{quoted(namespace.scheduler)} is not installed"
    if namespace.names_scheduler:
        fix = "Have it installed, or have this label changed."
        findings.append(
            error(codes.SCHEDULER_NOT_INSTALLED, field, f"scheduler {missing}.", fix, scheduler.evidence(settings))
        )
    else:
        problem = f"the default scheduler {missing}, so pods are not ganged."
        fix = 'Have it installed, or have this label set to "none".'
        findings.append(warning(codes.DEFAULT_SCHEDULER_NOT_INSTALLED, field, problem, fix))
    return NONE


def _parallel_containers(workload: Workload, namespace: Namespace, findings: list[Finding]) -> tuple[str, bool]:
    """Return the switch for the TPU split, and whether the workload itself insists on a split."""
    own = _switch(workload, keys.PARALLEL_CONTAINERS, findings)
    switch = own or namespace.parallel_containers
    if switch == "auto" and (workload.controlled or has_chosen(workload)):
        return "never", False
    if may_split(workload):
        return switch, own == "always"
    if own == "always" and not workload.controlled and not INTEGRATIONS[workload.kind].has_explicit_group:
        problem = f"the pods of a {workload.kind.name} are never split, so this has no effect."
        findings.append(warning(codes.TPU_NOT_SPLIT, _SPLIT_FIELD, problem, "Remove this label."))
    return "never", False


def _switch(workload: Workload, key: str, findings: list[Finding]) -> str | None:
    value = workload.labels.get(key, labels_of(workload.inherited).get(key))
    if value is None or value.lower() in SWITCH:
        return value and value.lower()
    problem = f"{quoted(value)} is not valid."
    findings.append(error(codes.INVALID_LABEL, f"metadata.labels[{key}]", problem, f"Use {listed(SWITCH)}."))
    return None


def _mentions(holder: Json, labels: Mapping[str, str], origin: str, queues: Queues | None) -> list[Queue]:
    annotation = annotations_of(holder).get(keys.QUEUE_NAME)
    spellings = [(labels.get(keys.QUEUE), QUEUE_FIELD), (annotation, f"metadata.annotations[{keys.QUEUE_NAME}]")]
    spellings += [(name, field_name(path)) for path, name in queues.named_in(holder)] if queues else ()
    return [Queue(name, origin + field) for name, field in spellings if name is not None]


def _in_template(role: Role, queues: Queues | None) -> Iterator[Queue]:
    if (name := annotations_of(role.pod).get(keys.QUEUE_NAME)) is not None:
        yield Queue(name, role.field("metadata", "annotations", keys.QUEUE_NAME))
    for path, name in queues.named_in(role.pod) if queues else ():
        yield Queue(name, role.field(*path))


def _queue_mistakes(mentions: tuple[Queue, ...]) -> Iterator[Finding]:
    for queue in mentions:
        if not queue.name:
            yield error(codes.INVALID_LABEL, queue.field, "the queue's name is empty.", "Name a queue, or remove this.")
        elif (first := mentions[0]).name and queue.name != first.name:
            problem = f"this names queue {quoted(queue.name)}, but {first.field} names {quoted(first.name)}."
            yield error(codes.TWO_QUEUES, queue.field, problem, "Keep one of them.")
