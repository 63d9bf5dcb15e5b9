"""A workload that a user applies. Its labels decide, and it gets a scheduler, groups, a class, a split and a record."""

from msgspec.structs import replace

from webhook.admission.cases.case import Case
from webhook.checks import Scope, run_checks
from webhook.gangs.submission import Queue
from webhook.model import codes
from webhook.model.cache import look_up
from webhook.model.codes import Topic
from webhook.model.finding import Finding, error, quoted
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.plan.pasted import without_pasted_edits
from webhook.plan.plan import Plan, own_groups_of
from webhook.podgroups.queue import mirror_queue, with_mirror
from webhook.policy.group_options import with_group_options
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import check_own_scheduling, check_supported
from webhook.policy.resolve import QUEUE_FIELD, Choices, choose_queue, choose_scheduler, resolve_policy
from webhook.schedulers.scheduler import Scheduler
from webhook.workloads.workload import Workload


class Submitted(Case, frozen=True):
    unnamed: Json | None = None  # The object before its `generateName` was completed, if it had one.

    def choose(self) -> Choices:
        workload, namespace, settings = without_pasted_edits(self.workload), self.namespace, self.settings
        findings: list[Finding] = []
        scheduler = choose_scheduler(namespace, self.cache, settings, findings)
        queue = choose_queue(workload, scheduler, namespace, settings, findings)
        if scheduler and (outside := _check_outside(workload, scheduler, queue, namespace, settings)):
            findings += outside
            policy = resolve_policy(workload, None, queue, namespace, settings, findings)
            return Choices(replace(policy, priority_class=""), queue, findings)
        if not queue.is_own and namespace.allowed_queues is not None and queue.name not in namespace.allowed_queues:
            queue = self._queue_of_own_groups(workload, scheduler) or queue
        policy = resolve_policy(workload, scheduler, queue, namespace, settings, findings)
        policy, classes = with_group_options(policy, workload, scheduler, findings)
        policy = with_mirror(policy, workload, self.cache, settings)
        return Choices(policy, self._through_mirror(policy.mirror, queue, findings), findings, classes)

    def plan(self, choices: Choices) -> Plan:
        workload = self.workload
        # If a Pod group is not ganged, each of its Pods is a workload of its own.
        identity = workload.identity if choices.policy.gang else replace(workload, group=None).identity
        return self.plan_as(workload, identity, choices)

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return run_checks(plan, Scope.SUBMITTED, topics)

    def leave_alone(self, obj: Json) -> Json:
        return self.unnamed if self.unnamed and obj is self.workload.obj else obj

    def _queue_of_own_groups(self, workload: Workload, scheduler: Scheduler | None) -> Queue | None:
        """Children trust the recorded queue. If the default queue is forbidden, the workload's own group gives one."""
        groups = own_groups_of(workload, scheduler)
        name = dig(look_up(self.cache, groups[0]), "spec", "queue") if groups else None
        return Queue(name, self.namespace.queues[0].field if self.namespace.queues else QUEUE_FIELD) if name else None

    def _through_mirror(self, name: str, queue: Queue, findings: list[Finding]) -> Queue:
        if not name:
            return queue
        mirror = mirror_queue(name, self.cache)
        if queue.is_own and queue.name != mirror.name:
            problem = f"this job's Kueue queue is mirrored by queue {quoted(mirror.name)}, so it cannot also go to"
            findings.append(
                error(codes.NOT_THE_MIRROR, queue.field, f"{problem} {quoted(queue.name)}.", "Remove this.")
            )
        return replace(mirror, is_own=queue.is_own)


def _check_outside(
    workload: Workload, scheduler: Scheduler, queue: Queue, namespace: Namespace, settings: Settings
) -> list[Finding]:
    """Say why the workload's scheduling is left alone, if it is."""
    ours = scheduler.scheduler_name(settings, queue.name)
    return [*check_supported(workload, scheduler, namespace), *check_own_scheduling(workload, ours, namespace)]
