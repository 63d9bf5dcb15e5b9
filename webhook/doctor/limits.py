"""Limits and queues that a platform team has set, and that do not hold."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.checks.spelling import check_has_queues
from webhook.doctor.namespaces import enrolled_namespaces, schedulers_in_use, uses_local_queues
from webhook.kueue.mirror import has_mirror_label
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import ABSENT, Cache, Missing, list_objects
from webhook.model.finding import Finding, error, listed, quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import parse_all
from webhook.model.settings import Settings
from webhook.model.tree import annotations_of, dig, labels_of
from webhook.policy.limits import ANNOTATIONS, LABELS
from webhook.policy.namespace import Namespace
from webhook.policy.unknown_keys import unknown_keys
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import Scheduler


def check(cache: Cache, settings: Settings) -> Iterator[Finding]:
    for namespace in enrolled_namespaces(cache, settings):
        scheduler = SCHEDULERS.get(namespace.scheduler)
        has_queues = (scheduler and scheduler.queues) or uses_local_queues(namespace, cache, settings)
        if namespace.allowed_queues is not None and not has_queues:
            yield _allow_list_ignored(namespace)
        if scheduler and scheduler.takes_over:
            yield from _check_quotas(namespace, scheduler, cache)
        for queue in namespace.queues:
            yield from map(_as_error, check_has_queues(namespace, queue.field, cache))
    yield from map(_as_error, _check_queue_keys(cache, settings))
    yield from _check_local_queues(cache)
    yield from _check_mirrors(cache)


def _as_error(finding: Finding) -> Finding:
    return replace(finding, severity="error")


def _check_queue_keys(cache: Cache, settings: Settings) -> Iterator[Finding]:
    """Find the labels and annotations of queues that are misspelt, or that are written as the other of the two."""
    of_schedulers = (scheduler.queues.kind for scheduler in schedulers_in_use(cache, settings) if scheduler.queues)
    for kind in filter(None, (*of_schedulers, kinds.CLUSTER_QUEUE)):
        for queue in list_objects(cache, kind):
            at = f"{kind.name}[{queue['metadata']['name']}].metadata"
            yield from unknown_keys(((key, f"{at}.labels") for key in labels_of(queue)), (*LABELS, keys.MIRROR))
            yield from unknown_keys(((key, f"{at}.annotations") for key in annotations_of(queue)), ANNOTATIONS)


def _check_local_queues(cache: Cache) -> Iterator[Finding]:
    for queue in list_objects(cache, kinds.LOCAL_QUEUE):
        for key in sorted({*labels_of(queue), *annotations_of(queue)} & {*LABELS, *ANNOTATIONS}):
            problem, fix = f"{key} has no effect on a LocalQueue.", "Move it to the ClusterQueue or to the namespace."
            yield error(codes.MISPLACED_KEY, str(Ref.to(kinds.LOCAL_QUEUE, queue)), problem, fix)


def _allow_list_ignored(namespace: Namespace) -> Finding:
    subject = namespace.field("annotations", keys.ALLOWED_QUEUES)
    problem = f"scheduler {quoted(namespace.scheduler)} has no queues, so this list keeps no job within a quota."
    fix = "Remove it and limit the namespace with a ResourceQuota, or use a scheduler that has queues."
    if namespace.scheduler not in SCHEDULERS:
        fix += " If you install Kueue, the list names its LocalQueues."
    return error(doctor_codes.ALLOWED_QUEUES_IGNORED, subject, problem, fix)


def _check_quotas(namespace: Namespace, scheduler: Scheduler, cache: Cache) -> Iterator[Finding]:
    """A limit of zero holds, because every job that asks for the resource is above it."""
    for quota in list_objects(cache, kinds.RESOURCE_QUOTA, namespace.ref.name):
        limits = parse_all(dig(quota, "spec", "hard"))
        if resources := [name for name in scheduler.takes_over if limits.get(f"requests.{name}")]:
            problem = (
                f"under scheduler {quoted(scheduler.name)}, pods no longer ask Kubernetes for {listed(resources)}. "
                "So nothing adds up the namespace's jobs, and together they can use more than this quota."
            )
            fix = f"Give the namespace a queue of that size with {keys.ALLOWED_QUEUES}, and remove this limit."
            yield error(doctor_codes.QUOTA_NOT_ENFORCED, str(Ref.to(kinds.RESOURCE_QUOTA, quota)), problem, fix)


def _check_mirrors(cache: Cache) -> Iterator[Finding]:
    for queue in filter(has_mirror_label, list_objects(cache, kinds.QUEUE)):
        name = queue["metadata"]["name"]
        source = cache.get(Ref(kinds.CLUSTER_QUEUE, name))
        if source is ABSENT:
            cause, repair = "does not exist", "Create the ClusterQueue again"
        elif not isinstance(source, Missing) and not has_mirror_label(source):
            cause, repair = f"no longer has the label {keys.MIRROR}=true", "Label the ClusterQueue again"
        else:
            continue
        problem = f"it mirrors ClusterQueue {quoted(name)}, which {cause}, so its quota is no longer kept in sync."
        fix = f"{repair}. Or delete this Queue once it is empty, or remove its label to manage it yourself."
        yield error(doctor_codes.MIRROR_ORPHANED, str(Ref.to(kinds.QUEUE, queue)), problem, fix)
