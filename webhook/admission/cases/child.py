"""What the objects that follow their owner's decision have in common.

Controllers run as a different user in each installation, so a child is known by its owner's UID. Anyone can write
that UID. So a child gets only what its stored owner got, and skips only the checks that its owner passed.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.cases.stored import Stored
from webhook.checks import Scope, run_checks
from webhook.model.cache import MALFORMED, Cache, EmptyCache, Missing
from webhook.model.codes import Topic
from webhook.model.finding import Finding, Invalid, new_errors
from webhook.model.record import Policy, is_admitted, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, put
from webhook.plan.pasted import NO_RECORD
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import apply_edits
from webhook.plan.size import summarize_size
from webhook.policy.limits import Limits
from webhook.policy.namespace import AUDIT, DISABLED
from webhook.workloads import Claim
from webhook.workloads.workload import Workload


class Child(Stored, frozen=True, kw_only=True):
    """By itself, this is a child that is left alone, as one whose owner is from before its namespace was enrolled."""

    follows_owner: ClassVar[bool] = True
    plans_pods: ClassVar[bool] = False
    scope: ClassVar[Scope] = Scope.ROLE_JOB

    owner: Workload | None  # This is None if the stored owner cannot be read.

    @property
    def owners_user(self) -> str:
        return self.record.user if self.record else ""

    def find_time_limit(self, policy: Policy, limits: Sequence[Limits]) -> int:
        return 0  # It runs on its owner's clock.

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        if not self.owner or self.namespace.mode == DISABLED:
            return []
        owner = Stored(self.owner, self.namespace, self.cache, self.settings, record=self.record)
        plan_owner = functools.cache(lambda: owner.plan(owner.resolve()))
        size = self._measure_owner(plan_owner(), plan.limits) if plan.limits else {}
        return new_errors(self._check(plan, size), lambda: self._check(plan_owner(), size))

    def edit(self, plan: Plan) -> Json:
        obj = self.workload.obj
        for role in self.workload.roles if self.owner and self.namespace.mode != AUDIT else ():
            obj = put(obj, role.path, apply_edits(role.pod, NO_RECORD))
        return obj

    def _measure_owner(self, owner: Plan, limits: Sequence[Limits]) -> Mapping[str, int]:
        """A TrainJob has no roles without its runtime, so its record says how large it was."""
        return summarize_size(owner, limits) or (self.record.checked_size if self.record else {})

    def _check(self, plan: Plan, size: Mapping[str, int]) -> list[Finding]:
        classes = self.record.checked_classes if self.record else ()
        return run_checks(replace(plan, passed_classes=classes, passed_size=size), self.scope)


def read_owner(claim: Claim, cache: Cache, settings: Settings) -> Workload | Missing:
    """An owner of a kind that is switched off cannot be read either, so it counts as malformed."""
    ref, uid = claim.owner
    stored = cache.get(ref) if workloads.is_reviewed(claim.integration, settings) else MALFORMED
    if isinstance(stored, Missing):
        return stored
    if stored["metadata"].get("uid") != uid:
        return Missing.ABSENT
    if is_admitted(stored) and not record_of(stored):
        return MALFORMED
    try:
        # Only what the owner itself holds is trusted. A runtime can have been edited since the owner was checked.
        return workloads.read(ref.kind, stored, EmptyCache())
    except Invalid:
        return MALFORMED
