"""How far apart the pods of a gang must be: on several nodes, or in several domains of a topology."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

from webhook.gangs.gang import Member
from webhook.model.cache import Cache
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.quantity import Resources, total
from webhook.nodes.assumptions import Assumptions
from webhook.nodes.one_per_node import why_one_per_node
from webhook.nodes.pod import Fit, fit_of
from webhook.nodes.size import count_places, select_large
from webhook.nodes.workload import scheduling_of

_MOST_DOMAINS = 256


def find_fits(members: Sequence[Member], index: NodeIndex, assumed: Assumptions, cache: Cache) -> list[Fit] | None:
    """Return the nodes that each member may use, or None if that is unknown or some member has none."""
    fits = []
    for member in members:
        if (scheduling := scheduling_of(member.role.pod, cache)) is None:
            return None
        fits.append(fit_of(member.role.full_pod["spec"], member.requests, scheduling, index, assumed))
    return fits if all(fit.usable for fit in fits) else None


def needs_several_nodes(members: Sequence[Member], fits: Sequence[Fit], index: NodeIndex) -> bool:
    shared = index.everyone
    for member, fit in zip(members, fits, strict=True):
        if member.pods > 1 and why_one_per_node(member.role.pod, fit.usable, index):
            return True
        shared &= fit.usable
    requests = total((member.pods, fit.requests) for member, fit in zip(members, fits, strict=True))
    return not select_large(shared, requests, index)


def find_largest_domain(key: str, nodes: Mask, requests: Resources, pods: int, index: NodeIndex) -> int:
    """Return the most of these pods that the nodes with one value of a label hold. The count stops at `pods`.

    It also returns `pods` if there are too many domains to go through.
    """
    if not (nodes := nodes & index.labels.having(key)):
        return 0
    if select_large(nodes, total([(pods, requests)]), index):
        return pods
    domains = index.labels.values(key)
    if len(domains) == index.labels.having(key).bit_count():  # Each domain is one node, as for the host name.
        sizes = range(1, pods)
        return bisect_left(sizes, True, key=lambda size: not select_large(nodes, total([(size, requests)]), index))
    most = 0
    for domain in islice(domains.values(), _MOST_DOMAINS):
        if (most := max(most, count_places(nodes & domain, requests, index, pods))) >= pods:
            break
    return pods if len(domains) > _MOST_DOMAINS else min(most, pods)
