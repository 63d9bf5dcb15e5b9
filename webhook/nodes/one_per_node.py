"""What keeps two pods of one template from sharing a node."""

from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.placement import REQUIRED, holds
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, flag, integer, list_of
from webhook.model.tree import Json, dig, labels_of

_HOSTNAME = "kubernetes.io/hostname"
_CONTAINERS = list_of(fields(ports=list_of(fields(containerPort=integer, hostPort=integer))))
_TERM = fields(labelSelector=fields(matchLabels=TEXTS, matchExpressions=REQUIREMENTS))
_SPEC = fields(
    hostNetwork=flag,
    containers=_CONTAINERS,
    initContainers=_CONTAINERS,
    affinity=fields(podAntiAffinity=fields(requiredDuringSchedulingIgnoredDuringExecution=list_of(_TERM))),
)


def why_one_per_node(pod: Json, nodes: Mask, index: NodeIndex) -> tuple[str, str] | None:
    """The cause and what to remove, or None if two of these pods may share one of the nodes."""
    spec = pod["spec"]
    if _SPEC.faults(spec):
        return None  # The API server will reject it.
    sidecars = (init for init in spec.get("initContainers") or () if init.get("restartPolicy") == "Always")
    for container in (*spec["containers"], *sidecars):
        for port in container.get("ports") or ():
            if number := port.get("hostPort"):
                return f"each takes hostPort {number}", "the hostPort"
            if spec.get("hostNetwork") and (number := port.get("containerPort")):
                return f"each takes port {number} under hostNetwork", "the port"
    terms = dig(spec, "affinity", "podAntiAffinity", REQUIRED) or ()
    # Anti-affinity does not apply on a node that lacks the topology label.
    if not nodes & ~index.labels.having(_HOSTNAME) and any(_repels_itself(term, labels_of(pod)) for term in terms):
        return "their podAntiAffinity keeps them apart", "the podAntiAffinity"
    return None


def _repels_itself(term: Json, labels: dict[str, str]) -> bool:
    """Controllers add labels to the pod, so only what asks for a label that it has already is certain to match."""
    given = {key for key, value in term.items() if value is not None}
    if given != {"topologyKey", "labelSelector"} or term["topologyKey"] != _HOSTNAME:
        return False
    selector = term["labelSelector"]
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        expression["operator"] in ("In", "Exists") and holds(expression, labels.get(expression["key"]))
        for expression in selector.get("matchExpressions") or ()
    )
