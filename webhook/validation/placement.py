"""The fields that say where a pod may run: tolerations, affinities and topology spread."""

from collections.abc import Iterator

from webhook.model.finding import quoted
from webhook.model.shape import Fault, Shape, fields, list_of, one_of, text, under, with_rule
from webhook.model.tree import Json
from webhook.validation.names import LABEL_KEY, LABEL_VALUE, LABELS
from webhook.validation.rules import number


def _toleration(toleration: Json) -> Iterator[Fault]:
    operator, value = toleration.get("operator") or "Equal", toleration.get("value")
    if operator == "Exists" and value:
        problem = f'the operator "Exists" cannot have the value {quoted(value)}.'
        yield Fault(("value",), problem, 'Remove the value, or use the operator "Equal".')
    elif operator == "Equal" and not toleration.get("key"):
        yield Fault(("operator",), 'a toleration with no key needs the operator "Exists".', "Set one of the two.")
    elif operator == "Equal" and (faults := LABEL_VALUE.faults(value)):
        yield from under(("value",), faults)
    if toleration.get("tolerationSeconds") is not None and toleration.get("effect") != "NoExecute":
        yield Fault(("tolerationSeconds",), 'tolerationSeconds needs the effect "NoExecute".', "Remove it.")


def _values_fit_operator(requirement: Json) -> Iterator[Fault]:
    operator, values = requirement.get("operator"), requirement.get("values") or ()
    if operator in ("In", "NotIn") and not values:
        yield Fault(("values",), f"the operator {quoted(operator)} needs values.", "Add at least one.")
    elif operator in ("Exists", "DoesNotExist") and values:
        yield Fault(("values",), f"the operator {quoted(operator)} takes no values.", 'Remove them, or use "In".')
    elif operator in ("Gt", "Lt") and len(values) != 1:
        yield Fault(("values",), f"the operator {quoted(operator)} compares with one value.", "Give exactly one.")


def _requirements(value: Shape, *more_operators: str) -> Shape:
    operator = one_of("In", "NotIn", "Exists", "DoesNotExist", *more_operators)
    values = list_of(value)
    return list_of(
        with_rule(
            fields(
                "key",
                "operator",
                key=LABEL_KEY,
                operator=operator,
                values=values,
            ),
            _values_fit_operator,
        )
    )


# "Lt" and "Gt" are new in Kubernetes 1.35.
TOLERATIONS = list_of(
    with_rule(
        fields(
            key=LABEL_KEY,
            operator=one_of("Equal", "Exists", "Lt", "Gt"),
            value=text,
            effect=one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
            tolerationSeconds=number(-(2**63)),
        ),
        _toleration,
    )
)

_LABEL_SELECTOR = fields(matchLabels=LABELS, matchExpressions=_requirements(LABEL_VALUE))
_NODE_TERM = fields(matchExpressions=_requirements(LABEL_VALUE, "Gt", "Lt"))
_NODE_PREFERENCE = fields(matchExpressions=_requirements(text, "Gt", "Lt"))  # Its values can be any text.
_POD_TERM = fields("topologyKey", topologyKey=LABEL_KEY, labelSelector=_LABEL_SELECTOR)
_WEIGHT = number(1, 100)
_PREFERRED_NODE_TERM = fields("weight", weight=_WEIGHT, preference=_NODE_PREFERENCE)
_PREFERRED_POD_TERM = fields("weight", "podAffinityTerm", weight=_WEIGHT, podAffinityTerm=_POD_TERM)
_POD_AFFINITY = fields(
    requiredDuringSchedulingIgnoredDuringExecution=list_of(_POD_TERM),
    preferredDuringSchedulingIgnoredDuringExecution=list_of(_PREFERRED_POD_TERM),
)
_NODE_SELECTOR = fields("nodeSelectorTerms", nodeSelectorTerms=list_of(_NODE_TERM))

AFFINITY = fields(
    nodeAffinity=fields(
        requiredDuringSchedulingIgnoredDuringExecution=_NODE_SELECTOR,
        preferredDuringSchedulingIgnoredDuringExecution=list_of(_PREFERRED_NODE_TERM),
    ),
    podAffinity=_POD_AFFINITY,
    podAntiAffinity=_POD_AFFINITY,
)
TOPOLOGY_SPREAD = list_of(
    fields(
        "maxSkew",
        "topologyKey",
        "whenUnsatisfiable",
        maxSkew=number(1),
        minDomains=number(1),
        topologyKey=text,
        whenUnsatisfiable=one_of("DoNotSchedule", "ScheduleAnyway"),
        labelSelector=_LABEL_SELECTOR,
    )
)
