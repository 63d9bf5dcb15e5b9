"""The answer to one request."""

from msgspec import Struct
from msgspec.structs import replace

from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.policy.namespace import AUDIT, DISABLED, ENFORCE


class Decision(Struct, frozen=True):
    mode: str
    obj: Json  # The object to store, before the edits of any plan.
    findings: tuple[Finding, ...] = ()  # Each has its true severity, whatever the mode makes of it.
    plan: Plan | None = None
    based_on: tuple[Ref, ...] = ()  # The objects to read again, beside those that the findings name.

    @property
    def errors(self) -> list[Finding]:
        """The reasons for a refusal."""
        return [each for each in self.findings if each.severity == "error"] if self.mode == ENFORCE else []

    @property
    def warnings(self) -> list[Finding]:
        if self.mode in (ENFORCE, DISABLED):
            return [each for each in self.findings if each.severity == "warning"]
        return [replace(each, severity="warning", problem=self._lead(each) + each.problem) for each in self.findings]

    @property
    def to_reread(self) -> set[Ref]:
        """The objects to read again before acting on this, because they may have been applied a moment ago."""
        return {*self.based_on, *(ref for each in self.findings for ref in each.based_on)}

    def _lead(self, finding: Finding) -> str:
        if finding.severity == "error":
            return f"({self.mode} mode; enforce would refuse this) "
        return "(audit mode; nothing was changed) " if self.mode == AUDIT else ""
