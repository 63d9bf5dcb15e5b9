"""Labels and annotations that have no effect where they are."""

from collections.abc import Collection, Iterator, Mapping

from webhook.checks.groups import fix_min_member
from webhook.kueue import QUEUE_LABEL
from webhook.model import codes, keys, kinds
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.tree import Path, annotations_of, field_name, labels_of
from webhook.plan.plan import Plan
from webhook.policy.ignored_warnings import check_ignored_codes
from webhook.policy.namespace import Namespace
from webhook.policy.resolve import QUEUE_FIELD
from webhook.policy.unknown_keys import unknown_keys
from webhook.schedulers import GROUPS, SCHEDULERS
from webhook.schedulers.scheduler import Queues
from webhook.workloads.workload import Workload

_NOT_ON_JOB_TEMPLATES = dict.fromkeys(
    (keys.QUEUE_NAME, *(key for groups in GROUPS.values() for key in groups.pod_annotations)),
    "the workload or the pod template",
)


def check_spelling(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    yield from unknown_keys(_stray_keys(workload))
    yield from check_ignored_codes(workload.annotations, f"metadata.annotations[{keys.IGNORE_WARNINGS}]")
    for role in workload.roles:
        if role.job and role.job_path and (annotations := annotations_of(role.job)):
            yield from _check_places(annotations, _NOT_ON_JOB_TEMPLATES, role.origin, role.job_path)


def check_min_member_in_templates(plan: Plan) -> Iterator[Finding]:
    """This is not for a scheduler's own kinds, whose controller may read anything in a template."""
    for role in plan.workload.roles:
        if role.path and keys.MIN_MEMBER in annotations_of(role.pod):
            field = role.field("metadata", "annotations", keys.MIN_MEMBER)
            yield warning(codes.MISPLACED_KEY, field, "this has no effect here.", fix_min_member(plan.workload, [role]))


def check_queue_labels(plan: Plan) -> Iterator[Finding]:
    """Find a label that names a queue to which the workload will not go."""
    if keys.QUEUE in plan.workload.labels:
        yield from check_has_queues(plan.namespace, QUEUE_FIELD, plan.cache)
    elif plan.scheduler and plan.scheduler.queues and not plan.queue.is_own and not plan.own_groups:
        yield from _check_implied_queues(plan, plan.scheduler.queues)


def check_has_queues(namespace: Namespace, field: str, cache: Cache) -> Iterator[Finding]:
    """`field` names a queue, on the namespace or on one of its workloads."""
    scheduler = SCHEDULERS.get(namespace.scheduler)
    if not (scheduler and scheduler.queues):
        problem = f"this has no effect, because the namespace's scheduler {quoted(namespace.scheduler)} has no queues."
        fix = f" A job names its Kueue queue with the label {QUEUE_LABEL}." if cache.serves(kinds.LOCAL_QUEUE) else ""
        yield warning(codes.MISPLACED_KEY, field, problem, f"Remove it.{fix}")


def _check_implied_queues(plan: Plan, queues: Queues) -> Iterator[Finding]:
    """Many teams use such a label for other things. So it counts only if the queue that it implies exists."""
    for name, field in filter(None, (queues.chosen_for(plan.workload, role) for role in plan.workload.roles)):
        if name != plan.queue.name and queues.kind and look_up(plan.cache, Ref(queues.kind, name)):
            problem = f"Gangkeeper takes no queue from this label, so the job goes to {quoted(plan.queue.name)}."
            fix = f"To use queue {quoted(name)}, name it in the label {keys.QUEUE}."
            yield warning(codes.KAI_KEY_IGNORED, field, problem, fix)


def _stray_keys(workload: Workload) -> Iterator[tuple[str, str]]:
    for key in workload.labels:
        if key not in keys.WORKLOAD_LABELS and not (key == keys.GROUP and workload.group):
            yield key, "metadata.labels"
    for key in workload.annotations:
        if key != keys.IGNORE_WARNINGS:
            yield key, "metadata.annotations"
    for role in workload.roles:
        for template, path in ((role.pod, role.path), (role.job, role.job_path)):
            for key, value in labels_of(template).items() if template and path else ():
                if key.startswith(keys.PREFIX) and value != workload.labels.get(key):
                    yield key, role.origin + field_name((*path, "metadata", "labels"))


def _check_places(annotations: Collection[str], places: Mapping[str, str], origin: str, at: Path) -> Iterator[Finding]:
    for key in filter(places.__contains__, annotations):
        field = origin + field_name((*at, "metadata", "annotations", key))
        yield warning(
            codes.MISPLACED_KEY, field, "this has no effect here.", f"Move it to the annotations of {places[key]}."
        )
