"""Whether any node could hold a pod, were it empty: the part of scheduling that waiting cannot change."""

from collections.abc import Collection, Mapping

from webhook.model.finding import counted, listed
from webhook.model.quantity import Resources, parse, render
from webhook.model.tree import Json, dig, labels_of

# Kubernetes' own taints mark passing conditions, such as a cordon or a node that is not ready yet.
_PASSING = "node.kubernetes.io/"


def obstacle(spec: Json, requests: Resources, nodes: Collection[Json]) -> tuple[str, str] | None:
    """What rules out the last node, and what to do about it. None if some node would do."""
    if any(_selects(spec, node) and _has_room(node, requests) and not _untolerated(spec, node) for node in nodes):
        return None
    if not nodes:
        return "the cluster has no nodes", "Add nodes, or wait for the autoscaler to."
    if not (selected := [node for node in nodes if _selects(spec, node)]):
        return _unselected(spec, nodes), "Correct the nodeSelector or the node affinity, or have such nodes added."
    if not (large := [node for node in selected if _has_room(node, requests)]):
        return _too_small(requests, selected), "Ask for less in each pod, or select larger nodes."
    keys = listed(sorted({key for node in large for key in _untolerated(spec, node)}))
    return f"every node that would fit has the taint {keys}", "Add a toleration for it to the pod template."


def _selects(spec: Json, node: Json) -> bool:
    labels, fields = labels_of(node), {"metadata.name": node["metadata"]["name"]}
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")

    def matches(term: Json) -> bool:
        results = [_holds(each, labels) for each in term.get("matchExpressions") or ()]
        results += [_holds(each, fields) for each in term.get("matchFields") or ()]
        return bool(results) and all(results)  # An empty term matches nothing.

    return (spec.get("nodeSelector") or {}).items() <= labels.items() and (
        not required or any(map(matches, required.get("nodeSelectorTerms") or ()))
    )


def _holds(requirement: Json, labels: Mapping[str, str]) -> bool:
    value, values, operator = labels.get(requirement["key"]), requirement.get("values") or [], requirement["operator"]
    if operator in ("Gt", "Lt"):
        try:
            return int(value or "") > int(values[0]) if operator == "Gt" else int(value or "") < int(values[0])
        except (ValueError, IndexError):
            return False
    outcomes = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return outcomes.get(operator, value is None)


def _untolerated(spec: Json, node: Json) -> list[str]:
    return [
        taint["key"]
        for taint in dig(node, "spec", "taints") or ()
        if taint["effect"] != "PreferNoSchedule"
        and not taint["key"].startswith(_PASSING)
        and not any(_tolerates(toleration, taint) for toleration in spec.get("tolerations") or ())
    ]


def _tolerates(toleration: Json, taint: Json) -> bool:
    if any(toleration.get(part) and toleration[part] != taint[part] for part in ("key", "effect")):
        return False
    exact = (toleration.get("operator") or "Equal") == "Equal"
    return not exact or (toleration.get("value") or "") == (taint.get("value") or "")


def _has_room(node: Json, requests: Resources) -> bool:
    return all(_has(node, name) >= amount for name, amount in requests.items())


def _has(node: Json, resource: str) -> int:
    return parse(dig(node, "status", "allocatable", resource) or 0)


def _unselected(spec: Json, nodes: Collection[Json]) -> str:
    for key, value in (spec.get("nodeSelector") or {}).items():
        present = {labels[key] for labels in map(labels_of, nodes) if key in labels}
        if value not in present:
            others = f" (only {listed(sorted(present), 'and')})" if present else ""
            return f"no node has the label {key}={value}{others}"
    return f"the node selector and affinity rule out the cluster's {counted(len(nodes), 'node')}"


def _too_small(requests: Resources, nodes: Collection[Json]) -> str:
    for name, amount in sorted(requests.items()):
        if amount > (most := max(_has(node, name) for node in nodes)):
            return f"a pod needs {render(name, amount)} {name}; no node it may use has more than {render(name, most)}"
    everything = " and ".join(f"{render(name, amount)} {name}" for name, amount in sorted(requests.items()))
    return f"a pod needs {everything}; no node it may use has all of that"
