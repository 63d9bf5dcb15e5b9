"""Finds the workloads that users applied, and the objects that have been made from each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from webhook import workloads
from webhook.model import kinds
from webhook.model.cache import MALFORMED, Missing
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, labels_of
from webhook.schedulers import SCHEDULERS
from webhook.state.tree import WorkloadTree, group_of, has_finished, says_it_runs
from webhook.status.user_cache import Label, UserCache, name_of, owners_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import Integration, RoleChild, WorkloadChild
from webhook.workloads.workload import MAIN, Workload, controller_of, owner_of

# The kinds that are listed, and what each is called.
WORDS = {kind: integration.name for kind, integration in INTEGRATIONS.items() if integration.has_finished}
# The names that a user may give for each kind. The long forms are those that `kubectl get -o name` prints.
SPELLINGS = {
    spelling: kind
    for kind, word in WORDS.items()
    for spelling in (*INTEGRATIONS[kind].names, f"{word}s", f"{kind.name.lower()}.{kind.group}", kind.resource)
}


def find_heads(namespace: str | None, cache: UserCache) -> Iterable[tuple[Kind, Json]]:
    """Yield the unfinished workloads that are not part of another. One Pod stands for its whole group."""
    for kind in WORDS:
        for obj in cache.every(kind, namespace) or ():
            if not has_finished(kind, obj) and not _is_a_controlled_pod(obj) and head_of(kind, obj, cache)[1] is obj:
                yield kind, obj


def find_head(ref: Ref, cache: UserCache) -> tuple[Kind, Json] | Missing:
    """Find the workload that an object is part of. A group of Pods can also be found by the group's name."""
    obj = cache.get(ref)
    if isinstance(obj, Missing) and obj is not MALFORMED and INTEGRATIONS[ref.kind].is_pod:
        obj = find_first_in_group(ref.kind, ref.namespace, ref.name, cache) or obj
    return obj if isinstance(obj, Missing) else head_of(ref.kind, obj, cache)


def head_of(kind: Kind, obj: Json, cache: UserCache) -> tuple[Kind, Json]:
    """Return the workload that an object is part of, as far up as the user can see."""
    owner = owner_of(obj)
    if owner and owner.ref.kind in WORDS and (_is_a_controlled_pod(obj) or workloads.claim_of(kind, obj)):
        for stored in cache.where(owner.ref.kind, owner.ref.namespace, name_of, owner.ref.name) or ():
            if stored["metadata"]["uid"] == owner.uid and not _is_a_controlled_pod(stored):
                return head_of(owner.ref.kind, stored, cache)
    if group := group_of(obj):
        return kind, find_first_in_group(kind, obj["metadata"]["namespace"], group, cache) or obj
    return kind, obj


def find_first_in_group(kind: Kind, namespace: str, group: str, cache: UserCache) -> Json | None:
    peers = cache.where(kind, namespace, _groups_of, group) or ()
    return next((peer for peer in peers if not has_finished(kind, peer)), peers[0] if peers else None)


def tree_of(kind: Kind, head: Json, cache: UserCache) -> WorkloadTree:
    """Raise Invalid for an object that is too malformed to read."""
    integration = INTEGRATIONS[kind]
    successor = next((child for child in integration.children if isinstance(child, WorkloadChild)), None)
    if successor and not integration.pods.left:
        return _tree_through_child(integration, head, successor.kind, cache)
    workload = _read(kind, head, cache)
    if not workload.roles or workload.roles[0].path:
        return _tree_with_templates(integration, workload, cache)
    # The workload is itself a Pod. One that was never admitted to a group is a gang of one, whatever its label says.
    if not (group := group_of(head)):
        role = replace(workload.roles[0], parallelism=1, minimum=1)
        return WorkloadTree(kind, head, replace(workload, group=None, roles=(role,), problems=()), {MAIN: [head]})
    peers = cache.where(kind, workload.namespace, _groups_of, group)
    return WorkloadTree(kind, head, workload, None if peers is None else {MAIN: peers}, peers or [head])


def _tree_through_child(integration: Integration, head: Json, child_kind: Kind, cache: UserCache) -> WorkloadTree:
    """A TrainJob's runtime may have changed since its JobSet was made, so only the JobSet is read once it exists."""
    children = _list_children(child_kind, head, cache)
    for later in integration.children[1:]:  # A RayJob's submitter is what to look at for as long as it has to wait.
        jobs = [child for child in _list_children(later.kind, head, cache) or () if not has_finished(later.kind, child)]
        if jobs and not (children and all(map(says_it_runs, jobs))):
            child_kind, children = later.kind, jobs
    if not children:
        workload = _read(integration.kind, head, cache)
        tree = WorkloadTree(integration.kind, head, workload, None, suspended=workload.suspended)
        lacks = f"{integration.operator} has made no {child_kind.name}"
        return tree if children is None else replace(tree, pods={}, lacks=lacks)
    tree = tree_of(child_kind, max(children, key=lambda obj: obj["metadata"].get("creationTimestamp") or ""), cache)
    workload = replace(tree.workload, labels={**tree.workload.labels, **labels_of(head)})
    suspended = tree.suspended or bool(head["spec"].get("suspend"))
    return replace(tree, kind=integration.kind, head=head, workload=workload, suspended=suspended)


def _tree_with_templates(integration: Integration, workload: Workload, cache: UserCache) -> WorkloadTree:
    head, pods = workload.obj, defaultdict[str, list[Json]](list)
    for pod in _list_own_pods(integration, workload, cache):
        pods[integration.pods.role_of(pod, workload)].append(pod)
    visible = cache.can_list(kinds.POD, workload.namespace)
    tree = WorkloadTree(integration.kind, head, workload, pods if visible else None, suspended=workload.suspended)

    for relation in (child for child in integration.children if isinstance(child, RoleChild)):
        if (jobs := _list_children(relation.kind, head, cache)) is None:
            return replace(tree, pods=None)
        jobs = [*jobs, *_find_ownerless(relation.kind, integration, workload, cache)]
        for job in jobs:
            pods[relation.role_of(job, workload.name)] += _list_children(kinds.POD, job, cache) or ()
        jobless = frozenset(role.name for role in workload.roles if role.job and role.name not in pods)
        tree = replace(tree, jobs=jobs, jobless=jobless)
    if parts := integration.pods.parts:
        candidates = (*tree.jobs, *(pod for role in pods.values() for pod in role))
        tree = replace(tree, parts=[candidate for candidate in candidates if parts.belongs_to(candidate, workload)])
    if workload.explicit_group and (groups := SCHEDULERS[workload.explicit_group.scheduler].groups):
        made = _list_children(groups.kind, head, cache)
        lacks = None if made or made is None or pods else f"{integration.operator} has made no PodGroup or pods"
        tree = replace(tree, lacks=lacks, group=made[0] if made else None)
    return tree


def _list_own_pods(integration: Integration, workload: Workload, cache: UserCache) -> Iterable[Json]:
    if not integration.pods.label:
        owned = _list_children(kinds.POD, workload.obj, cache) or ()
        return [*owned, *_find_ownerless(kinds.POD, integration, workload, cache)]
    return cache.where(kinds.POD, workload.namespace, Label(integration.pods.label), workload.name) or ()


def _find_ownerless(kind: Kind, integration: Integration, workload: Workload, cache: UserCache) -> list[Json]:
    """Parts that were restored from a backup, or orphaned, still run in their workload's gang."""
    parts, label = integration.pods.parts, integration.pods.name_labels.get(kind)
    if not parts or parts.kind is not kind or not label:
        return []
    named = cache.where(kind, workload.namespace, Label(label), workload.name) or ()
    return [part for part in named if not part["metadata"].get("ownerReferences") and parts.belongs_to(part, workload)]


def _read(kind: Kind, obj: Json, cache: UserCache) -> Workload:
    workloads.require_shape(kind, obj)
    return workloads.read(kind, obj, cache)


def _list_children(kind: Kind, owner: Json, cache: UserCache) -> Sequence[Json] | None:
    return cache.where(kind, owner["metadata"]["namespace"], owners_of, owner["metadata"]["uid"])


def _is_a_controlled_pod(obj: Json) -> bool:
    spec = obj.get("spec")
    return isinstance(spec, dict) and "containers" in spec and controller_of(obj) is not None


def _groups_of(obj: Json) -> Iterable[str]:
    return filter(None, [group_of(obj)])
