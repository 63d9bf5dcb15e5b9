"""Objects that follow their owner's decision: a JobSet's Jobs and a TrainJob's JobSet.

Controllers run as a different user in each installation, so a child is known by its owner's UID. It is given
what the stored owner was given, and so a forged owner gains nothing.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.admission.checks.priority import check_class
from webhook.admission.decision import Decision
from webhook.admission.mutation import SCHEDULER_NAME, edited
from webhook.admission.namespace import Namespace
from webhook.admission.plan import plan_for
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Queue
from webhook.model import kinds
from webhook.model.cache import Cache, found
from webhook.model.finding import Finding, warning
from webhook.model.record import Record, RoleRecord, Split, record_of
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, dig, put
from webhook.schedulers import SCHEDULERS
from webhook.tpu import twin
from webhook.tpu.split import impossible, split_template, whole_host_container
from webhook.workloads import jobset
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Owner, Workload, is_managed_elsewhere, owner_of

_OWNER_KINDS = {kinds.JOB: kinds.JOB_SET, kinds.JOB_SET: kinds.TRAIN_JOB}


def claimed_owner(workload: Workload) -> Owner | None:
    owner = owner_of(workload.obj)
    return owner if owner and owner.ref.kind is _OWNER_KINDS.get(workload.kind) else None


def stored_owner(owner: Owner, cache: Cache) -> Json | None:
    stored = found(cache, owner.ref)
    return stored if stored and stored["metadata"].get("uid") == owner.uid else None


def follow(child: Workload, owner: Json, namespace: Namespace, cache: Cache, settings: Settings) -> Decision | None:
    """None if the owner would never make such a child, which is then a workload of its own."""
    record = record_of(owner)
    if child.kind is kinds.JOB_SET:
        if child.name != owner["metadata"]["name"]:
            return None
        if not record or child.elsewhere:
            return Decision(namespace.mode, child.obj)
        plan = plan_for(child, record.workload, record.policy, Queue(record.policy.queue, ""), cache, settings)
        return Decision(namespace.mode, child.obj, plan=plan)

    role = jobset.role_of(child.obj, owner["metadata"]["name"])
    template = dig(owner, "spec", "replicatedJobs", role, "template", "spec", "template")
    if not template or is_managed_elsewhere(owner["spec"], jobset.CONTROLLER):
        return None
    if not record:
        return Decision(namespace.mode, child.obj)
    job, findings = _job_following(child, record, record.roles.get(role, RoleRecord()), cache)
    return Decision(namespace.mode, job, (*findings, *_other_class(child, job, template, namespace, cache)))


def _job_following(child: Workload, record: Record, recorded: RoleRecord, cache: Cache) -> tuple[Json, list[Finding]]:
    (role,) = child.roles
    # A real child has all of these already, from its template.
    edits = {path: after for path, _, after in recorded.changes}
    pod = edited(role.pod, edits | ({SCHEDULER_NAME: record.policy.scheduler_name} if recorded.group else {}), [])
    if scheduler := SCHEDULERS.get(record.policy.scheduler):
        pod = edited(pod, scheduler.container_edits(pod), [])
    job = put(child.obj, role.path, pod)
    if not recorded.split or not (container := whole_host_container(pod)):
        return job, []
    require(pod, POD_IN_DEPTH, role.path)
    defaults = defaults_in(cache, child.namespace)
    split = Split(container["name"], twin.twin_name(pod, container["name"]))
    if reason := impossible(replace(role, pod=pod), container, split, defaults):
        return job, [warning("TpuNotSplit", role.field("spec"), f"this Job can no longer be split, because {reason}.")]
    return twin.split_rules(put(job, role.path, split_template(role, pod, split, defaults)), split), []


def _other_class(child: Workload, job: Json, template: Json, namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    (role,) = child.roles
    name = dig(job, *role.path, "spec", "priorityClassName")
    if name and name != dig(template, "spec", "priorityClassName"):
        yield from check_class(name, role.field("spec", "priorityClassName"), namespace, cache)
