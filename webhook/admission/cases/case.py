"""What every sort of object has to answer at each stage of the pipeline."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from webhook.edits.apply import apply_plan, find_missing_edit
from webhook.edits.describe import describe_plan
from webhook.model.cache import Cache
from webhook.model.codes import Topic
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Record
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.plan.plan import Plan, make_plan
from webhook.policy.limits import Limits
from webhook.policy.namespace import Namespace
from webhook.policy.queue_limits import find_limits
from webhook.policy.resolve import Choices
from webhook.policy.time_limit import choose_time_limit
from webhook.workloads.workload import Workload


class Case(Struct, frozen=True):
    """A subclass is one sort of object. It says where the policy comes from, and what is checked and edited."""

    # A child follows its owner's decision, whatever its namespace's mode is now and whatever its checks find.
    follows_owner: ClassVar[bool] = False
    plans_pods: ClassVar[bool] = True  # Whether `edit` writes the plan into the pod templates.

    workload: Workload
    namespace: Namespace
    cache: Cache
    settings: Settings
    earlier: Record | None = None  # The record that the object came with, if it is a copy or a second pass.
    unseen_owners: tuple[Ref, ...] = ()  # If these were in the cache, the object might be another sort.

    @property
    def owners_user(self) -> str:
        return ""

    def resolve(self) -> Choices:
        """Choose the policy and the queue, and then find the limits that follow from them."""
        choices = self.choose()
        policy, queue = choices.policy, choices.queue.name
        limits = find_limits(self.workload, policy.scheduler, queue, self.namespace, self.cache, self.settings)
        if (seconds := self.find_time_limit(policy, limits)) != policy.time_limit:
            policy = replace(policy, time_limit=seconds)
        return Choices(policy, choices.queue, choices.findings, choices.classes, limits)

    def choose(self) -> Choices:
        raise NotImplementedError

    def find_time_limit(self, policy: Policy, limits: Sequence[Limits]) -> int:
        return choose_time_limit(self.workload, limits, self.cache, self.settings)

    def plan(self, choices: Choices) -> Plan:
        return self.plan_as(self.workload, self.workload.identity, choices)

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        raise NotImplementedError

    def has_edits(self, plan: Plan) -> bool:
        return True

    def edit(self, plan: Plan) -> Json:
        return apply_plan(plan)

    def leave_alone(self, obj: Json) -> Json:
        """Return the object to store where the plan is not applied."""
        return obj

    def describe_edits(self, plan: Plan) -> list[Finding]:
        """Say what `edit` would change, for the mode `audit`."""
        return describe_plan(plan)

    def find_missing_edit(self, plan: Plan, obj: Json) -> str | None:
        """Return a field that `/mutate` should have written, without which the pods would not be ganged or queued."""
        return find_missing_edit(plan, obj) if self.plans_pods else None

    def plan_as(self, workload: Workload, identity: str, choices: Choices) -> Plan:
        return make_plan(workload, identity, choices, self.namespace, self.cache, self.settings, self.earlier)
