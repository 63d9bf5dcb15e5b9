"""The state of one gang: what it wants, how far its pods have come, and what it holds."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from webhook.gangs.gang import Gang, Member
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.model.cache import Cache, Missing
from webhook.model.quantity import Resources, total
from webhook.model.tree import Json, condition, dig
from webhook.state.tree import WorkloadTree
from webhook.workloads.kinds.pod import has_ended
from webhook.workloads.workload import Role


class PodCounts(NamedTuple):
    """How many pods have come how far. A Job's status shows only the ready pods, so then the rest are lower bounds."""

    existing: int = 0  # These have not ended.
    placed: int = 0
    running: int = 0
    ready: int = 0
    succeeded: int = 0


class GangState(Struct, frozen=True):
    gang: Gang  # It has no name if its pods are in no group.
    min_member: int
    resources: Resources
    live: bool  # Whether the stages that it waits for have been reached.
    ours: bool  # Whether Gangkeeper makes its group.
    group: Json | Missing | None  # This is None if the gang needs no group.
    pods: tuple[Json, ...]  # These are its pods that have not ended, as far as they can be seen.
    counts: PodCounts
    holds: Resources  # The requests of its pods that have a node.

    @property
    def roles(self) -> list[Role]:
        return [member.role for member in self.gang.members]

    @property
    def needed(self) -> int:
        """Count the pods that must run. Our groups shrink as pods succeed, but other groups keep their size."""
        return max(min(self.gang.min_member, self.min_member - (0 if self.ours else self.counts.succeeded)), 1)

    @property
    def bound(self) -> list[Json]:
        return list(filter(_has_node, self.pods))

    @property
    def unbound(self) -> list[Json]:
        return [pod for pod in self.pods if not _has_node(pod)]

    @property
    def placed(self) -> bool:
        return self._suffice(self.counts.placed)

    @property
    def running(self) -> bool:
        return self._suffice(self.counts.running)

    @property
    def whole(self) -> bool:
        """Whether enough pods are ready, and no pod with a node is still starting or crashing."""
        return self._suffice(self.counts.ready) and self.counts.ready == self.counts.placed

    def _suffice(self, pods: int) -> bool:
        """Under exclusive placement the minimum counts only each Job's first pod, but the job needs all of its pods."""
        if pods < self.counts.existing and any(role.exclusive for role in self.roles):
            return False
        return pods >= self.needed


def measure_gang(
    tree: WorkloadTree, gang: Gang, cache: Cache, *, live: bool, ours: bool, group: Json | Missing | None
) -> GangState:
    pods: list[Json] = []
    counts: list[PodCounts] = []
    held: list[tuple[int, Resources]] = []
    for member in gang.members:
        if tree.counting_jobs is not None:
            by_job = [_count_by_status(job) for job in tree.counting_jobs.get(member.role.name, ())]
            counts += by_job
            held += ((job.placed, member.requests) for job in by_job if job.placed)
            continue
        seen = (tree.pods or {}).get(member.role.name, ())
        active = [pod for pod in seen if not (has_ended(pod) or pod["metadata"].get("deletionTimestamp"))]
        pods += active
        counts.append(_count_pods(active, seen))
        held += ((1, _requests_of(pod, member, tree, cache)) for pod in active if _has_node(pod))
    sums = PodCounts(*map(sum, zip(*counts, strict=True)))
    return GangState(gang, gang.min_member, gang.resources, live, ours, group, tuple(pods), sums, total(held))


def _count_by_status(job: Json) -> PodCounts:
    status = job.get("status") or {}
    ready = status.get("ready") or 0
    return PodCounts(status.get("active") or 0, ready, ready, ready, status.get("succeeded") or 0)


def _count_pods(active: Sequence[Json], seen: Sequence[Json]) -> PodCounts:
    running = [pod for pod in active if dig(pod, "status", "phase") == "Running"]
    return PodCounts(
        existing=len(active),
        placed=sum(map(_has_node, active)),
        running=len(running),
        ready=sum(condition(pod, "Ready").get("status") != "False" for pod in running),
        succeeded=sum(dig(pod, "status", "phase") == "Succeeded" for pod in seen),
    )


def _requests_of(pod: Json, member: Member, tree: WorkloadTree, cache: Cache) -> Resources:
    """The watch on an operator's pods keeps no containers, so such a pod counts as its template does."""
    if "containers" not in pod["spec"]:
        return member.requests
    return pod_requests(pod, defaults_in(cache, tree.workload.namespace), cache)


def _has_node(pod: Json) -> bool:
    return bool(dig(pod, "spec", "nodeName"))
