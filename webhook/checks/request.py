"""Everything that a check may look at."""

from msgspec import Struct

from webhook.model.cache import Cache
from webhook.model.record import Record
from webhook.model.settings import Settings
from webhook.plan.plan import Plan
from webhook.policy.namespace import Namespace
from webhook.policy.resolve import ResolvedPolicy
from webhook.workloads.workload import Workload


class Request(Struct, frozen=True):
    plan: Plan
    resolved: ResolvedPolicy
    namespace: Namespace
    earlier: Record | None = None  # The record that the object came with, if it is a copy or a second pass.
    owner_passed_queue: bool = False  # Its owner was admitted to this queue, whatever has changed since.

    @property
    def workload(self) -> Workload:
        """The workload with its default priority class, and with none of Gangkeeper's other edits."""
        return self.plan.submission.workload

    @property
    def cache(self) -> Cache:
        return self.plan.submission.cache

    @property
    def settings(self) -> Settings:
        return self.plan.submission.settings
