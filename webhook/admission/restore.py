"""On UPDATE, the webhook puts back what it changed at CREATE, so that the user's original file applies again.

It touches only fields that have gone back to how CREATE found them. So a real edit is never hidden.
"""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from webhook import kueue, workloads
from webhook.admission.cases.scheduler_group import restore_queue
from webhook.admission.hold import keep_hold
from webhook.edits.apply import joining_edits, order_like
from webhook.edits.undo import has_its_container
from webhook.gangs.gang import gangs_of
from webhook.gangs.names import name_groups
from webhook.gangs.recorded import apply_policy
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Queue, Submission
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.duration import parse_duration
from webhook.model.finding import Invalid, has_errors
from webhook.model.kinds import Kind
from webhook.model.record import Change, Record, RoleRecord, record_of, with_record, with_record_from
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, Path, dig, put
from webhook.plan.default_class import class_edits
from webhook.plan.pasted import NO_RECORD, pasted_edits
from webhook.plan.pod_edits import EDIT_LABEL, apply_edits
from webhook.podgroups.queue import with_mirror
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.policy.time_limit import can_have_time_limit, time_limit_edits
from webhook.schedulers.scheduler import SCHEDULER_NAME
from webhook.tpu.reapply import with_split_again, with_split_rules_again
from webhook.validation.resources import check_role_resources
from webhook.validation.template import check_templates
from webhook.workloads.integration import DEADLINE
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload


def restore_edits(kind: Kind, new: Json, old: Json, cache: Cache, settings: Settings) -> Json:
    """Return the object to store. Whatever else happens, an update never gains a record."""
    obj = keep_hold(kind, with_record_from(new, old), old)
    if not (record := record_of(old)):
        return obj
    try:
        for version in (obj, old):
            workloads.require_shape(kind, version)
        workload, stored = (workloads.read(kind, version, cache) for version in (obj, old))
        if group := workload.explicit_group:
            obj = restore_queue(obj, group, stored.obj, record)
        else:
            obj = _restore_roles(workload, stored, record, cache)
            obj = _restore_time_limit(obj, workload, stored, record, cache, settings)
        if workload.labels.get(kueue.QUEUE_LABEL) != stored.labels.get(kueue.QUEUE_LABEL):
            record = replace(record, policy=with_mirror(record.policy, workload, cache, settings))
            obj = with_record(obj, record)
        if workload.editable is Editable.TEMPLATES:
            return _update_record(workloads.read(kind, obj, cache), stored, record, cache, settings)
    except Invalid:
        pass  # `/validate` says what is wrong with it.
    return obj


def _restore_roles(workload: Workload, stored: Workload, record: Record, cache: Cache) -> Json:
    obj = workload.obj
    old_roles = {role.name: role for role in stored.roles}
    for role in workload.roles if workload.editable is not Editable.NOTHING else ():
        old, recorded = old_roles.get(role.name), record.roles.get(role.name)
        if not recorded:
            continue
        # A template that lost its fields while the webhook was not called gets them back, unless it is immutable.
        had = old.pod if old else None
        had = _with_changes(had, None, recorded.changes) if had and _is_replaceable(role) else had
        pod = _with_changes(apply_edits(role.pod, NO_RECORD) if role.path else role.pod, had, recorded.changes)
        if (ours := record.policy.scheduler_name) and dig(pod, *SCHEDULER_NAME) in NO_PREFERENCE:
            pod = put(pod, SCHEDULER_NAME, ours)  # CREATE would do the same, and the pods would leave their queue.
        if old and old.job and workload.editable is Editable.TEMPLATES:
            obj = put(obj, (*role.job_path, *EDIT_LABEL), dig(old.job, *EDIT_LABEL))
        elif old and recorded.split:
            require(pod, POD_IN_DEPTH)
            defaults = defaults_in(cache, workload.namespace)
            pod = with_split_again(pod, old.pod, recorded.split, defaults, editable=stored.suspended)
            obj = with_split_rules_again(obj, old.job or {}, recorded.split)
        obj = put(obj, role.path, pod)
    return obj


def _is_replaceable(role: Role) -> bool:
    """Neither a Pod's spec nor a Job's template can be changed."""
    return bool(role.path) and not role.job


def _restore_time_limit(
    obj: Json, workload: Workload, stored: Workload, record: Record, cache: Cache, settings: Settings
) -> Json:
    """Keep the limit that Kueue or the kubelet holds, and pass on a new one where that is allowed."""
    if not (record.policy.time_limit or keys.TIME_LIMIT in workload.labels):
        return obj
    obj = _with_changes(obj, stored.obj, record.changes)
    seconds = parse_duration(workload.labels.get(keys.TIME_LIMIT)) or record.policy.time_limit
    is_new = workload.labels.get(keys.TIME_LIMIT) != stored.labels.get(keys.TIME_LIMIT)
    if not can_have_time_limit(workload, cache) or workloads.claim_of(workload.kind, obj):
        return obj
    for path, value in time_limit_edits(replace(workload, obj=obj), seconds, cache, settings).items():
        can_change = path == DEADLINE or (workload.suspended and stored.suspended)  # That is Kueue's rule.
        if can_change and (is_new or dig(obj, *path) is None):
            obj = put(obj, path, value)
        elif dig(obj, *path) is None:
            obj = put(obj, path, dig(stored.obj, *path))
    return obj


def _with_changes(pod: Json, old: Json | None, changes: Sequence[Change]) -> Json:
    """Put back the values that `old` has or, if that is None, those that the record has."""
    for path, before, after in changes:
        value, stored = dig(pod, *path), dig(old, *path) if old else after
        if value in (None, before) and value != stored and has_its_container(pod, path):
            pod = put(pod, path, stored)
            pod = order_like(pod, old, path[:-1]) if old and path[-2] == "env" else pod
    return pod


def _update_record(workload: Workload, stored: Workload, record: Record, cache: Cache, settings: Settings) -> Json:
    """Add the roles that are new, and note those from which no pod can be made now, so that no gang waits for them."""
    obj, roles = workload.obj, record.roles
    if any(role.name not in roles for role in workload.roles):
        obj, roles = _add_roles(workload, record, cache, settings)
    old_pods = {role.name: role.pod for role in stored.roles}
    limits = defaults_in(cache, workload.namespace).limits
    for role in workload.roles:
        if role.pod != old_pods.get(role.name) or role.name not in record.roles or roles[role.name].invalid:
            alone = replace(workload, roles=(role,))
            invalid = has_errors(chain(check_role_resources(role, limits), check_templates(alone)))
            roles = {**roles, role.name: replace(roles[role.name], invalid=invalid)}
    return obj if roles == record.roles else with_record(obj, replace(record, roles=roles))


def _add_roles(
    workload: Workload, record: Record, cache: Cache, settings: Settings
) -> tuple[Json, dict[str, RoleRecord]]:
    """Give each new role what the record gave the others."""
    policy, obj = record.policy, workload.obj
    groups = _groups_with_added_roles(workload, record) if record.groups else {}
    gangs = gangs_of(apply_policy(workload, policy, cache), groups, policy.gang, cache)
    submission = Submission(workload, policy, gangs, (), Queue(policy.queue, ""), cache, settings)
    joining, records = joining_edits(submission, record.workload, groups), {}
    for role in workload.roles:
        if role.name in record.roles:
            records[role.name] = record.roles[role.name]
            continue
        changes: dict[Path, Change] = {}
        pod = apply_edits(
            role.pod, {**pasted_edits(role.pod), **class_edits(role, policy.priority_class, cache)}, changes
        )
        if pod["spec"].get("schedulerName") in (*NO_PREFERENCE, policy.scheduler_name):
            pod = apply_edits(pod, joining[role.name], changes)
        obj = put(obj, role.path, pod)
        records[role.name] = RoleRecord(groups.get(role.name), tuple(changes.values()))
    return obj, records


def _groups_with_added_roles(workload: Workload, record: Record) -> dict[str, str]:
    """A new role joins the recorded group of the roles that it starts with, whatever name it would get today."""
    fresh = name_groups(workload.namespace, record.workload, workload.roles, record.policy.gang)
    recorded = {fresh[name]: group for name, group in record.groups.items() if name in fresh}
    return {name: recorded.get(group, group) for name, group in fresh.items()} | record.groups
