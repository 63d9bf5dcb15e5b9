"""A workload that exists. It keeps the policy in its record, whatever its labels and its namespace's say now."""

from collections.abc import Sequence

from msgspec.structs import replace

from webhook.admission.cases.case import Case
from webhook.checks import Scope, run_checks
from webhook.model.codes import Topic
from webhook.model.finding import Finding
from webhook.model.record import Policy, Record
from webhook.plan.plan import Plan
from webhook.podgroups.queue import queue_of
from webhook.policy.limits import Limits
from webhook.policy.resolve import NO_POLICY, Choices
from webhook.policy.time_limit import read_time_limit


class Stored(Case, frozen=True, kw_only=True):
    record: Record | None  # This is None for a workload from before its namespace was enrolled.

    def choose(self) -> Choices:
        policy = self.record.policy if self.record else NO_POLICY
        return Choices(policy, queue_of(policy, self.workload, self.cache, self.settings))

    def find_time_limit(self, policy: Policy, limits: Sequence[Limits]) -> int:
        return read_time_limit(self.workload, policy, self.cache, self.settings)

    def plan(self, choices: Choices) -> Plan:
        """Its containers are as they will stay, so no split is planned."""
        unsplit = choices._replace(policy=replace(choices.policy, parallel_containers="never"))
        return self.plan_as(self.workload, self.record.workload if self.record else self.workload.identity, unsplit)

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return run_checks(plan, Scope.STORED, topics)
