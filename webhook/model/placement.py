"""Kubernetes' rules for node selectors, required node affinity, taints and tolerations.

The functions take for granted that a pod's spec has the shape `PLACEMENT`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.model.quantity import is_extended
from webhook.model.settings import Setting
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, flag, list_of, text
from webhook.model.tree import Json, dig

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODE_AFFINITY = ("affinity", "nodeAffinity", REQUIRED)

TAINTS = list_of(fields(key=text, value=text, effect=text))
TOLERATIONS = list_of(fields(key=text, operator=text, value=text, effect=text))
_TERMS = fields(nodeSelectorTerms=list_of(fields(matchExpressions=REQUIREMENTS, matchFields=REQUIREMENTS)))
PLACEMENT = fields(
    nodeSelector=TEXTS,
    affinity=fields(nodeAffinity=fields(requiredDuringSchedulingIgnoredDuringExecution=_TERMS)),
    tolerations=TOLERATIONS,
)

EXTENDED_RESOURCE_TOLERATION = Setting(
    ("nodes", "extendedResourceToleration"),
    True,
    flag,
    "Whether the API server may run the admission plugin ExtendedResourceToleration. If it does, a pod that asks for "
    "nvidia.com/gpu tolerates the taint of that name.",
)

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        """The taint as `kubectl taint` writes it."""
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


def node_selector(spec: Json) -> dict[str, str]:
    """A pod's `nodeSelector`. The API server stores a null value as an empty one."""
    return {key: value or "" for key, value in (spec.get("nodeSelector") or {}).items()}


def required_terms(spec: Json) -> list[Json] | None:
    """The terms of a pod's required node affinity, of which a node must match one. None if it has no such affinity."""
    required = dig(spec, *NODE_AFFINITY)
    return None if required is None else required.get("nodeSelectorTerms") or []


def selects(spec: Json, labels: Mapping[str, str], name: str = "") -> bool:
    """Whether a pod's `nodeSelector` and required node affinity both allow the node with these labels and this name."""
    terms = required_terms(spec)
    return node_selector(spec).items() <= labels.items() and (
        terms is None or any(term_matches(term, labels, name) for term in terms)
    )


def term_matches(term: Json, labels: Mapping[str, str], name: str = "") -> bool:
    """Whether a node meets every requirement of a term. An empty term matches no node."""
    results = [holds(expression, labels.get(expression["key"])) for expression in term.get("matchExpressions") or ()]
    results += [holds(field, name) for field in term.get("matchFields") or ()]  # The only field is `metadata.name`.
    return bool(results) and all(results)


def matches(selector: Json, labels: Mapping[str, str]) -> bool:
    def holds(term: Json) -> bool:
        present = term["key"] in labels
        among = present and labels[term["key"]] in (term.get("values") or ())
        return {"In": among, "NotIn": not among, "Exists": present, "DoesNotExist": not present}.get(
            term["operator"], False
        )

    exact = all(labels.get(key) == value for key, value in (selector.get("matchLabels") or {}).items())
    return exact and all(map(holds, selector.get("matchExpressions") or ()))


def holds(requirement: Json, value: str | None) -> bool:
    """Whether a label's value meets one requirement. The value is None if the label is missing."""
    values: list[str] = requirement.get("values") or []
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator if len(values) == 1:
            number, bound = as_integer(value), as_integer(values[0])
            return number is not None and bound is not None and (number > bound if operator == "Gt" else number < bound)
    return False


def as_integer(value: str | None) -> int | None:
    """The number that `Gt` and `Lt` read from a label's value, or None if it is not one."""
    return int(value) if value and _INTEGER.fullmatch(value) else None


def blocking_taints(taints: Iterable[Json] | None) -> list[Taint]:
    """The taints that keep a pod off a node unless the pod tolerates them. `PreferNoSchedule` does not."""
    return [
        Taint(taint.get("key") or "", taint.get("value") or "", taint["effect"])
        for taint in taints or ()
        if taint.get("effect") in ("NoSchedule", "NoExecute")
    ]


def tolerates(toleration: Json, taint: Taint) -> bool:
    """An empty key or effect matches any. Like `Exists`, the alpha operators `Gt` and `Lt` match any value here."""
    return (
        (toleration.get("key") or taint.key) == taint.key
        and (toleration.get("effect") or taint.effect) == taint.effect
        and ((toleration.get("operator") or "Equal") != "Equal" or (toleration.get("value") or "") == taint.value)
    )


def untolerated(taints: Iterable[Taint], tolerations: Iterable[Json]) -> list[Taint]:
    """The taints that none of the tolerations matches."""
    by_key: dict[str, list[Json]] = {}
    for toleration in tolerations:
        by_key.setdefault(toleration.get("key") or "", []).append(toleration)
    return [
        taint
        for taint in taints
        if not any(tolerates(toleration, taint) for key in (taint.key, "") for toleration in by_key.get(key, ()))
    ]


def toleration_for(taint: Taint) -> str:
    """A toleration of this taint, as one line of YAML to paste into `tolerations`."""
    value = f'value: "{taint.value}"' if taint.value else "operator: Exists"
    return f'{{key: "{taint.key}", {value}, effect: {taint.effect}}}'


def extended_resource_tolerations(resources: Iterable[str]) -> list[Json]:
    """Return what the admission plugin ExtendedResourceToleration adds to a pod that asks for these resources."""
    return [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in resources if is_extended(name)]
