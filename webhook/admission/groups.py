"""The PodGroups that a workload wants. `check` shows these, and the controller makes them."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from webhook import workloads
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.gangs.stages import with_later_stages
from webhook.model import keys, kinds
from webhook.model.cache import Cache, found
from webhook.model.kinds import Kind
from webhook.model.quantity import render_all
from webhook.model.record import Policy, Record
from webhook.model.settings import Settings
from webhook.model.tree import Json, labels_of
from webhook.quotas import kueue
from webhook.quotas.mirror import mirror_for
from webhook.schedulers import SCHEDULERS, volcano
from webhook.workloads import pod
from webhook.workloads.workload import Workload, owner_of


def mirror_of(
    policy: Policy, namespace: str, labels: Mapping[str, str], cache: Cache, settings: Settings
) -> str | None:
    if SCHEDULERS.get(policy.scheduler) is not volcano:
        return None
    return mirror_for(namespace, kueue.local_queue_of(labels, cache), cache, settings)


def queue_now(policy: Policy, namespace: str, labels: Mapping[str, str], cache: Cache, settings: Settings) -> str:
    """Kueue's label can change while a job is suspended, so a mirror is never recorded."""
    return mirror_of(policy, namespace, labels, cache, settings) or policy.queue


def kueue_labels(workload: Workload, cache: Cache) -> Mapping[str, str]:
    """The labels that say whether a workload is Kueue's: its own, or its TrainJob's."""
    owner = owner_of(workload.obj)
    if kueue.QUEUE_LABEL in workload.labels or not owner or owner.ref.kind is not kinds.TRAIN_JOB:
        return workload.labels
    return labels_of(found(cache, owner.ref))


def live_gangs(
    workload: Workload, record: Record, parts: Sequence[Json], cache: Cache, *, reserving: bool = False
) -> Sequence[Gang]:
    """The gangs of a stored workload that have pods to run now. `parts` are its Jobs, or its group's Pods."""
    if workload.elsewhere or workload.obj["metadata"].get("deletionTimestamp"):
        return ()
    groups = {name: role.group for name, role in record.roles.items() if role.group}
    left = workloads.RUNNERS[workload.kind].pods_left(workload, parts)
    gangs = gangs_of(workload, groups, record.policy.gang, cache, left)
    if workload.group:
        return [measured(gang, list(filter(pod.is_active, parts)), workload.namespace, cache) for gang in gangs]
    if reserving:
        return with_later_stages(gangs, gangs_of(workload, groups, record.policy.gang, cache), workload.roles, left)
    return gangs


def each_as_it_starts(gangs: Sequence[Gang], workload: Workload, settings: Settings) -> Iterator[Gang]:
    """What `live_gangs` will give for each gang in its turn."""
    started: list[str] = []
    for gang in gangs:
        started += gang.counts
        yield from (
            with_later_stages([gang], gangs, workload.roles, started) if settings.reserve_later_stages else [gang]
        )


def measured(gang: Gang, pods: Sequence[Json], namespace: str, cache: Cache) -> Gang:
    """A group's Pods need not be alike. Those that have not arrived yet are taken to be like the smallest."""
    defaults = defaults_in(cache, namespace)
    known = [(1, pod_requests(each, defaults, cache)) for each in pods]
    awaited = (max(gang.min_member - len(known), 0), least(known, 1))
    return replace(gang, resources=least([*known, awaited], gang.min_member))


def pod_groups(
    workload: Workload, identity: str, policy: Policy, gangs: Sequence[Gang], cache: Cache, settings: Settings
) -> list[tuple[Kind, Json]]:
    scheduler = SCHEDULERS.get(policy.scheduler)
    if not gangs or not scheduler or not (groups := scheduler.GROUPS):
        return []
    labels = kueue_labels(workload, cache)
    policy = replace(policy, queue=queue_now(policy, workload.namespace, labels, cache, settings))
    # Where Kueue holds the quota, reserving it again would be a second gate that Kueue cannot see.
    reserves = settings.min_resources and not kueue.local_queue_of(labels, cache)

    def manifest(gang: Gang) -> Json:
        spec = groups.spec(gang, policy, settings) | {"minResources": reserves and render_all(gang.resources)}
        return {
            "apiVersion": groups.kind.api_version,
            "kind": groups.kind.name,
            "metadata": {
                "name": gang.name,
                "namespace": workload.namespace,
                "labels": {keys.POD_GROUP: gang.name},
                "annotations": {keys.WORKLOAD: identity},
            },
            "spec": {field: value for field, value in spec.items() if value},
        }

    return [(groups.kind, manifest(gang)) for gang in gangs]
