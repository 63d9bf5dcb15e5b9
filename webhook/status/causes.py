"""Every cause, in the order in which they stop a workload. The names are public: see docs/status.md."""

from collections.abc import Callable

from msgspec.structs import replace

from webhook.model.finding import quoted
from webhook.status import held, scheduling
from webhook.status.case import Case, Why


def diagnose(case: Case) -> tuple[str, Why]:
    """The first cause that holds. The last always does."""
    return next((name, why) for name, cause in CAUSES.items() if (why := cause(case)))


def dependency(case: Case) -> Why | None:
    gang_of = {role.name: gang for gang in case.standing.gangs for role in gang.roles}
    waits = [
        (role.name, earlier)
        for gang in case.gangs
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
        return Why(lead, "Wait for it.")
    name, why = diagnose(replace(case, gangs=(gang_of[earlier.role],)))
    return Why(f"{lead}, which is held up ({name}): {why.message}", why.fix)


def unknown(case: Case) -> Why:
    if case.sight.unread:
        return Why("no cause shows in what you may read", "Ask someone with more rights to run this command.")
    if not case.standing.gangs:
        return Why("it has no pods to run", "Raise its parallelism or replicas above 0.")
    return Why("nothing is wrong so far, and the scheduler has yet to answer", "Ask again in a minute.")


CAUSES: dict[str, Callable[[Case], Why | None]] = {
    "Elsewhere": held.elsewhere,
    "Invalid": held.invalid,
    "Kueue": held.unadmitted,
    "Suspended": held.suspended,
    "Dependency": dependency,
    "NotCreated": held.not_created,
    "Gated": held.gated,
    "NoPodGroup": scheduling.no_pod_group,
    "QueueFull": scheduling.queue_full,
    "NoSuchNode": scheduling.no_such_node,
    "Unschedulable": scheduling.unschedulable,
    "SchedulerSilent": scheduling.scheduler_silent,
    "Starting": scheduling.starting,
    "Unknown": unknown,
}
