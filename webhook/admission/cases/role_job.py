"""A Job that runs one role of its owner, such as a JobSet's Job. It gets that role's edits, and its container edits."""

from msgspec.structs import replace

from webhook.admission.cases.child import Child
from webhook.gangs.requests import defaults_in
from webhook.model import codes
from webhook.model.codes import Topic
from webhook.model.finding import Finding, warning
from webhook.model.record import RoleRecord, Split
from webhook.model.shape import require
from webhook.model.tree import Json, put
from webhook.plan.pasted import NO_RECORD
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import SPLIT_LABEL, apply_edits, with_pods
from webhook.policy.resolve import Choices
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME
from webhook.tpu import twin
from webhook.tpu.split import impossible, split_template, whole_host_container
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Role


class RoleJob(Child, frozen=True, kw_only=True):
    role: RoleRecord

    def plan(self, choices: Choices) -> Plan:
        (role,), scheduler = self.workload.roles, SCHEDULERS.get(choices.policy.scheduler)
        # A real child has all of these edits already, from its template.
        edits = {**NO_RECORD, **{path: after for path, _, after in self.role.changes}}
        edits |= {SCHEDULER_NAME: choices.policy.scheduler_name} if choices.policy.scheduler_name else {}
        pod = apply_edits(role.pod, edits)
        if scheduler and scheduler.container_edits:
            pod = apply_edits(pod, scheduler.container_edits(pod))
        job = with_pods(replace(self.workload, obj=put(self.workload.obj, role.path, pod)), [pod])
        splits, findings = self._plan_split(job.roles[0])
        return Plan(
            job,
            choices.policy,
            (),
            (),
            choices.queue,
            self.cache,
            self.settings,
            identity=job.identity,
            given=job,
            namespace=self.namespace,
            limits=choices.limits,
            splits=splits,
            findings=findings,
        )

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return [*plan.findings, *super().check(plan, topics)]

    def edit(self, plan: Plan) -> Json:
        job, (role,) = plan.workload.obj, plan.workload.roles
        if not (split := plan.splits.get(role.name)):
            return job
        defaults = defaults_in(self.cache, self.workload.namespace)
        pod = split_template(role, put(role.pod, SPLIT_LABEL, "true"), split, defaults)
        return twin.split_rules(put(job, role.path, pod), split)

    def _plan_split(self, role: Role) -> tuple[dict[str, Split], tuple[Finding, ...]]:
        if not self.role.split or not (container := whole_host_container(role.pod)):
            return {}, ()
        require(role.pod, POD_IN_DEPTH, role.path)
        split = Split(container["name"], twin.twin_name(role.pod, container["name"]))
        if reason := impossible(role, container, split, defaults_in(self.cache, self.workload.namespace)):
            problem, fix = f"this Job can no longer be split, because {reason}.", "It runs as one container."
            return {}, (warning(codes.TPU_NOT_SPLIT, role.field("spec"), problem, fix),)
        return {role.name: split}, ()
