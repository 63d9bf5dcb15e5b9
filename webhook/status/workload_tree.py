"""A workload, together with the objects that have been made from it so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook import workloads
from webhook.model import kinds
from webhook.model.cache import MALFORMED, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.record import record_of
from webhook.model.tree import Json, labels_of
from webhook.schedulers import SCHEDULERS
from webhook.status.user_cache import Label, UserCache, name_of, owners_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import Integration, RoleChild, WorkloadChild
from webhook.workloads.workload import MAIN, POD_GROUP, Workload, controller_of, owner_of

# The kinds that are listed, and what each is called.
WORDS = {kind: integration.name for kind, integration in INTEGRATIONS.items() if integration.has_finished}
# The names that a user may give for each kind. The long forms are those that `kubectl get -o name` prints.
SPELLINGS = {
    spelling: kind
    for kind, word in WORDS.items()
    for spelling in (*INTEGRATIONS[kind].names, f"{word}s", f"{kind.name.lower()}.{kind.group}", kind.resource)
}


class WorkloadTree(Struct, frozen=True):
    head: Json  # The object that the user applied.
    workload: Workload  # The object that has the roles. For a TrainJob this is its JobSet, once there is one.
    pods: Mapping[str, Sequence[Json]] | None  # The pods of each role, or None if the user may not see them.
    parts: Sequence[Json] = ()  # What the PodGroup controller counts with, as in `StoredWorkload`.
    jobs: Sequence[Json] = ()
    suspended: bool = False
    lacks: str | None = None  # What a controller has failed to create, without which there can be no pod at all.
    jobless: frozenset[str] = frozenset()  # The roles that should have a Job and have none.
    group: Json | None = None  # The PodGroup that an object with an explicit group has been given.

    @property
    def members(self) -> list[Json]:
        """Everything that an Event or a Kueue Workload could be about, apart from the pods that a controller made."""
        return [self.head, self.workload.obj, *self.jobs, *(self.parts if self.workload.group else ())]


def heads(kind: Kind, namespace: str | None, cache: UserCache) -> Iterable[Json]:
    """Yield the unfinished workloads of a kind that are not part of another. One Pod stands for its whole group."""
    for obj in cache.every(kind, namespace) or ():
        if not has_finished(kind, obj) and not _is_a_controlled_pod(obj) and head_of(kind, obj, cache)[1] is obj:
            yield obj


def find_head(ref: Ref, cache: UserCache) -> tuple[Kind, Json] | Missing:
    """Find the workload that an object is part of. A group of Pods can also be found by the group's name."""
    obj = cache.get(ref)
    if isinstance(obj, Missing) and obj is not MALFORMED and INTEGRATIONS[ref.kind].forms_groups:
        obj = first_in_group(ref.kind, ref.namespace, ref.name, cache) or obj
    return obj if isinstance(obj, Missing) else head_of(ref.kind, obj, cache)


def head_of(kind: Kind, obj: Json, cache: UserCache) -> tuple[Kind, Json]:
    """Return the workload that an object is part of, as far up as the user can see."""
    owner = owner_of(obj)
    if owner and owner.ref.kind in WORDS and (_is_a_controlled_pod(obj) or workloads.claim_of(kind, obj)):
        for stored in cache.where(owner.ref.kind, owner.ref.namespace, name_of, owner.ref.name) or ():
            if stored["metadata"]["uid"] == owner.uid and not _is_a_controlled_pod(stored):
                return head_of(owner.ref.kind, stored, cache)
    if group := group_of(obj):
        return kind, first_in_group(kind, obj["metadata"]["namespace"], group, cache) or obj
    return kind, obj


def group_of(obj: Json) -> str | None:
    """Return the group that a bare Pod was admitted to. A later change of its label has no effect."""
    record = None if controller_of(obj) else record_of(obj)
    prefix, _, name = (record.workload if record else "").partition("/")
    return name if prefix == POD_GROUP else None


def first_in_group(kind: Kind, namespace: str, group: str, cache: UserCache) -> Json | None:
    peers = cache.where(kind, namespace, _groups_of, group) or ()
    return next((each for each in peers if not has_finished(kind, each)), peers[0] if peers else None)


def has_finished(kind: Kind, obj: Json) -> bool:
    finished = INTEGRATIONS[kind].has_finished
    return bool(obj["metadata"].get("deletionTimestamp") or (finished and finished(obj)))


def says_it_runs(obj: Json) -> bool:
    """Return whether the workload's own status says that it runs. This is for when its pods cannot be seen."""
    status = obj.get("status") or {}
    roles = status.get("replicatedJobsStatus") or status.get("jobsStatus") or ()
    return any(each.get("ready") or each.get("running") for each in (status, *roles))


def tree_of(kind: Kind, head: Json, cache: UserCache) -> WorkloadTree:
    """Raise Invalid for an object that is too malformed to read."""
    integration = INTEGRATIONS[kind]
    successor = next((each for each in integration.children if isinstance(each, WorkloadChild)), None)
    if successor and not integration.pods_left:
        return _tree_through_child(integration, head, successor.kind, cache)
    workload = _read(kind, head, cache)
    if not workload.roles or workload.roles[0].path:
        return _tree_with_templates(integration, workload, cache)
    # The workload is itself a Pod. One that was never admitted to a group is a gang of one, whatever its label says.
    if not (group := group_of(head)):
        role = replace(workload.roles[0], parallelism=1, minimum=1)
        return WorkloadTree(head, replace(workload, group=None, roles=(role,), problems=()), {MAIN: [head]})
    peers = cache.where(kind, workload.namespace, _groups_of, group)
    return WorkloadTree(head, workload, None if peers is None else {MAIN: peers}, peers or [head])


def _tree_through_child(integration: Integration, head: Json, child_kind: Kind, cache: UserCache) -> WorkloadTree:
    """A TrainJob's runtime may have changed since its JobSet was made, so only the JobSet is read once it exists."""
    children = _children(child_kind, head, cache)
    for later in integration.children[1:]:  # A RayJob's submitter is what to look at for as long as it has to wait.
        jobs = [each for each in _children(later.kind, head, cache) or () if not has_finished(later.kind, each)]
        if jobs and not (children and all(map(says_it_runs, jobs))):
            child_kind, children = later.kind, jobs
    if not children:
        workload = _read(integration.kind, head, cache)
        tree = WorkloadTree(head, workload, None, suspended=workload.suspended)
        lacks = f"{integration.operator} has made no {child_kind.name}"
        return tree if children is None else replace(tree, pods={}, lacks=lacks)
    tree = tree_of(child_kind, max(children, key=lambda each: each["metadata"].get("creationTimestamp") or ""), cache)
    workload = replace(tree.workload, labels={**tree.workload.labels, **labels_of(head)})
    return replace(tree, head=head, workload=workload, suspended=tree.suspended or bool(head["spec"].get("suspend")))


def _tree_with_templates(integration: Integration, workload: Workload, cache: UserCache) -> WorkloadTree:
    head, pods = workload.obj, defaultdict[str, list[Json]](list)
    for each in _own_pods(integration, workload, cache):
        pods[integration.role_of_pod(each, workload)].append(each)
    visible = cache.can_list(kinds.POD, workload.namespace)
    tree = WorkloadTree(head, workload, pods if visible else None, suspended=workload.suspended)

    for relation in (each for each in integration.children if isinstance(each, RoleChild)):
        if (jobs := _children(relation.kind, head, cache)) is None:
            return replace(tree, pods=None)
        for job in jobs:
            pods[relation.role_of(job, workload.name)] += _children(kinds.POD, job, cache) or ()
        jobless = frozenset(role.name for role in workload.roles if role.job and role.name not in pods)
        tree = replace(tree, jobs=jobs, jobless=jobless)
    if parts := integration.parts:
        candidates = (*tree.jobs, *(each for role in pods.values() for each in role))
        tree = replace(tree, parts=[each for each in candidates if parts.belongs_to(each, workload)])
    if workload.explicit_group and (groups := SCHEDULERS[workload.explicit_group.scheduler].groups):
        made = _children(groups.kind, head, cache)
        lacks = None if made or made is None or pods else f"{integration.operator} has made no PodGroup or pods"
        tree = replace(tree, lacks=lacks, group=made[0] if made else None)
    return tree


def _own_pods(integration: Integration, workload: Workload, cache: UserCache) -> Iterable[Json]:
    if not integration.pod_label:
        return _children(kinds.POD, workload.obj, cache) or ()
    return cache.where(kinds.POD, workload.namespace, Label(integration.pod_label), workload.name) or ()


def _read(kind: Kind, obj: Json, cache: UserCache) -> Workload:
    workloads.require_shape(kind, obj)
    return workloads.read(kind, obj, cache)


def _children(kind: Kind, owner: Json, cache: UserCache) -> Sequence[Json] | None:
    return cache.where(kind, owner["metadata"]["namespace"], owners_of, owner["metadata"]["uid"])


def _is_a_controlled_pod(obj: Json) -> bool:
    spec = obj.get("spec")
    return isinstance(spec, dict) and "containers" in spec and controller_of(obj) is not None


def _groups_of(obj: Json) -> Iterable[str]:
    return filter(None, [group_of(obj)])
