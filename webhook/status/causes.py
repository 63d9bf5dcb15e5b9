"""Every cause, in the order in which they stop a workload. The names are public: see docs/status.md."""

from collections.abc import Callable

from msgspec.structs import replace

from webhook.model.finding import quoted
from webhook.status import before_scheduling, scheduling
from webhook.status.context import Context, Reason


def diagnose(context: Context) -> tuple[str, Reason]:
    """The first cause that holds. The last always does."""
    return next((name, reason) for name, cause in CAUSES.items() if (reason := cause(context)))


def dependency(context: Context) -> Reason | None:
    gang_of = {role.name: gang for gang in context.progress.gangs for role in gang.roles}
    waits = [
        (role.name, earlier)
        for gang in context.gangs
        for role in gang.roles
        for earlier in sorted(role.after)
        if not gang.live
    ]
    if not waits:
        return None

    def is_stuck(role: str) -> bool:
        return role in gang_of and gang_of[role].live and not gang_of[role].running

    role, earlier = min(waits, key=lambda wait: (not is_stuck(wait[1].role), wait[1].role not in gang_of))
    goal = "be ready" if earlier.keeps_running else "complete"
    lead = f"role {quoted(role)} waits for role {quoted(earlier.role)} to {goal}"
    if not is_stuck(earlier.role):
        return Reason(lead, "Wait for it.")
    name, reason = diagnose(replace(context, gangs=(gang_of[earlier.role],)))
    return Reason(f"{lead}, which is held up ({name}): {reason.message}", reason.fix)


def unknown(context: Context) -> Reason:
    if context.cache.unread:
        return Reason("no cause shows in what you may read", "Ask someone with more rights to run this command.")
    if not context.progress.gangs:
        return Reason("it has no pods to run", "Raise its parallelism or replicas above 0.")
    return Reason("nothing is wrong so far, and the scheduler has yet to answer", "Ask again in a minute.")


CAUSES: dict[str, Callable[[Context], Reason | None]] = {
    "Elsewhere": before_scheduling.elsewhere,
    "Invalid": before_scheduling.invalid,
    "Kueue": before_scheduling.unadmitted,
    "Suspended": before_scheduling.suspended,
    "Dependency": dependency,
    "NotCreated": before_scheduling.not_created,
    "Gated": before_scheduling.gated,
    "NoPodGroup": scheduling.no_pod_group,
    "QueueFull": scheduling.queue_full,
    "NoSuchNode": scheduling.no_such_node,
    "Unschedulable": scheduling.unschedulable,
    "SchedulerSilent": scheduling.scheduler_silent,
    "Starting": scheduling.starting,
    "Unknown": unknown,
}
