"""Pods that an operator makes from a workload's templates. They show when each of its gangs is live.

An operator whose own gang scheduling is on moves its pods to a group of its own, and nothing on the workload says so.
So a group exists only while some pod that names it is waiting or running. That one rule also covers suspension, later
stages, retries, and a workload that the operator rejects.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from webhook.model import keys, kinds
from webhook.model.shape import CONDITIONS, TEXTS, Shape, fields, list_of, text
from webhook.model.tree import Json, annotations_of
from webhook.workloads.integration import Parts
from webhook.workloads.kinds import pod
from webhook.workloads.template import NAMED
from webhook.workloads.workload import PodsLeft, Role, Workload

RoleOfPod = Callable[[Json, Workload], str]

# There can be tens of thousands of these pods. A long annotation names neither a role nor a group, so it is not kept.
_LONGEST_KEPT = 400
_SHORT = Shape(TEXTS.faults, lambda given: {key: value for key, value in given.items() if len(value) <= _LONGEST_KEPT})
_READY = Shape(
    CONDITIONS.faults, lambda given: CONDITIONS.trim([entry for entry in given if entry.get("type") == "Ready"])
)


class RolePods(NamedTuple):
    role: Role
    live: int  # The pods that are waiting or running.
    ended: int


def pods_of_live_roles(workload: Workload, pods: Sequence[Json], role_of_pod: RoleOfPod) -> list[RolePods]:
    """Count the pods of each role whose gang has at least one pod that is waiting or running."""
    live = Counter(role_of_pod(member, workload) for member in pods if pod.is_active(member))
    ended = Counter(role_of_pod(member, workload) for member in pods if pod.has_ended(member))
    stages = {role.after for role in workload.roles if live[role.name]}
    if live.keys() - {role.name for role in workload.roles}:  # A pod whose role cannot be told must not be stranded.
        stages.add(frozenset())
    return [RolePods(role, live[role.name], ended[role.name]) for role in workload.roles if role.after in stages]


def while_pods_exist(role_of_pod: RoleOfPod) -> Callable[[Workload, Sequence[Json]], PodsLeft]:
    """Make the `pods_left` of a kind whose operator replaces every pod that ends."""

    def pods_left(workload: Workload, pods: Sequence[Json]) -> PodsLeft:
        live = pods_of_live_roles(workload, pods, role_of_pod)
        return {group.role.name: {group.role.parallelism: group.role.replicas} for group in live}

    return pods_left


def _identity(member: Json) -> str:
    return annotations_of(member).get(keys.WORKLOAD, "")


MEMBER_PODS = Parts(
    kinds.POD,
    label=keys.MEMBER,
    shape=fields(
        metadata=fields(name=text, namespace=text, labels=TEXTS, annotations=_SHORT, deletionTimestamp=text),
        spec=fields(nodeName=text, schedulerName=text, schedulingGates=list_of(NAMED)),
        status=fields(phase=text, conditions=_READY),
    ),
    workload_name=lambda member: _identity(member).partition("/")[2],
    belongs_to=lambda member, workload: _identity(member) == workload.identity,
)
