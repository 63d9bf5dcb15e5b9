"""From a stored workload to the PodGroups that it wants. The controller, `check` and `status` all use this."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.gangs.gang import Gang, gangs_of, least
from webhook.gangs.recorded import apply_policy
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.kueue.managed import find_admission
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Record, is_admitted, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig, labels_of, put
from webhook.podgroups.queue import queue_of
from webhook.podgroups.reserved import reserve
from webhook.podgroups.unattended import is_unattended
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.kai import SUBGROUP_NAME
from webhook.schedulers.scheduler import SCHEDULER_NAME, GroupInputs, Groups
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import pod
from webhook.workloads.origins import guess_role
from webhook.workloads.workload import PodsLeft, Role, Workload

_CLASS = ("spec", "priorityClassName")
_ORIGIN = ("annotations", keys.WORKLOAD)


class StoredWorkload(Struct, frozen=True):
    workload: Workload
    record: Record
    parts: Sequence[Json] = ()  # A JobSet's Jobs, the pods that an operator made, or all the Pods of a `group`.
    peers: Sequence[Workload] = ()  # The restored Pods and Jobs that share its groups.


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
    record = stored.record
    unnamed = [name for name, role in record.roles.items() if any(change.path == _CLASS for change in role.changes)]
    workload = apply_policy(stored.workload, record.policy, cache, unnamed)
    left = pods_left(stored)
    counts = {**workload.all_pods, **left, **_absent_roles(workload, record)}
    gangs = gangs_of(workload, record.groups, record.policy.gang, cache, counts)
    if workload.group and stored.parts:
        gangs = tuple(_measure(gang, stored, cache) for gang in gangs)
    live = {gang.name for gang in gangs if any(member.role.name in left for member in gang.members)}
    scheduler = SCHEDULERS.get(record.policy.scheduler)
    if not gangs or not scheduler or not scheduler.groups:
        return [WantedGang(gang, gang.name in live, None) for gang in gangs]
    policy = replace(record.policy, queue=queue_of(record.policy, workload, cache, settings).name)
    # Where Kueue holds the quota, a second reservation would be a gate that Kueue cannot see.
    is_kueues = find_admission(workload, cache, settings).local_queue
    reserved = {} if is_kueues else reserve(workload, record, gangs, left, cache, settings)
    wanted = []
    for gang in gangs:
        counted, room = _with_duplicates(gang, stored), reserved.get(gang.name, {})
        unattended = is_unattended(gang, workload, stored.parts, policy, cache, settings)
        inputs = GroupInputs(workload, counted, policy, room, settings, unattended)
        if origin := _read_origin(policy):
            inputs = _with_original_roles(inputs, stored.peers)
        wanted.append(WantedGang(gang, gang.name in live, _group(scheduler.groups, inputs, origin or record.workload)))
    return wanted


def with_origin(policy: Policy, identity: str) -> Policy:
    """Note that the group of a restored Pod or Job is that of the workload which it came from."""
    return replace(policy, group_metadata=put(policy.group_metadata or {}, _ORIGIN, identity))


def origin_of(obj: Json) -> str:
    """Return the identity of the workload whose group a stored Pod or Job was restored into, or ""."""
    may_have_one = keys.WORKLOAD in annotations_of(obj).get(keys.DECISION, "")  # This saves parsing most records.
    record = record_of(obj) if may_have_one else None
    return _read_origin(record.policy) if record else ""


def _read_origin(policy: Policy) -> str:
    return dig(policy.group_metadata, *_ORIGIN) or ""


def _with_duplicates(gang: Gang, stored: StoredWorkload) -> Gang:
    """A Job runs all its pods beside the restored ones that it does not adopt, so those must not make its minimum."""
    integration, scheduler = INTEGRATIONS[stored.workload.kind], SCHEDULERS[stored.record.policy.scheduler]
    if not stored.peers or integration.is_pod or integration.pods.are_watched:
        return gang
    placed = [peer for peer in stored.peers if dig(peer.obj, "spec", "nodeName") and pod.is_active(peer.obj)]
    roles = Counter(guess_role(peer) for peer in placed if scheduler.named_group(peer.obj) == gang.name)
    extra = {member.role.name: roles.pop(member.role.name, 0) for member in gang.members}
    extra[gang.members[0].role.name] += roles.total()
    members = (replace(member, count=member.count + extra[member.role.name]) for member in gang.members)
    return replace(gang, members=tuple(members))


def _with_original_roles(inputs: GroupInputs, peers: Sequence[Workload]) -> GroupInputs:
    """Restored pods keep the subgroups of their workload's roles, and KAI places only those that the group lists."""

    def rename(role: Role) -> Role:
        return replace(role, name=labels_of(role.pod).get(SUBGROUP_NAME) or role.name)

    members = tuple(replace(member, role=rename(member.role)) for member in inputs.gang.members)
    roles = sorted((rename(role) for peer in peers for role in peer.roles), key=lambda role: role.name)
    workload = replace(inputs.workload, roles=tuple(roles)) if roles else inputs.workload
    return inputs._replace(workload=workload, gang=replace(inputs.gang, members=members))


def _absent_roles(workload: Workload, record: Record) -> PodsLeft:
    """A role whose pods cannot be made, or no longer join its group, would keep the others from being placed again."""
    absent = {name for name, role in record.roles.items() if role.invalid}
    if scheduler := SCHEDULERS.get(record.policy.scheduler):
        absent |= {role.name for role in workload.roles if not scheduler.named_group(role.pod)}
    if not absent:
        return {}
    groups_with_pods = {group for name, group in record.groups.items() if name not in absent}
    return {name: {} for name, group in record.groups.items() if name in absent and group in groups_with_pods}


def pods_left(stored: StoredWorkload) -> PodsLeft:
    workload, parts = stored.workload, stored.parts
    integration, scheduler = INTEGRATIONS[workload.kind], SCHEDULERS.get(stored.record.policy.scheduler)
    if not integration.pods.left or workload.elsewhere or workload.obj["metadata"].get("deletionTimestamp"):
        return {}
    if scheduler and integration.pods.are_watched:
        parts = [part for part in parts if scheduler.named_group(part) and not was_moved(part, stored.record)]
        if workload.suspended or (integration.has_finished and integration.has_finished(workload.obj)):
            parts = [part for part in parts if not is_admitted(part)]  # Restored pods then have a group of their own.
    return integration.pods.left(workload, parts)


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


def _measure(gang: Gang, stored: StoredWorkload, cache: Cache) -> Gang:
    """The Pods of a `group` need not be alike. Those that have not arrived yet are taken to be like the smallest."""
    defaults = defaults_in(cache, stored.workload.namespace)
    pods = list(filter(pod.is_active, stored.parts)) or stored.parts
    known = [(1, pod_requests(pod, defaults, cache)) for pod in pods]
    awaited = (max(gang.min_member - len(known), 0), least(known, 1))
    return replace(gang, resources=least([*known, awaited], gang.min_member))


def _group(groups: Groups, inputs: GroupInputs, identity: str) -> WantedGroup:
    workload, gang = inputs.workload, inputs.gang
    asked: Json = {"labels": {}, "annotations": {}}
    for part, key in groups.metadata_keys if inputs.policy.group_metadata else ():
        asked[part] |= {key: value} if (value := dig(inputs.policy.group_metadata, part, key)) else {}
    manifest = {
        "apiVersion": groups.kind.api_version,
        "kind": groups.kind.name,
        "metadata": {
            "name": gang.name,
            "namespace": workload.namespace,
            "labels": {**asked["labels"], **groups.labels(inputs), keys.POD_GROUP: gang.name},
            "annotations": {**asked["annotations"], keys.WORKLOAD: identity},
        },
        "spec": {field: value for field, value in groups.spec(inputs).items() if value},
    }
    reserves_ahead = not workload.group and bool(inputs.reserved) and inputs.reserved != gang.first_resources
    return WantedGroup(Ref(groups.kind, gang.name, workload.namespace), manifest, gang, reserves_ahead)
