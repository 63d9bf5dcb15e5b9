"""Limits that a platform team has set, and that do not hold."""

from collections.abc import Iterator

from webhook.doctor.namespaces import enrolled_namespaces, uses_local_queues
from webhook.kueue.mirror import has_mirror_label
from webhook.model import doctor_codes, keys, kinds
from webhook.model.cache import ABSENT, Cache, Missing, list_objects
from webhook.model.finding import Finding, error, listed, quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import parse_all
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.policy.namespace import Namespace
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
    yield from _check_mirrors(cache)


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
