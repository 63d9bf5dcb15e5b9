"""A workload that its owner creates, such as a TrainJob's JobSet. It is edited in full, under its owner's policy."""

from typing import ClassVar

from msgspec.structs import replace

from webhook.admission.cases.child import Child
from webhook.checks import Scope
from webhook.edits.apply import apply_plan
from webhook.model.record import FIRST_RULES
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.policy.resolve import Choices
from webhook.workloads.workload import Editable


class OwnedWorkload(Child, frozen=True, kw_only=True):
    plans_pods: ClassVar[bool] = True
    scope: ClassVar[Scope] = Scope.OWNED_WORKLOAD

    identity: str

    def plan(self, choices: Choices) -> Plan:
        if self.workload.editable is Editable.CONTAINERS:  # A helper Job, such as Ray's submitter, is a gang of one.
            choices = choices._replace(policy=replace(choices.policy, gang=False))
        if self.record and self.record.policy.rules != FIRST_RULES:
            choices = choices._replace(split_roles=self.record.split_roles)
        return self.plan_as(self.workload, self.identity, choices)

    def edit(self, plan: Plan) -> Json:
        return apply_plan(plan)
