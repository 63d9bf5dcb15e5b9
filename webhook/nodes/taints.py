"""The nodes that a taint closes to a pod."""

from collections.abc import Iterable

from webhook.model import codes
from webhook.model.finding import printable
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.placement import Taint, toleration_for, untolerated
from webhook.model.tree import Json
from webhook.nodes.obstacle import Obstacle, join_reasons

_MOST_NAMED = 4


def find_barring(
    nodes: Mask, tolerations: Iterable[Json], index: NodeIndex, ignored: tuple[str, ...]
) -> dict[Taint, Mask]:
    """The taints on these nodes that are not tolerated, each with the nodes that have it."""
    present = {
        taint: tainted
        for key, having in index.taints.keys.items()
        if having & nodes and not key.startswith(ignored)
        for taint, tainted in index.taints.values(key).items()
    }
    return {taint: present[taint] for taint in untolerated(present, tolerations)} if present else {}


def why_all_are_tainted(nodes: Mask, taints: dict[Taint, Mask]) -> Obstacle:
    """Names a set of taints that is enough to tolerate. It prefers the taints that most of the nodes have."""
    remaining, needed = nodes, []
    for taint in sorted(taints, key=lambda taint: ((taints[taint] & nodes).bit_count(), taint)):
        if remaining & ~taints[taint]:
            remaining &= ~taints[taint]
        else:
            needed.append(taint)
    needed = needed[:_MOST_NAMED]
    named, plural = join_reasons([printable(str(taint)) for taint in needed]), "s" * (len(needed) > 1)
    if remaining == nodes:
        problem = f"every node that could hold the pod has the taint{plural} {named}."
    else:
        problem = f"every node that could hold the pod is tainted, and some have only {named}."
    tolerations = join_reasons([printable(toleration_for(taint)) for taint in needed])
    fix = f"If those nodes are meant for you, add the toleration{plural} {tolerations}."
    return Obstacle(codes.NODES_TAINTED, problem, fix, ("tolerations",))
