"""Whether the nodes could hold a waiting pod or gang if they were empty. The node check makes the same tests."""

from msgspec.structs import replace

from webhook.gangs.demand import demands_of, explicit_demand
from webhook.model import kinds
from webhook.model.quantity import Resources
from webhook.model.settings import AUTOSCALED
from webhook.model.tree import Json, dig
from webhook.nodes.assumptions import assumptions_in
from webhook.nodes.pod import Fit, find_obstacles, fit_of
from webhook.nodes.workload import misfits, scheduling_of
from webhook.policy.namespace import read_namespace
from webhook.status.alike import once_for_like_jobs
from webhook.status.context import Context, Reason


def find_fit(pod: Json, requests: Resources, context: Context) -> Fit | None:
    """`pod` is a stored Pod, or a template from which no pod has been made yet."""
    if (scheduling := scheduling_of(pod, context.cache)) is None:
        return None
    nodes = context.cache.nodes()
    assumed = assumptions_in(context.namespace, nodes, context.cache, context.settings)
    if dig(pod, "metadata", "uid"):  # A stored Pod already has every toleration that it will get.
        assumed = replace(assumed, extended_resource_toleration=False, tolerations=())
    return fit_of(pod["spec"], requests, scheduling, nodes.index, assumed)


def why_no_node_fits(pod: Json, requests: Resources, context: Context) -> Reason | None:
    index = context.cache.nodes().index
    if not index.everyone:
        return Reason("the cluster has no nodes", "Add nodes, or wait for the autoscaler to add them.")
    obstacle = next(find_obstacles(fit, index), None) if (fit := find_fit(pod, requests, context)) else None
    return Reason(obstacle.problem.removesuffix("."), obstacle.fix) if obstacle else None


@once_for_like_jobs
def why_waiting_cannot_help(context: Context) -> Reason | None:
    """Say why the waiting gangs could not start even if every other workload had ended."""
    workload, cache, scheduler = context.tree.workload, context.cache, context.state.scheduler
    waiting = [gang for gang in context.gangs if not gang.placed]
    if not waiting or workload.group or (scheduler and scheduler.takes_over) or not cache.can_list(kinds.NODE):
        return None
    nodes = cache.nodes()
    if not nodes.index.everyone or read_namespace(context.namespace, cache, context.settings).nodes == AUTOSCALED:
        return None
    if workload.explicit_group:
        demands = [explicit_demand(workload, workload.explicit_group, cache)]
    else:  # Someone else's group may need fewer pods than its workload has.
        demands = list(demands_of(tuple(gang.gang for gang in waiting if gang.ours), workload.roles))
    members = [member for gang in waiting for member in gang.gang.members]
    assumed = assumptions_in(context.namespace, nodes, cache, context.settings)
    assumed = replace(assumed, tolerations=({"operator": "Exists"},))  # Kueue or a webhook may add any toleration.
    candidates = misfits(members, demands, nodes.index, assumed, cache)
    obstacle = next((misfit.obstacle for misfit in candidates if not misfit.in_doubt), None)
    return Reason(obstacle.problem.removesuffix("."), obstacle.fix) if obstacle else None
