"""Trainer's JAX ranks, renumbered for two processes on each host.

Trainer gives pod i the rank i. Split, it needs 2i and 2i + 1, which no env entry can compute. So the Job doubles
the number of processes and labels its pods, and each pod gets its ranks when it is created.
"""

from webhook.model import keys
from webhook.model.record import Split
from webhook.model.tree import Json, annotations_of, dig, put
from webhook.workloads.kinds import runtime
from webhook.workloads.kinds.job import COMPLETION_INDEX
from webhook.workloads.workload import Role

_COUNT = "JAX_NUM_PROCESSES"
_RANK = "JAX_PROCESS_ID"


def has_trainer_ranks(role: Role, container: Json) -> bool:
    """Return whether the ranks are exactly as Trainer's JAX policy writes them, and so not the user's own."""
    return (
        runtime.is_trainer(role.job or {})
        and dig(container, "env", _COUNT, "value") == str(role.parallelism)
        and dig(container, "env", _RANK, "valueFrom", "fieldRef", "fieldPath")
        == dig(runtime.POD_INDEX, "fieldRef", "fieldPath")
        and dig(container, "env", "JAX_COORDINATOR_ADDRESS") is not None
    )


def strip_trainer_ranks(role: Role, container: Json) -> Json:
    """Return the container without the variables that a split would renumber."""
    if not has_trainer_ranks(role, container):
        return container
    return put(put(container, ("env", _COUNT), None), ("env", _RANK), None)


def prepare_for_ranks(template: Json, split: Split, pods: int) -> Json:
    for name in split:
        template = put(template, ("spec", "containers", name, "env", _COUNT, "value"), str(2 * pods))
    template = put(template, ("metadata", "annotations", keys.RANKED), ",".join(split))
    return put(template, ("metadata", "labels", keys.EDIT), "true")


def with_trainers_ranks(template: Json, split: Split, pods: int) -> Json:
    """Undo `prepare_for_ranks`, after the twins have been joined."""
    if keys.RANKED not in annotations_of(template):
        return template
    variable = {"name": _COUNT, "value": str(pods)}
    template = put(template, ("spec", "containers", split.container, "env", _COUNT), variable)
    template = put(template, ("metadata", "annotations", keys.RANKED), None)
    return put(template, ("metadata", "labels", keys.EDIT), None)


def with_ranks(pod: Json) -> Json:
    """Give a pod of such a Job its ranks. They depend only on its index, so a replacement gets the same ranks."""
    annotations = annotations_of(pod)
    index, containers = annotations.get(COMPLETION_INDEX) or "", (annotations.get(keys.RANKED) or "").split(",")
    if not index.isdecimal() or len(index) > 10 or len(containers) != 2:
        return pod
    for offset, name in enumerate(containers):
        at = ("spec", "containers", name, "env", _RANK)
        if dig(pod, *at) is not None:
            pod = put(pod, at, {"name": _RANK, "value": str(2 * int(index) + offset)})
    return pod
