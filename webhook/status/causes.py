"""The table of causes, in the order in which they are tried. Their names are public, and docs/status.md lists them."""

from collections.abc import Callable

from msgspec.structs import replace

from webhook.model.finding import quoted
from webhook.status import before_scheduling, cluster_full, containers, kueue, scheduling, stopped
from webhook.status.context import Context, Reason
from webhook.status.nodes import why_waiting_cannot_help

_ADVISE_WAITING = ("Kueue", "QueueFull", "ClusterFull", "Unschedulable")
MAY_NEED_ROOM = ("Unschedulable", "Dependency")  # The free room of the nodes may show these to be ClusterFull.


def diagnose(context: Context) -> tuple[str, Reason]:
    """Return the first cause that applies. The last one in the table always applies."""
    name, reason = next((name, reason) for name, cause in CAUSES.items() if (reason := cause(context)))
    return name, _revise_advice(reason, context) if name in _ADVISE_WAITING else reason


def diagnose_running(context: Context) -> tuple[str, Reason] | None:
    """Return what is wrong with a workload whose gangs all have enough running pods, if anything is."""
    if not context.state.runs_whole and (reason := stopped.explain_breakage(context)):
        return "BrokenGang", reason
    if reason := containers.explain_crash_loop(context):
        return "CrashLoop", reason
    return ("Starting", reason) if (reason := containers.explain_failed_start(context)) else None


def diagnose_finished(context: Context) -> tuple[str, Reason] | None:
    if reason := stopped.explain_time_limit(context):
        return "TimeLimit", reason
    return ("Failed", reason) if (reason := stopped.explain_failure(context)) else None


def _revise_advice(reason: Reason, context: Context) -> Reason:
    """Replace the advice to wait if the workload would not fit on the nodes afterwards."""
    if not (misfit := why_waiting_cannot_help(context)):
        return reason
    message = f"{reason.message.removesuffix('.')}; it would not fit even on empty nodes: {misfit.message}"
    return Reason(message, f"{misfit.fix} Otherwise it cannot start until suitable nodes are added.")


def explain_dependency(context: Context) -> Reason | None:
    gang_of = {role.name: gang for gang in context.state.gangs for role in gang.roles}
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
        if misfit := why_waiting_cannot_help(context):
            return Reason(lead, f"Even then it will not fit on the nodes: {misfit.message}. {misfit.fix}")
        return Reason(lead, "Wait for the earlier role.")
    name, reason = diagnose(replace(context, gangs=(gang_of[earlier.role],)))
    return Reason(f"{lead}, which is held up ({name}): {reason.message}", reason.fix)


def explain_unknown(context: Context) -> Reason:
    if context.cache.unread:
        return Reason("no cause can be found in what you may read", "Ask someone with more rights to run this command.")
    if not context.state.gangs:
        return Reason("it has no pods to run", "Raise its parallelism or replicas above 0.")
    return Reason("nothing is wrong so far, and the scheduler has yet to answer", "Ask again in a minute.")


CAUSES: dict[str, Callable[[Context], Reason | None]] = {
    "Elsewhere": before_scheduling.explain_elsewhere,
    "TimeLimit": stopped.explain_time_limit,
    "Invalid": before_scheduling.explain_errors,
    "Kueue": kueue.explain_wait,
    "BrokenGang": stopped.explain_breakage,
    "Suspended": before_scheduling.explain_suspension,
    "CrashLoop": containers.explain_crash_loop,
    "Dependency": explain_dependency,
    "NotCreated": before_scheduling.explain_missing_pods,
    "Gated": before_scheduling.explain_gates,
    "NoPodGroup": scheduling.explain_missing_group,
    "NoSuchNode": scheduling.explain_missing_node,
    "QueueFull": scheduling.explain_full_queue,
    "ClusterFull": cluster_full.explain_full_cluster,
    "Unschedulable": scheduling.explain_verdict,
    "SchedulerSilent": scheduling.explain_silence,
    "Starting": containers.explain_start,
    "Unknown": explain_unknown,
}
