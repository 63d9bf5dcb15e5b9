"""In audit mode nothing is changed. These warnings say what `enforce` would have changed."""

from webhook.admission.decision import Decision
from webhook.model import codes
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.model.tree import dig
from webhook.plan.plan import Plan
from webhook.workloads.workload import Workload


def would_do(decision: Decision, workload: Workload) -> list[Finding]:
    if decision.plan:
        return [warning(codes.AUDIT, "", message) for message in _described(decision.plan)]
    queue = dig(decision.obj, "spec", "queue")
    if workload.explicit_group and decision.obj is not workload.obj:
        return [warning(codes.AUDIT, "spec.queue", f"enforce would move this to queue {quoted(queue)}.")]
    return []


def _described(plan: Plan) -> list[str]:
    scheduler, messages = plan.scheduler, []
    if scheduler and (plan.queue_edits or not plan.given.controlled):
        sizes = ", then ".join(counted(gang.min_member, "pod") for gang in plan.gangs[:8])
        gangs = f", to start {sizes} together" if sizes and plan.policy.gang else ""
        queue = (
            f" in queue {quoted(plan.submission.queue.name)}"
            if scheduler.queues and (plan.groups or plan.queue_edits)
            else ""
        )
        messages.append(f"enforce would hand this to scheduler {quoted(plan.policy.scheduler_name)}{queue}{gangs}.")
    if any(
        old.priority_class != new.priority_class
        for old, new in zip(plan.given.roles, plan.submission.workload.roles, strict=True)
    ):
        messages.append(f"enforce would give it priority class {quoted(plan.policy.priority_class)}.")
    return messages
