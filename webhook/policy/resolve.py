"""Resolves labels to a policy. A workload's own value overrides its runtime's, its namespace's and the chart's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.gangs.submission import Queue
from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.record import RULES, Policy
from webhook.model.settings import SWITCH, Settings
from webhook.model.tree import Json, annotations_of, field_name, labels_of
from webhook.policy import defaults
from webhook.policy.independence import find_independent_roles
from webhook.policy.limits import Limits
from webhook.policy.namespace import Namespace
from webhook.policy.recovery import check_recovery_timeout
from webhook.schedulers import NONE, SCHEDULERS
from webhook.schedulers.scheduler import Queues, Scheduler
from webhook.tpu.split import has_chosen
from webhook.workloads import may_split
from webhook.workloads.workload import Named, Role, Workload

QUEUE_FIELD = f"metadata.labels[{keys.QUEUE}]"
NO_POLICY = Policy(NONE, "", "", "", gang=False, parallel_containers="never", group_options=None, rules=RULES)


class Choices(NamedTuple):
    """A policy, with the queue that the workload is checked against, and the mistakes in the labels behind both."""

    policy: Policy
    queue: Queue
    findings: Sequence[Finding] = ()
    classes: Sequence[Named] = ()  # The classes that the workload names in its scheduler's own way.
    limits: Sequence[Limits] = ()
    split_roles: Sequence[str] | None = None  # For a child, these are the roles that its owner decided to split.


def choose_scheduler(
    namespace: Namespace, cache: Cache, settings: Settings, findings: list[Finding]
) -> Scheduler | None:
    """Return the namespace's scheduler, if it has one and that is installed."""
    scheduler = SCHEDULERS.get(namespace.scheduler)
    if not scheduler or scheduler.is_installed(cache, settings):
        return scheduler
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
    return None


def choose_queue(
    workload: Workload, scheduler: Scheduler | None, namespace: Namespace, settings: Settings, findings: list[Finding]
) -> Queue:
    queues = scheduler.queues if scheduler else None
    mentions = queues_named_by(workload, queues) or namespace.queues
    if queues:
        findings += _queue_mistakes(mentions)
    return mentions[0] if mentions else choose_default_queue(queues, namespace, settings)


def choose_default_queue(queues: Queues | None, namespace: Namespace, settings: Settings) -> Queue:
    default = (queues and queues.default) or defaults.QUEUE
    return namespace.queues[0] if namespace.queues else Queue(settings[default], QUEUE_FIELD)


def resolve_policy(
    workload: Workload,
    scheduler: Scheduler | None,
    queue: Queue,
    namespace: Namespace,
    settings: Settings,
    findings: list[Finding],
) -> Policy:
    gang = _read_switch(workload, keys.GANG, findings) or namespace.gang
    split = _read_switch(workload, keys.PARALLEL_CONTAINERS, findings) or namespace.parallel_containers
    findings += check_recovery_timeout(workload.labels, f"metadata.labels[{keys.RECOVERY_TIMEOUT}]")
    independent = find_independent_roles(workload) if gang == "auto" else {}
    is_all_independent = bool(independent) and len(independent) == len(workload.roles)
    return Policy(
        scheduler=scheduler.name if scheduler else NONE,
        scheduler_name=scheduler.scheduler_name(settings, queue.name) if scheduler else "",
        queue=queue.name,
        priority_class=namespace.priority_class,
        gang=gang == "always" or (gang == "auto" and not is_all_independent),
        parallel_containers=split
        if may_split(workload) and not (split == "auto" and has_chosen(workload))
        else "never",
        group_options=None,
        rules=RULES,
        independent=independent,
        starts_small=bool(scheduler and scheduler.starts_small),
    )


def own_label(workload: Workload, key: str) -> str | None:
    """Return a label of the workload or, failing that, of its runtime."""
    return workload.labels.get(key, labels_of(workload.inherited).get(key))


def queues_named_by(workload: Workload, queues: Queues | None) -> tuple[Queue, ...]:
    """List every mention of a queue in the object or, if it has none, in its runtime."""
    own = [Queue(name, field, is_own=True) for name, field in workload.queues] + _mentions(
        workload.obj, workload.labels, "", queues
    )
    in_templates = [queue for role in workload.roles if "metadata" in role.pod for queue in _in_template(role, queues)]
    if not workload.inherited:
        return (*own, *in_templates)
    origin = workload.roles[0].origin if workload.roles else ""
    return tuple(own or (*_mentions(workload.inherited, labels_of(workload.inherited), origin, queues), *in_templates))


def _mentions(holder: Json, labels: Mapping[str, str], origin: str, queues: Queues | None) -> list[Queue]:
    annotation = annotations_of(holder).get(keys.QUEUE_NAME)
    spellings = [(labels.get(keys.QUEUE), QUEUE_FIELD), (annotation, f"metadata.annotations[{keys.QUEUE_NAME}]")]
    spellings += [(name, field_name(path)) for path, name in queues.named_in(holder)] if queues else ()
    return [Queue(name, origin + field, is_own=True) for name, field in spellings if name is not None]


def _in_template(role: Role, queues: Queues | None) -> Iterator[Queue]:
    if (name := annotations_of(role.pod).get(keys.QUEUE_NAME)) is not None:
        yield Queue(name, role.field("metadata", "annotations", keys.QUEUE_NAME), is_own=True)
    for path, name in queues.named_in(role.pod) if queues else ():
        yield Queue(name, role.field(*path), is_own=True)


def _queue_mistakes(mentions: tuple[Queue, ...]) -> Iterator[Finding]:
    for queue in mentions:
        if not queue.name:
            yield error(codes.INVALID_LABEL, queue.field, "the queue's name is empty.", "Name a queue, or remove this.")
        elif (first := mentions[0]).name and queue.name != first.name:
            problem = f"this names queue {quoted(queue.name)}, but {first.field} names {quoted(first.name)}."
            yield error(codes.TWO_QUEUES, queue.field, problem, "Keep one of them.")


def _read_switch(workload: Workload, key: str, findings: list[Finding]) -> str | None:
    value = own_label(workload, key)
    if value is None or value.lower() in SWITCH:
        return value and value.lower()
    problem = f"{quoted(value)} is not valid."
    findings.append(error(codes.INVALID_LABEL, f"metadata.labels[{key}]", problem, f"Use {listed(SWITCH)}."))
    return None
