"""Which ResourceFlavors Kueue would consider for a pod template. This follows Kueue's flavor assigner."""

from collections.abc import Sequence

from webhook.model import placement
from webhook.model.finding import quoted
from webhook.model.shape import TEXTS, fields, text
from webhook.model.tree import Json, annotations_of, dig
from webhook.workloads.workload import Role

SPEC = fields(nodeLabels=TEXTS, nodeTaints=placement.TAINTS, tolerations=placement.TOLERATIONS, topologyName=text)

_TOPOLOGY_REQUESTS = tuple(
    f"kueue.x-k8s.io/podset-{name}"
    for name in (
        "required-topology",
        "preferred-topology",
        "unconstrained-topology",
        "slice-required-topology",
        "slice-required-topology-constraints",
    )
)
_MOST_RULES = 5000  # Every rule is held against every flavor, so a workload with more is taken to match them all.


def can_be_matched(roles: Sequence[Role]) -> bool:
    """Return whether the roles' selectors, affinities and tolerations are valid, and few enough to go through."""
    rules = 0
    for spec in (role.pod["spec"] for role in roles):
        if placement.PLACEMENT.faults(spec):
            return False
        rules += len(spec.get("tolerations") or ())
        for term in placement.required_terms(spec) or ():
            rules += 1 + sum(1 + len(rule.get("values") or ()) for rule in term.get("matchExpressions") or ())
    return rules <= _MOST_RULES


def mismatch(role: Role, flavor: Json) -> str:
    """Say why Kueue would pass over a flavor, or return "". A label that the flavor does not set rules nothing out."""
    spec, labels = role.pod["spec"], dig(flavor, "spec", "nodeLabels") or {}
    if taints := placement.blocking_taints(dig(flavor, "spec", "nodeTaints")):
        tolerations = (*(spec.get("tolerations") or ()), *(dig(flavor, "spec", "tolerations") or ()))
        for taint in placement.untolerated(taints, tolerations):
            return f"has the taint {quoted(taint)}, which the pods do not tolerate"
    selector = spec.get("nodeSelector") or {}
    for key, value in labels.items():
        if key in selector and (selector[key] or "") != value:
            return f"has the label {quoted(f'{key}={value}')}, and the nodeSelector asks for {quoted(selector[key])}"
    refused = ""
    for term in placement.required_terms(spec) or ():
        relevant = (expression for expression in term.get("matchExpressions") or () if expression["key"] in labels)
        unmet = next((rule["key"] for rule in relevant if not placement.holds(rule, labels[rule["key"]])), None)
        if unmet is None:
            return ""
        refused = refused or f"{unmet}={labels[unmet]}"
    return refused and f"has the label {quoted(refused)}, which the node affinity rules out"


def topology_request(role: Role) -> str | None:
    """Return the annotation by which a role asks for topology-aware scheduling, if it has one."""
    annotations = annotations_of(role.pod)
    return next(filter(annotations.__contains__, _TOPOLOGY_REQUESTS), None) if annotations else None


def has_topology(flavor: Json) -> bool:
    return bool(dig(flavor, "spec", "topologyName"))
