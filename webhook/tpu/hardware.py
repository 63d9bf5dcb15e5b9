"""Which TPUs a pod will get, as far as its template proves."""

from collections.abc import Iterator
from math import prod

from webhook.gangs.requests import asked_by, over_containers
from webhook.model import codes
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.model.quantity import ONE
from webhook.model.tree import Json, annotations_of, dig
from webhook.workloads.workload import Role

CHIPS = "google.com/tpu"
ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
_INSTANCE_TYPES = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_TOPOLOGY = "cloud.google.com/gke-tpu-topology"
_DYNAMIC_TOPOLOGY = "cloud.google.com/gke-tpu-slice-topology"
_REQUIRED_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def asks_for_tpus(pod: Json) -> bool:
    return any(asked_by(container).get(CHIPS) for container in pod["spec"]["containers"])


def is_tpu7x(pod: Json) -> bool | None:
    """Return None if the pod could land on TPU7x or on something else."""
    spec = pod["spec"]
    selector = [(key, [value]) for key, value in (spec.get("nodeSelector") or {}).items() if value]
    if (verdict := _verdict(selector)) is not None:
        return verdict
    verdicts = {
        _verdict(
            [(each["key"], each.get("values") or []) for each in expressions if each["operator"] == "In"],
        )
        for expressions in (term.get("matchExpressions") or () for term in dig(spec, *_REQUIRED_TERMS) or ())
    }
    return verdicts.pop() if len(verdicts) == 1 else None


def _verdict(requirements: list[tuple[str, list[str]]]) -> bool | None:
    """Judge requirements that must all hold. Each is a label, with the values that it may have."""
    for key, values in requirements:
        if key == ACCELERATOR or key in _INSTANCE_TYPES:
            answers = {value == "tpu7x" if key == ACCELERATOR else value.startswith("tpu7x-") for value in values}
            if len(answers) == 1:
                return answers.pop()
    return None


def topology_of(pod: Json) -> tuple[str, int | None]:
    """Return the topology that a pod asks for, and its number of chips if that can be read."""
    topology = dig(pod, "spec", "nodeSelector", _TOPOLOGY) or annotations_of(pod).get(_DYNAMIC_TOPOLOGY) or ""
    sides = topology.split("x")
    readable = len(sides) <= 3 and all(side.isdecimal() and len(side) < 9 for side in sides)
    return topology, prod(map(int, sides)) if readable else None


def check_slice(role: Role) -> Iterator[Finding]:
    """A slice starts only with a pod on each of its hosts. Pods on single-host slices do not need each other."""
    topology, chips = topology_of(role.pod)
    per_pod = over_containers(role.pod["spec"], asked_by).get(CHIPS, 0) // ONE
    pods = role.slice_hosts if role.pods else None
    if not (pods and per_pod and chips is not None):
        return
    hosts, spare = divmod(chips, per_pod)
    if spare or hosts not in (1, pods):
        change = "Change the chips per pod" if spare else f"Run {counted(hosts, 'pod')} on each slice"
        yield warning(
            codes.TPU_SLICE_MISMATCH,
            role.size_field,
            f"topology {quoted(topology)} has {counted(chips, 'chip')}, but the slice gets "
            f"{counted(pods, 'pod')} of {per_pod}.",
            f"{change}, or change the topology.",
        )
