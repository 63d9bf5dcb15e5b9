"""One pod of some other controller, such as a Deployment. It gets no group and no record.

It gets a queue if it asks for accelerators under `allowed-queues`, and its JAX ranks if its Job was split.
"""

from msgspec.structs import replace

from webhook.admission.cases.case import Case
from webhook.admission.names import require_name
from webhook.checks import Scope, run_checks
from webhook.edits.apply import apply_plan
from webhook.model import kinds
from webhook.model.cache import ABSENT
from webhook.model.codes import Topic
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import without_record
from webhook.model.tree import Json, dig, field_name
from webhook.plan.default_class import class_edits
from webhook.plan.plan import Plan, own_groups_of
from webhook.podgroups.queue import mirror_queue, with_mirror
from webhook.policy.accelerators import needs_a_queue
from webhook.policy.own_scheduling import NO_PREFERENCE, find_hami_resource
from webhook.policy.resolve import Choices, choose_queue, choose_scheduler, resolve_policy
from webhook.schedulers.scheduler import SCHEDULER_NAME, PodEdits
from webhook.tpu.ranks import with_ranks


class ControllerPod(Case, frozen=True):
    def choose(self) -> Choices:
        workload, namespace, settings = self.workload, self.namespace, self.settings
        # Such a pod rarely needs its namespace's scheduler or queue, so a mistake there must not stop it.
        scheduler = choose_scheduler(namespace, self.cache, settings, [])
        findings: list[Finding] = []
        queue = choose_queue(workload, scheduler, namespace, settings, findings)
        findings = findings if queue.is_own else []
        policy = resolve_policy(workload, scheduler, queue, namespace, settings, findings)
        split = "always" if policy.parallel_containers == "always" else "never"
        classes = list(scheduler.groups.named_classes(workload)) if scheduler and scheduler.groups else []
        policy = with_mirror(
            replace(policy, priority_class="", parallel_containers=split), workload, self.cache, settings
        )
        return Choices(policy, mirror_queue(policy.mirror, self.cache) if policy.mirror else queue, findings, classes)

    def plan(self, choices: Choices) -> Plan:
        require_name(self.workload)
        plan = self.plan_as(self.workload, self.workload.identity, choices)
        # Its template may have been edited for a workload of ours, so nothing in it counts as pasted.
        plan = replace(plan, workload=self.workload, groups={}, own_groups=own_groups_of(self.workload, plan.scheduler))
        return replace(plan, queue_edits=self._queue_edits(plan))

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return run_checks(plan, Scope.CONTROLLER_POD, topics)

    def has_edits(self, plan: Plan) -> bool:
        return bool(plan.splits or plan.queue_edits)

    def edit(self, plan: Plan) -> Json:
        return with_ranks(without_record(apply_plan(plan)))

    def leave_alone(self, obj: Json) -> Json:
        """If its Job was split, it needs its ranks whatever the namespace's mode is now."""
        return obj if (ranked := with_ranks(self.workload.obj)) is self.workload.obj else ranked

    def find_missing_edit(self, plan: Plan, obj: Json) -> str | None:
        edits = plan.queue_edits or {}
        return next((field_name(path) for path, value in edits.items() if dig(obj, *path) != value), None)

    def _queue_edits(self, plan: Plan) -> PodEdits:
        """Return no edits if the pod needs no queue, is in a group already, or cannot be put in a queue."""
        pod, (role,) = self.workload.obj, self.workload.roles
        scheduler, ours = plan.scheduler, plan.policy.scheduler_name
        if not scheduler or not scheduler.queues or not needs_a_queue(pod, self.namespace, self.settings):
            return {}
        name = pod["spec"].get("schedulerName")
        if name not in (*NO_PREFERENCE, ours) or pod["spec"].get("nodeName"):
            return {}
        if name == ours and scheduler.groups and scheduler.named_group(pod):
            return {}
        edits = scheduler.queues.pod_edits(pod, plan.queue.name)
        if edits is None or (name != ours and find_hami_resource(role)):
            return {}
        # With no class it would be the first to be evicted in its queue. A missing class would stop it altogether.
        default = self.namespace.priority_class if scheduler.queues.uses_pod_class else ""
        exists = default and self.cache.get(Ref(kinds.PRIORITY_CLASS, default)) is not ABSENT
        return {SCHEDULER_NAME: ours, **edits, **(class_edits(role, default, self.cache) if exists else {})}
