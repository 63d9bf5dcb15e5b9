"""A scheduler's own kinds, such as a Volcano Job, specify their group themselves. Only a default queue changes."""

from typing import ClassVar

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.cases.case import Case
from webhook.checks import Scope, run_checks
from webhook.edits.apply import finish_object
from webhook.gangs.demand import explicit_demand
from webhook.gangs.submission import Queue
from webhook.model import codes, keys
from webhook.model.cache import Cache, look_up
from webhook.model.codes import Topic
from webhook.model.finding import Finding, quoted, warning
from webhook.model.record import FIRST_RULES, Record, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, Path, dig, field_name, labels_of, put
from webhook.plan.plan import Plan
from webhook.podgroups.queue import queue_of
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import check_own_scheduling
from webhook.policy.resolve import NO_POLICY, Choices, choose_queue, choose_scheduler, resolve_policy
from webhook.schedulers import NONE
from webhook.tpu.hardware import asks_for_tpus
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import ExplicitGroup, Workload, owner_of

QUEUE: Path = ("spec", "queue")


class SchedulerGroup(Case, frozen=True, kw_only=True):
    plans_pods: ClassVar[bool] = False

    group: ExplicitGroup
    owners_queue: str | None = None  # The queue that its owner was admitted to.

    def choose(self) -> Choices:
        workload, namespace, settings = self.workload, self.namespace, self.settings
        findings: list[Finding] = []
        scheduler = choose_scheduler(namespace, self.cache, settings, findings)
        queue = choose_queue(workload, scheduler, namespace, settings, findings)
        if scheduler:
            findings += check_own_scheduling(workload, scheduler.scheduler_name(settings, queue.name), namespace)
        if scheduler and scheduler.groups:
            findings += scheduler.groups.options(workload)[1]
        if self.owners_queue and not self.group.names_queue:
            queue = Queue(self.owners_queue, field_name(QUEUE))
        policy = resolve_policy(workload, scheduler, queue, namespace, settings, findings)
        name = policy.scheduler if policy.scheduler == self.group.scheduler else NONE
        return Choices(replace(policy, scheduler=name, priority_class=""), queue, findings)

    def plan(self, choices: Choices) -> Plan:
        workload, roles = self.workload, self.workload.roles
        return Plan(
            workload,
            choices.policy,
            (),
            (explicit_demand(workload, self.group, self.cache),),
            choices.queue,
            self.cache,
            self.settings,
            self.namespace.allowed_queues,
            identity=workload.identity,
            given=workload,
            namespace=self.namespace,
            label_findings=choices.findings,
            limits=choices.limits,
            tpu_roles=tuple(role for role in roles if asks_for_tpus(role.pod) and not POD_IN_DEPTH.faults(role.pod)),
        )

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        has_own_queue = plan.scheduler and plan.queue.name != self.owners_queue
        return run_checks(plan, Scope.SCHEDULER_GROUP if has_own_queue else Scope.FOLLOWING_GROUP, topics)

    def has_edits(self, plan: Plan) -> bool:
        return self._is_moved(plan) or bool(plan.policy.time_limit)

    def edit(self, plan: Plan) -> Json:
        obj, record = self.workload.obj, Record(plan.identity, plan.policy, {})
        if not self._is_moved(plan):
            return finish_object(obj, plan, record, {})
        return finish_object(put(obj, QUEUE, None), plan, record, {QUEUE: plan.queue.name})

    def describe_edits(self, plan: Plan) -> list[Finding]:
        message = f"enforce would move this to queue {quoted(plan.queue.name)}."
        return [warning(codes.AUDIT, field_name(QUEUE), message)] if self._is_moved(plan) else []

    def _is_moved(self, plan: Plan) -> bool:
        return plan.scheduler is not None and plan.queue.name != self.group.queue


class RemadeGroup(SchedulerGroup, frozen=True, kw_only=True):
    """A Volcano Job gets its PodGroup again at each restart, whatever has happened to its queue since."""

    def choose(self) -> Choices:
        return Choices(NO_POLICY, Queue(self.owners_queue or "", field_name(QUEUE)))

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return []

    def has_edits(self, plan: Plan) -> bool:
        return plan.queue.name != self.group.queue

    def edit(self, plan: Plan) -> Json:
        return put(self.workload.obj, QUEUE, plan.queue.name)


def classify_group(
    workload: Workload, group: ExplicitGroup, namespace: Namespace, cache: Cache, settings: Settings
) -> SchedulerGroup:
    about = workload, namespace, cache, settings
    owner = owner_of(workload.obj)
    if not owner or owner.ref.kind not in workloads.enabled_kinds(settings):
        return SchedulerGroup(*about, group=group)
    stored = look_up(cache, owner.ref)
    if dig(stored, "metadata", "uid") != owner.uid:
        return SchedulerGroup(*about, unseen_owners=(owner.ref,), group=group)
    if workloads.INTEGRATIONS[owner.ref.kind].has_explicit_group and not workload.roles:
        asked = workloads.read(owner.ref.kind, stored, cache).explicit_group
        if asked and group.queue in (group.default_queue, asked.queue) and group.priority_class == asked.priority_class:
            return RemadeGroup(*about, group=group, owners_queue=asked.queue)
    if not (record := record_of(stored)) or record.policy.scheduler != group.scheduler:
        return SchedulerGroup(*about, group=group)
    owning = replace(workload, kind=owner.ref.kind, obj=stored, labels=labels_of(stored))
    return SchedulerGroup(*about, group=group, owners_queue=queue_of(record.policy, owning, cache, settings).name)


def undo_queue(obj: Json, group: ExplicitGroup, record: Record) -> Json:
    """Return the object as it was before Gangkeeper chose its queue."""
    return put(obj, QUEUE, group.default_queue) if _was_chosen(obj, record) else obj


def restore_queue(obj: Json, group: ExplicitGroup, old: Json, record: Record) -> Json:
    """Put back the queue that Gangkeeper chose, if an update has reset it."""
    return put(obj, QUEUE, record.policy.queue) if _was_chosen(old, record) and not group.names_queue else obj


def _was_chosen(obj: Json, record: Record) -> bool:
    """Under FIRST_RULES, an object got a record only if Gangkeeper chose its queue."""
    was_moved = record.policy.rules == FIRST_RULES or any(change.path == QUEUE for change in record.changes)
    return was_moved and dig(obj, *QUEUE) == record.policy.queue


def pin_queue(workload: Workload, group: ExplicitGroup) -> Workload:
    """A stored group gets no queue from its owner or its namespace, even if it is in the default queue."""
    obj = workload.obj if group.names_queue else put(workload.obj, ("metadata", "ownerReferences"), None)
    return replace(workload, obj=obj, labels={**workload.labels, keys.QUEUE: group.queue})
