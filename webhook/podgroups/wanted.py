"""From a stored workload to the PodGroups that it wants. The controller, `check` and `status` all use this."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.gangs.stages import Stages, has_stages
from webhook.gangs.submission import Queue
from webhook.kueue.mirror import capability_due, mirror_for
from webhook.model import keys
from webhook.model.cache import Cache, found
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, total
from webhook.model.record import Policy, Record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME, GroupInputs, Groups
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import pod
from webhook.workloads.workload import PodsLeft, Workload

_MOST_OWNERS = 2  # Ray's clean-up Job belongs to a RayCluster, which belongs to a RayJob.


class StoredWorkload(Struct, frozen=True):
    workload: Workload
    record: Record
    parts: Sequence[Json] = ()  # A JobSet's Jobs, the pods that an operator made, or all the Pods of a `group`.


class WantedGroup(Struct, frozen=True):
    ref: Ref
    manifest: Json
    gang: Gang
    reserves_ahead: bool  # Whether it reserves room for pods that do not exist yet, which keeps it from deadlocking.


class WantedGang(Struct, frozen=True):
    gang: Gang
    live: bool  # Whether it has pods to run now. Only a live gang's group may exist.
    group: WantedGroup | None  # This is None under a scheduler that has no PodGroups.


def wanted_gangs(stored: StoredWorkload, cache: Cache, settings: Settings) -> list[WantedGang]:
    """List a workload's gangs. A live one is counted as it is now, and any other as it will be when it starts."""
    workload, record = stored.workload, stored.record
    left = pods_left(stored)
    # A role from which no pod can be made would keep the others from ever being placed again.
    never: PodsLeft = {name: {} for name, role in record.roles.items() if role.invalid and record.policy.gang}
    gangs = gangs_of(workload, record.groups, record.policy.gang, cache, {**workload.all_pods, **left, **never})
    if workload.group and stored.parts:
        gangs = tuple(_measured(gang, stored, cache) for gang in gangs)
    live = {gang.name for gang in gangs if any(member.role.name in left for member in gang.members)}
    scheduler = SCHEDULERS.get(record.policy.scheduler)
    if not gangs or not scheduler or not scheduler.groups:
        return [WantedGang(gang, gang.name in live, None) for gang in gangs]

    labels = kueue_labels(workload, cache)
    policy = replace(record.policy, queue=queue_now(record.policy, workload.namespace, labels, cache, settings))
    # Where Kueue holds the quota, a second reservation would be a gate that Kueue cannot see.
    reserves = settings.min_resources and not kueue.local_queue_of(labels, cache)
    later = _later_stages(stored, gangs, left, cache) if reserves and settings.reserve_later_stages else {}
    wanted = []
    for gang in gangs:
        reserved = total([(1, gang.resources), (1, later.get(gang.name, {}))]) if reserves else {}
        inputs = GroupInputs(workload, gang, policy, reserved, settings)
        wanted.append(WantedGang(gang, gang.name in live, _group(scheduler.groups, inputs, record.workload)))
    return wanted


def pods_left(stored: StoredWorkload) -> PodsLeft:
    workload, parts = stored.workload, stored.parts
    integration, scheduler = INTEGRATIONS[workload.kind], SCHEDULERS.get(stored.record.policy.scheduler)
    if not integration.pods_left or workload.elsewhere or workload.obj["metadata"].get("deletionTimestamp"):
        return {}
    if scheduler and integration.parts and integration.parts.label == keys.MEMBER:
        parts = [each for each in parts if scheduler.named_group(each) and not was_moved(each, stored.record)]
    return integration.pods_left(workload, parts)


def was_moved(pod: Json, record: Record) -> bool:
    """Return whether a pod names another scheduler or group than its workload's record does.

    An operator whose own gang scheduling is on does that to its pods. A group of ours would then stay empty.
    """
    scheduler, scheduler_name = SCHEDULERS.get(record.policy.scheduler), dig(pod, *SCHEDULER_NAME)
    if not scheduler or scheduler_name in NO_PREFERENCE:  # No operator gangs pods with the default scheduler.
        return False
    if scheduler_name != record.policy.scheduler_name:
        return True
    group = scheduler.named_group(pod)
    return bool(group and record.roles) and all(group != role.group for role in record.roles.values())


def mirror_of(
    policy: Policy, namespace: str, labels: Mapping[str, str], cache: Cache, settings: Settings
) -> Queue | None:
    """Return the queue that mirrors the workload's Kueue ClusterQueue, if there is one."""
    scheduler = SCHEDULERS.get(policy.scheduler)
    if not (scheduler and scheduler.queues and scheduler.queues.can_mirror):
        return None
    name = mirror_for(namespace, kueue.local_queue_of(labels, cache), cache, settings)
    return Queue(name, kueue.QUEUE_FIELD, mirror=partial(capability_due, name, cache)) if name else None


def queue_now(policy: Policy, namespace: str, labels: Mapping[str, str], cache: Cache, settings: Settings) -> str:
    """Kueue's label can change while a job is suspended, so a mirror is looked up each time and is never recorded."""
    mirror = mirror_of(policy, namespace, labels, cache, settings)
    return mirror.name if mirror else policy.queue


def kueue_labels(workload: Workload, cache: Cache) -> Mapping[str, str]:
    """Return the labels that say whether Kueue manages a workload: its own, or those of an owner that it follows."""
    kind, obj, labels = workload.kind, workload.obj, workload.labels
    for _ in range(_MOST_OWNERS):
        claim = workloads.claim_of(kind, obj)
        if kueue.QUEUE_LABEL in labels or not claim or not (obj := found(cache, claim.owner.ref)):
            break
        kind, labels = claim.owner.ref.kind, labels_of(obj)
    return labels


def _measured(gang: Gang, stored: StoredWorkload, cache: Cache) -> Gang:
    """The Pods of a `group` need not be alike. Those that have not arrived yet are taken to be like the smallest."""
    defaults = defaults_in(cache, stored.workload.namespace)
    pods = list(filter(pod.is_active, stored.parts)) or stored.parts
    known = [(1, pod_requests(each, defaults, cache)) for each in pods]
    awaited = (max(gang.min_member - len(known), 0), least(known, 1))
    return replace(gang, resources=least([*known, awaited], gang.min_member))


def _later_stages(stored: StoredWorkload, gangs: Sequence[Gang], left: PodsLeft, cache: Cache) -> dict[str, Resources]:
    """Return what each gang reserves for the stages that will run beside it, by the gang's name."""
    workload, record = stored.workload, stored.record
    if not has_stages(workload.roles) or not INTEGRATIONS[workload.kind].reserves_later_stages:
        return {}
    stages = Stages(gangs_of(workload, record.groups, record.policy.gang, cache), workload.roles)
    waiting = [gang for gang in gangs if not any(member.role.name in left for member in gang.members)]
    waiting_names = {gang.name for gang in waiting}
    started = stages.set_of(left)
    reserved = stages.reservations([gang for gang in gangs if gang.name not in waiting_names], started)
    for gang in waiting:
        started |= stages.set_of(member.role.name for member in gang.members)
        reserved |= stages.reservations([gang], started)
    return reserved


def _group(groups: Groups, inputs: GroupInputs, identity: str) -> WantedGroup:
    workload, gang = inputs.workload, inputs.gang
    manifest = {
        "apiVersion": groups.kind.api_version,
        "kind": groups.kind.name,
        "metadata": {
            "name": gang.name,
            "namespace": workload.namespace,
            "labels": {**groups.labels(inputs), keys.POD_GROUP: gang.name},
            "annotations": {keys.WORKLOAD: identity},
        },
        "spec": {field: value for field, value in groups.spec(inputs).items() if value},
    }
    for_its_minimum = total((member.count, member.requests) for member in gang.members)
    reserves_ahead = not workload.group and bool(inputs.reserved) and inputs.reserved != for_its_minimum
    return WantedGroup(Ref(groups.kind, gang.name, workload.namespace), manifest, gang, reserves_ahead)
