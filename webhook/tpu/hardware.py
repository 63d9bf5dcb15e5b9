"""Which TPUs a pod will get, as far as its template proves."""

from webhook.gangs.requests import asked_for
from webhook.model.placement import NODE_AFFINITY
from webhook.model.tree import Json, Path, dig
from webhook.tpu.generations import count_chips

CHIPS = "google.com/tpu"
ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
_INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_TOPOLOGY = "cloud.google.com/gke-tpu-topology"
_OWN_TOPOLOGY = ("metadata", "annotations", "cloud.google.com/gke-tpu-slice-topology")
_REQUIRED_TERMS = (*NODE_AFFINITY, "nodeSelectorTerms")

_Requirements = list[tuple[str, list[str]]]  # Node labels, each with the values that it may have.


def asks_for_tpus(pod: Json) -> bool:
    return any(asked_for(container, CHIPS) for container in pod["spec"]["containers"])


def is_tpu7x(pod: Json) -> bool | None:
    """Return None if the pod could land on TPU7x or on something else."""
    selector = [(key, [value]) for key, value in (pod["spec"].get("nodeSelector") or {}).items() if value]
    if (verdict := _judge(selector)) is not None:
        return verdict
    verdicts = set(map(_judge, _affinity_terms(pod)))
    return verdicts.pop() if len(verdicts) == 1 else None


def _judge(requirements: _Requirements) -> bool | None:
    """Judge requirements that must all hold."""
    for key, values in requirements:
        if key == ACCELERATOR or key in _INSTANCE_TYPES:
            answers = {value == "tpu7x" if key == ACCELERATOR else value.startswith("tpu7x-") for value in values}
            if len(answers) == 1:
                return answers.pop()
    return None


def accelerator_of(pod: Json) -> str:
    """Return the generation that a pod asks for, or "" if it names none."""
    return "tpu7x" if is_tpu7x(pod) else _required_value(pod, ACCELERATOR)


def topology_of(pod: Json) -> tuple[str, int | None]:
    """Return the topology of a pod's slice, and its number of chips if that can be read.

    A slice that is part of a node pool, or spans several, has an annotation. The selector is then the pool's topology.
    """
    topology = dig(pod, *_OWN_TOPOLOGY) or _required_value(pod, _TOPOLOGY)
    return topology, count_chips(topology)


def topology_field(pod: Json) -> Path:
    paths = (_OWN_TOPOLOGY, ("spec", "nodeSelector", _TOPOLOGY))
    return next((path for path in paths if dig(pod, *path)), ("spec", *_REQUIRED_TERMS))


def _required_value(pod: Json, label: str) -> str:
    """Return the one value of a node label that the pod's selector or its affinity allows, or "" if there is none."""
    selected: str | None = dig(pod, "spec", "nodeSelector", label)
    if selected:
        return selected
    values = {value for term in _affinity_terms(pod) for value in dict(term).get(label) or [""]}
    return values.pop() if len(values) == 1 else ""


def _affinity_terms(pod: Json) -> list[_Requirements]:
    terms = (term.get("matchExpressions") or () for term in dig(pod, "spec", *_REQUIRED_TERMS) or ())
    return [[(rule["key"], rule.get("values") or []) for rule in term if rule["operator"] == "In"] for term in terms]
