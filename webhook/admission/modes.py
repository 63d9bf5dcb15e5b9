"""Applies the namespace's mode, which says whether a plan is carried out."""

from msgspec.structs import replace

from webhook.admission.cases.case import Case
from webhook.admission.decision import Decision
from webhook.model.finding import Finding, has_errors
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.policy.namespace import AUDIT
from webhook.tpu.split import ANNOUNCEMENTS


def apply_mode(case: Case, plan: Plan, findings: list[Finding], given: Json, user: str) -> Decision:
    """Drop the edits if there are errors, or if the namespace only audits. `given` is the object as it came."""
    mode, based_on = case.namespace.mode, case.unseen_owners
    if case.follows_owner:
        return Decision(mode, case.workload.obj, tuple(findings), based_on, case, replace(plan, user=case.owners_user))
    unchanged = case.leave_alone(given if mode == AUDIT else case.workload.obj)
    if has_errors(findings):
        findings = [finding for finding in findings if finding.code not in ANNOUNCEMENTS]
        return Decision(mode, unchanged, tuple(findings), (*based_on, *plan.own_groups))
    if not case.has_edits(plan):
        return Decision(mode, unchanged, tuple(findings), based_on)
    if mode == AUDIT:
        return Decision(mode, unchanged, (*case.describe_edits(plan), *findings), based_on)
    return Decision(mode, unchanged, tuple(findings), based_on, case, replace(plan, warned=bool(findings), user=user))
