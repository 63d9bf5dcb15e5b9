"""Whether any node could hold a waiting pod if it were empty. These are the tests that the node check makes."""

from msgspec.structs import replace

from webhook.model.quantity import Resources
from webhook.model.tree import Json, dig
from webhook.nodes.assumptions import assumptions_in
from webhook.nodes.pod import fit_of, obstacles
from webhook.nodes.workload import scheduling_of
from webhook.status.context import Context, Reason


def why_no_node_fits(pod: Json, requests: Resources, context: Context) -> Reason | None:
    """`pod` is a stored Pod, or a template from which no pod has been made yet."""
    nodes = context.cache.nodes()
    if not nodes.index.everyone:
        return Reason("the cluster has no nodes", "Add nodes, or wait for the autoscaler to add them.")
    if (scheduling := scheduling_of(pod, context.cache)) is None:
        return None
    assumed = assumptions_in(context.namespace, nodes, context.cache, context.settings)
    if dig(pod, "metadata", "uid"):  # A stored Pod already has every toleration that it will get.
        assumed = replace(assumed, extended_resource_toleration=False, tolerations=())
    obstacle = next(obstacles(fit_of(pod["spec"], requests, scheduling, nodes.index, assumed), nodes.index), None)
    return Reason(obstacle.problem.removesuffix("."), obstacle.fix) if obstacle else None
