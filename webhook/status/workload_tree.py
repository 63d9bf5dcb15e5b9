"""A workload and what has been made of it so far. This is the one part of `status` that asks which kind it has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook import workloads
from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.model.record import record_of
from webhook.model.tree import Json, annotations_of, condition, dig, labels_of
from webhook.schedulers import volcano
from webhook.status.user_cache import UserCache, name_of, owners_of
from webhook.workloads import job, jobset, pod
from webhook.workloads.workload import MAIN, PodsLeft, Workload, controller_of, owner_of

# Each kind that is listed, and what to call it: kubectl's own name, where that is enough to tell the two Jobs apart.
WORDS = {
    kinds.TRAIN_JOB: "trainjob",
    kinds.JOB_SET: "jobset",
    kinds.JOB: "job",
    kinds.VOLCANO_JOB: "vcjob",
    kinds.POD: "pod",
}
_OWNERS = {
    kinds.POD: (kinds.JOB, kinds.VOLCANO_JOB),
    kinds.JOB: (kinds.JOB_SET,),
    kinds.JOB_SET: (kinds.TRAIN_JOB,),
}


class WorkloadTree(Struct, frozen=True):
    head: Json  # What the person applied.
    workload: Workload  # What has the roles: a TrainJob's JobSet once there is one, else the head.
    left: PodsLeft  # By role. A role that may not start yet is missing.
    pods: Mapping[str, Sequence[Json]] | None  # By role. None if the person may not see them.
    jobs: Sequence[Json] = ()
    suspended: bool = False
    lacks: str | None = None  # What a controller has failed to make, without which there can be no pod at all.
    jobless: frozenset[str] = frozenset()  # The roles of a JobSet that have no Job.
    group: Json | None = None  # A Volcano Job's own.

    @property
    def members(self) -> list[Json]:
        """Everything that an Event or a Kueue Workload could be about, but the pods that a controller made."""
        peers = (self.pods or {}).get(MAIN, ()) if self.workload.group else ()
        return [self.head, self.workload.obj, *self.jobs, *peers]


def heads(kind: Kind, namespace: str | None, cache: UserCache) -> Iterable[Json]:
    """The unfinished workloads of a kind that are not part of another. One Pod stands for its group."""
    for obj in cache.list(kind, namespace):
        if not has_finished(kind, obj) and not (kind is kinds.POD and controller_of(obj)):
            _, head = head_of(kind, obj, cache)
            if head is obj:
                yield obj


def head_of(kind: Kind, obj: Json, cache: UserCache) -> tuple[Kind, Json]:
    """The workload that an object is part of, as far up as the person can see."""
    owner = owner_of(obj)
    if owner and owner.ref.kind in _OWNERS.get(kind, ()):
        for stored in cache.where(owner.ref.kind, owner.ref.namespace, name_of, owner.ref.name) or ():
            if stored["metadata"]["uid"] == owner.uid:
                return head_of(owner.ref.kind, stored, cache)
    if kind is kinds.POD and (group := group_of(obj)):
        return kind, first_in_group(obj["metadata"]["namespace"], group, cache) or obj
    return kind, obj


def group_of(obj: Json) -> str | None:
    """The group of a bare Pod, if it was ganged as one. Changing the label later changes nothing."""
    record = None if controller_of(obj) else record_of(obj)
    prefix, _, name = (record.workload if record else "").partition("/")
    return name if prefix == "Pods" else None


def first_in_group(namespace: str, group: str, cache: UserCache) -> Json | None:
    peers = cache.where(kinds.POD, namespace, _groups_of, group) or ()
    return next((each for each in peers if not has_finished(kinds.POD, each)), peers[0] if peers else None)


def has_finished(kind: Kind, obj: Json) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp")) or _ENDED[kind](obj)


def says_it_runs(obj: Json) -> bool:
    """A workload's own word, for when its pods cannot be seen."""
    status = obj.get("status") or {}
    roles = status.get("replicatedJobsStatus") or status.get("jobsStatus") or ()
    return any(each.get("ready") or each.get("running") for each in (status, *roles))


def tree_of(kind: Kind, head: Json, cache: UserCache) -> WorkloadTree:
    """Raises Invalid for an object too malformed to read."""
    return _TREES[kind](head, cache)


def _of_pod(head: Json, cache: UserCache) -> WorkloadTree:
    group = group_of(head)
    workload = replace(_read(kinds.POD, head, cache), group=group)
    peers = cache.where(kinds.POD, workload.namespace, _groups_of, group) if group else [head]
    if not group:
        workload = replace(workload, roles=(replace(workload.roles[0], parallelism=1, minimum=1),), problems=())
    left = pod.pods_left(workload, peers or [head]) or _whole(workload)
    return WorkloadTree(head, workload, left, None if peers is None else {MAIN: peers})


def _of_job(head: Json, cache: UserCache) -> WorkloadTree:
    workload, pods = _read(kinds.JOB, head, cache), _children(kinds.POD, head, cache)
    by_role = None if pods is None else {MAIN: pods}
    return WorkloadTree(head, workload, job.pods_left(workload, ()), by_role, suspended=_is_suspended(head))


def _of_jobset(head: Json, cache: UserCache) -> WorkloadTree:
    workload, jobs = _read(kinds.JOB_SET, head, cache), _children(kinds.JOB, head, cache)
    tree = WorkloadTree(head, workload, jobset.pods_left(workload, jobs or ()), None, jobs or (), _is_suspended(head))
    if jobs is None:
        return tree
    pods: dict[str, list[Json]] = defaultdict(list)
    for child in jobs:
        pods[jobset.role_of(child, workload.name)] += _children(kinds.POD, child, cache) or ()
    jobless = frozenset(role.name for role in workload.roles if role.name not in pods)
    visible = cache.every(kinds.POD, workload.namespace) is not None
    return replace(tree, pods=pods if visible else None, jobless=jobless)


def _of_trainjob(head: Json, cache: UserCache) -> WorkloadTree:
    made = _children(kinds.JOB_SET, head, cache)
    if made:  # Trainer has frozen the runtime by now, so the one in the cluster no longer matters.
        tree = _of_jobset(made[0], cache)
        workload = replace(tree.workload, labels={**tree.workload.labels, **labels_of(head)})
        return replace(tree, head=head, workload=workload, suspended=tree.suspended or _is_suspended(head))
    workload = _read(kinds.TRAIN_JOB, head, cache)
    tree = WorkloadTree(head, workload, _whole(workload), None, suspended=_is_suspended(head))
    return tree if made is None else replace(tree, pods={}, lacks="Trainer has made no JobSet")


def _of_volcano_job(head: Json, cache: UserCache) -> WorkloadTree:
    workload = _read(kinds.VOLCANO_JOB, head, cache)
    pods, groups = _children(kinds.POD, head, cache), _children(kinds.VOLCANO_GROUP, head, cache)
    by_role: dict[str, list[Json]] = defaultdict(list)
    for each in pods or ():
        by_role[annotations_of(each).get(volcano.TASK, "")].append(each)
    return WorkloadTree(
        head,
        workload,
        _whole(workload),
        None if pods is None else by_role,
        suspended=dig(head, "status", "state", "phase") in ("Aborting", "Aborted"),
        lacks=None if groups or groups is None or pods else "Volcano's controller has made no PodGroup or pods",
        group=groups[0] if groups else None,
    )


def _read(kind: Kind, obj: Json, cache: UserCache) -> Workload:
    workloads.require_shape(kind, obj)
    return workloads.read(kind, obj, cache)


def _children(kind: Kind, owner: Json, cache: UserCache) -> Sequence[Json] | None:
    return cache.where(kind, owner["metadata"]["namespace"], owners_of, owner["metadata"]["uid"])


def _whole(workload: Workload) -> PodsLeft:
    return {role.name: {role.parallelism: role.replicas} for role in workload.roles}


def _groups_of(obj: Json) -> Iterable[str]:
    return filter(None, [group_of(obj)])


def _is_suspended(obj: Json) -> bool:
    return bool(dig(obj, "spec", "suspend"))


_TREES: dict[Kind, Callable[[Json, UserCache], WorkloadTree]] = {
    kinds.TRAIN_JOB: _of_trainjob,
    kinds.JOB_SET: _of_jobset,
    kinds.JOB: _of_job,
    kinds.VOLCANO_JOB: _of_volcano_job,
    kinds.POD: _of_pod,
}
_ENDED: dict[Kind, Callable[[Json], bool]] = {
    kinds.TRAIN_JOB: lambda obj: any(condition(obj, name).get("status") == "True" for name in ("Complete", "Failed")),
    kinds.JOB_SET: jobset.has_ended,
    kinds.JOB: job.has_ended,
    kinds.VOLCANO_JOB: lambda obj: dig(obj, "status", "state", "phase") in ("Completed", "Failed", "Terminated"),
    kinds.POD: pod.has_ended,
}
