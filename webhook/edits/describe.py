"""Says what a plan would change, for a namespace that only audits."""

from webhook.model import codes
from webhook.model.duration import render_duration
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.plan.plan import Plan


def describe_plan(plan: Plan) -> list[Finding]:
    scheduler, messages = plan.scheduler, []
    if scheduler and plan.queue_edits != {}:
        sizes = ", then ".join(counted(gang.min_member, "pod") for gang in plan.our_gangs[:8])
        gangs = f", to start {sizes} together" if sizes and plan.policy.gang else ""
        queue = f" in queue {quoted(plan.queue.name)}" if scheduler.queues and (plan.groups or plan.queue_edits) else ""
        messages.append(f"enforce would hand this to scheduler {quoted(plan.policy.scheduler_name)}{queue}{gangs}.")
    if any(
        old.priority_class != new.priority_class for old, new in zip(plan.given.roles, plan.workload.roles, strict=True)
    ):
        messages.append(f"enforce would give it priority class {quoted(plan.policy.priority_class)}.")
    if plan.policy.time_limit:
        messages.append(f"enforce would stop it after it has run for {render_duration(plan.policy.time_limit)}.")
    return [warning(codes.AUDIT, "", message) for message in messages]
