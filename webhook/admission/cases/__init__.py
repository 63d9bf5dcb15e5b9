"""Tells the sorts of object apart. Each is a `Case`, in a module that says what happens to it."""

from webhook import workloads
from webhook.admission.cases.case import Case
from webhook.admission.cases.child import Child, read_owner
from webhook.admission.cases.controller_pod import ControllerPod
from webhook.admission.cases.elsewhere import Elsewhere
from webhook.admission.cases.owned_workload import OwnedWorkload
from webhook.admission.cases.restored import classify_restored
from webhook.admission.cases.role_job import RoleJob
from webhook.admission.cases.scheduler_group import classify_group, pin_queue, undo_queue
from webhook.admission.cases.stored import Stored
from webhook.admission.cases.submitted import Submitted
from webhook.admission.names import complete_name
from webhook.edits.undo import undo_edits
from webhook.kueue.managed import drop_ignored_label
from webhook.model import kinds
from webhook.model.cache import MALFORMED, Cache, Missing
from webhook.model.record import Record, RoleRecord, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.podgroups.wanted import was_moved
from webhook.policy.accelerators import takes_more_than
from webhook.policy.namespace import DISABLED, Namespace
from webhook.schedulers import SCHEDULERS
from webhook.workloads import Claim
from webhook.workloads.integration import RoleChild
from webhook.workloads.workload import Workload


def classify(
    workload: Workload, earlier: Record | None, namespace: Namespace, cache: Cache, settings: Settings, seed: str
) -> Case:
    """Classify a new object. `earlier` is the record that it came with."""
    claim = workloads.claim_of(workload.kind, workload.obj)
    if claim and (child := _classify_child(workload, earlier, claim, namespace, cache, settings)):
        return child
    if workload.explicit_group:
        return classify_group(workload, workload.explicit_group, namespace, cache, settings)
    if workload.controlled:
        return ControllerPod(drop_ignored_label(workload, cache, settings), namespace, cache, settings, earlier)
    owners = (claim.owner.ref,) if claim and workloads.is_reviewed(claim.integration, settings) else ()
    named = complete_name(workload, seed, cache) if namespace.mode != DISABLED else workload
    unnamed, named = workload.obj if named is not workload else None, drop_ignored_label(named, cache, settings)
    if workload.elsewhere:
        return Elsewhere(named, namespace, cache, settings, earlier, owners, unnamed)
    submitted = Submitted(named, namespace, cache, settings, earlier, owners, unnamed)
    return classify_restored(submitted) or submitted


def classify_stored(
    workload: Workload, record: Record | None, namespace: Namespace, cache: Cache, settings: Settings
) -> Case:
    if group := workload.explicit_group:
        return classify_group(pin_queue(workload, group), group, namespace, cache, settings)
    return Stored(drop_ignored_label(workload, cache, settings), namespace, cache, settings, record=record)


def undo_record(workload: Workload, record: Record) -> Json:
    """Return the object as it was before the edits that the record names."""
    group = workload.explicit_group
    return undo_queue(workload.obj, group, record) if group else undo_edits(workload, record)


def _classify_child(
    child: Workload, earlier: Record | None, claim: Claim, namespace: Namespace, cache: Cache, settings: Settings
) -> Case | None:
    """Return None if the object is not to follow the owner that it names. It is then a workload of its own."""
    about, owner, relation = (
        (child, namespace, cache, settings, earlier),
        read_owner(claim, cache, settings),
        claim.child,
    )
    if owner is MALFORMED:  # There is nothing to compare the child with, so it is left alone only where that is safe.
        return None if namespace.has_rules else Child(*about, record=None, owner=None)
    if isinstance(owner, Missing) or owner.elsewhere:
        return None
    record = record_of(owner.obj)
    in_a_queue = record is not None and record.policy.scheduler in SCHEDULERS
    has_queues = namespace.scheduler in SCHEDULERS or cache.serves(kinds.LOCAL_QUEUE)
    needs_a_queue = has_queues and namespace.allowed_queues is not None and not in_a_queue
    if needs_a_queue and takes_more_than(child, owner, settings):
        return None
    if isinstance(relation, RoleChild):
        name = relation.role_of(child.obj, owner.name)
        if not any(role.name == name for role in owner.roles):
            return None
        if record and not (relation.may_be_moved and was_moved(child.roles[0].pod, record)):
            return RoleJob(*about, record=record, owner=owner, role=record.roles.get(name, RoleRecord()))
    elif relation.shares_name and child.name != owner.name:
        return None
    elif record and not child.elsewhere:
        identity = record.workload if relation.shares_name else child.identity
        return None if relation.decided_afresh else OwnedWorkload(*about, record=record, owner=owner, identity=identity)
    return Child(*about, record=record, owner=owner)
