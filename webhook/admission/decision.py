"""The answer to one request."""

from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.cases.case import Case
from webhook.edits.apply import order_like
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.tree import Json, dig
from webhook.plan.default_class import FROM_THE_CLASS, PRIORITY_CLASS
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import CONTAINERS, apply_edits
from webhook.policy.namespace import AUDIT, DISABLED, ENFORCE
from webhook.workloads.workload import Editable


class Decision(Struct, frozen=True):
    mode: str
    obj: Json  # The object to store if there is no plan.
    findings: tuple[Finding, ...] = ()  # Each has its true severity, whatever the mode makes of it.
    based_on: tuple[Ref, ...] = ()  # The objects to read again, beside those that the findings name.
    case: Case | None = None
    plan: Plan | None = None  # This is set only if the object is to be edited.

    @property
    def errors(self) -> list[Finding]:
        """The reasons for a refusal."""
        return [finding for finding in self.findings if finding.severity == "error"] if self.mode == ENFORCE else []

    @property
    def warnings(self) -> list[Finding]:
        if self.mode in (ENFORCE, DISABLED):
            return [finding for finding in self.findings if finding.severity == "warning"]
        return [
            replace(finding, severity="warning", problem=self._lead(finding) + finding.problem)
            for finding in self.findings
        ]

    @property
    def to_reread(self) -> set[Ref]:
        """The objects to read again before acting on this, because they may have been applied a moment ago."""
        return {*self.based_on, *(ref for finding in self.findings for ref in finding.based_on)}

    @property
    def pod_plan(self) -> Plan | None:
        """The plan, if it is to be written into the pod templates."""
        return self.plan if self.case and self.case.plans_pods else None

    def to_store(self, given: Json) -> Json:
        """Return the object as it leaves the webhook. Only `/mutate` and `check` need it."""
        obj = self.case.edit(self.plan) if self.case and self.plan else self.obj
        if (plan := self.pod_plan) and plan.earlier and plan.splits and plan.given.editable is Editable.CONTAINERS:
            obj = order_like(obj, given, (*plan.given.roles[0].path, *CONTAINERS))
        return obj if dig(obj, *PRIORITY_CLASS) == dig(given, *PRIORITY_CLASS) else apply_edits(obj, FROM_THE_CLASS)

    def find_missing_edit(self, obj: Json) -> str | None:
        return self.case.find_missing_edit(self.plan, obj) if self.case and self.plan else None

    def _lead(self, finding: Finding) -> str:
        if finding.severity == "error":
            return f"({self.mode} mode; enforce would refuse this) "
        return "(audit mode; nothing was changed) " if self.mode == AUDIT else ""
