"""Kueue accepts a job whose queue is missing, or that could never fit, and leaves it suspended for ever."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from webhook.gangs.other_queues import OtherQueues, most_tried
from webhook.kueue import flavors as kueue_flavors
from webhook.kueue.ceilings import is_under_a_cycle, quotas_of
from webhook.kueue.fit import PodSet, check_fit, pod_sets_of
from webhook.model import codes, kinds
from webhook.model import keys as keys
from webhook.model.cache import ABSENT, Cache, Missing, look_up, names
from webhook.model.codes import Code
from webhook.model.finding import Finding, Suggestion, error, quoted, warning
from webhook.model.kinds import Kind, Ref
from webhook.model.placement import matches
from webhook.model.settings import Settings
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, list_of, quantity, resource, text, whole
from webhook.model.tree import Json, condition, dig, labels_of
from webhook.model.watch import Watch
from webhook.workloads.workload import Role, Workload

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
CLASS_LABEL = "kueue.x-k8s.io/priority-class"
PREBUILT_LABEL = "kueue.x-k8s.io/prebuilt-workload-name"
POD_GROUP_LABEL = "kueue.x-k8s.io/pod-group-name"
POD_GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"
MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
QUEUE_FIELD = f"metadata.labels[{QUEUE_LABEL}]"
CLASS_FIELD = f"metadata.labels[{CLASS_LABEL}]"

MayUse = Callable[[str, Json], bool]  # It is given the name of a LocalQueue, and its ClusterQueue.

# How many roles Kueue admits, and the release from which it does. A cluster's release of Kueue cannot be seen.
_MOST_POD_SETS = ((18, "0.19"), (10, "0.18"), (8, ""))

_QUOTA = fields("name", name=text, nominalQuota=quantity, borrowingLimit=quantity, lendingLimit=quantity)
_FLAVOR_QUOTAS = fields("name", name=text, resources=list_of(_QUOTA))
_RESOURCE_GROUPS = list_of(fields(coveredResources=list_of(text), flavors=list_of(_FLAVOR_QUOTAS)))
_CLUSTER_QUEUE = fields(
    cohort=text,
    cohortName=text,
    stopPolicy=text,
    resourceGroups=_RESOURCE_GROUPS,
    namespaceSelector=fields(matchLabels=TEXTS, matchExpressions=REQUIREMENTS),
)
_STATUS = fields(conditions=list_of(fields(type=text, status=text, reason=text, message=text)))
WATCHES = (
    Watch(kinds.LOCAL_QUEUE, resource(spec=fields(clusterQueue=text, stopPolicy=text), status=_STATUS)),
    Watch(kinds.CLUSTER_QUEUE, resource(spec=whole(_CLUSTER_QUEUE), status=_STATUS)),
    Watch(kinds.COHORT, resource(spec=fields(parent=text, parentName=text, resourceGroups=_RESOURCE_GROUPS))),
    Watch(kinds.FLAVOR, resource(spec=kueue_flavors.SPEC)),
    Watch(kinds.WORKLOAD_PRIORITY_CLASS, resource()),
)


def local_queue_of(labels: Mapping[str, str], cache: Cache) -> str | None:
    """Return the name of a workload's LocalQueue, if Kueue manages the workload."""
    name = labels.get(QUEUE_LABEL)
    return name if name and cache.serves(kinds.LOCAL_QUEUE) else None


def cluster_queue_of(namespace: str, local_queue: str, cache: Cache) -> Ref | None:
    name = dig(look_up(cache, Ref(kinds.LOCAL_QUEUE, local_queue, namespace)), "spec", "clusterQueue")
    return Ref(kinds.CLUSTER_QUEUE, name) if name else None


def places_pods(workload: Workload, roles: Sequence[Role], cache: Cache) -> bool:
    """Return whether Kueue may choose the nodes of these roles' pods itself, as it does with a topology."""
    if any(map(kueue_flavors.topology_request, roles)):
        return True
    name = local_queue_of(workload.labels, cache)
    queue = look_up(cache, ref) if name and (ref := cluster_queue_of(workload.namespace, name, cache)) else {}
    flavors = {slot.flavor for slot in quotas_of(queue)}
    return any(kueue_flavors.has_topology(look_up(cache, Ref(kinds.FLAVOR, flavor))) for flavor in flavors)


def find_node_labels(workload: Workload, roles: Sequence[Role], resource: str, cache: Cache) -> list[list[Json]]:
    """List, for each role, the node labels of each flavor from which Kueue could give it a resource."""
    name = local_queue_of(workload.labels, cache)
    ref = cluster_queue_of(workload.namespace, name, cache) if name else None
    slots = quotas_of(look_up(cache, ref)) if ref and kueue_flavors.can_be_matched(roles) else ()
    flavors = [look_up(cache, Ref(kinds.FLAVOR, slot.flavor)) for slot in slots if slot.resource == resource]
    return [
        [dig(flavor, "spec", "nodeLabels") or {} for flavor in flavors if not kueue_flavors.mismatch(role, flavor)]
        for role in roles
    ]


def at_its_smallest(workload: Workload, cache: Cache) -> Workload:
    """A Job that lets Kueue lower its parallelism is too big only if its minimum is."""
    least = workload.annotations.get(MIN_PARALLELISM) or ""
    if not workload.resizable or not least.isdecimal() or not local_queue_of(workload.labels, cache):
        return workload
    (role,) = workload.roles
    pods = min(role.parallelism, max(int(least[:10]), 1))
    return replace(workload, roles=(replace(role, parallelism=pods, minimum=min(role.minimum, pods)),))


def check(
    workload: Workload, cache: Cache, settings: Settings, may_use: MayUse = lambda name, cluster_queue: True
) -> Iterator[Finding]:
    """A fix suggests only the LocalQueues that `may_use` accepts."""
    if not workload.labels.get(QUEUE_LABEL) or workload.skipped_by_kueue:
        return
    if not (name := local_queue_of(workload.labels, cache)):
        problem = "Kueue is not installed, so this label has no effect."
        yield warning(codes.KUEUE_NOT_INSTALLED, QUEUE_FIELD, problem, "Remove the label, or have Kueue installed.")
        return
    if priority_class := workload.labels.get(CLASS_LABEL):
        class_ref = Ref(kinds.WORKLOAD_PRIORITY_CLASS, priority_class)
        yield from _check_exists(codes.WORKLOAD_PRIORITY_CLASS_NOT_FOUND, class_ref, CLASS_FIELD, cache)
    yield from _check_pod_sets(workload)

    local = Ref(kinds.LOCAL_QUEUE, name, workload.namespace)
    yield from _check_exists(codes.LOCAL_QUEUE_NOT_FOUND, local, QUEUE_FIELD, cache)
    yield from _check_stopped(kinds.LOCAL_QUEUE, look_up(cache, local))
    if not (ref := cluster_queue_of(workload.namespace, name, cache)):
        return
    queue, pod_sets = cache.get(ref), pod_sets_of(_as_kueue_counts(workload, cache), cache, settings)
    others = OtherQueues("LocalQueue", partial(_list_that_would_admit, pod_sets, local, may_use, cache))
    if queue is ABSENT:
        message = f"LocalQueue {quoted(name)} leads to ClusterQueue {quoted(ref.name)}, which does not exist."
        yield error(codes.CLUSTER_QUEUE_NOT_FOUND, QUEUE_FIELD, message, others.or_else("Have it created"), local, ref)
    if isinstance(queue, Missing):
        return
    yield from _check_admits(queue, workload.namespace, pod_sets, cache, others)


def _check_admits(
    queue: Json, namespace: str, pod_sets: Sequence[PodSet], cache: Cache, others: OtherQueues
) -> Iterator[Finding]:
    yield from _check_selector(namespace, queue, cache, others)
    yield from _check_stopped(kinds.CLUSTER_QUEUE, queue)
    yield from _check_active(queue, cache)
    yield from check_fit(pod_sets, queue, cache, others)


def _list_that_would_admit(pod_sets: Sequence[PodSet], current: Ref, may_use: MayUse, cache: Cache) -> Iterator[str]:
    """Yield the other LocalQueues of the namespace against which the same checks find nothing."""
    namespace, none = current.namespace, OtherQueues("LocalQueue", tuple)
    candidates = sorted(set(names(cache, kinds.LOCAL_QUEUE, namespace)) - {current.name})
    for name in candidates[: most_tried(len(pod_sets))]:
        ref = cluster_queue_of(namespace, name, cache)
        if not ref or not (queue := look_up(cache, ref)) or not may_use(name, queue):
            continue
        stopped = _check_stopped(kinds.LOCAL_QUEUE, look_up(cache, current._replace(name=name)))
        if not any(stopped) and not any(_check_admits(queue, namespace, pod_sets, cache, none)):
            yield name


def _as_kueue_counts(workload: Workload, cache: Cache) -> Workload:
    """Kueue admits Pods one by one, unless they share its own group label."""
    if workload.group and POD_GROUP_LABEL not in workload.labels:
        return replace(workload, roles=(replace(workload.roles[0], parallelism=1),))
    roles = tuple(
        role if role.written_parallelism is None else replace(role, parallelism=role.written_parallelism)
        for role in workload.roles
    )
    return at_its_smallest(replace(workload, roles=roles), cache)


def _check_exists(code: Code, ref: Ref, field: str, cache: Cache) -> Iterator[Finding]:
    if cache.get(ref) is ABSENT:
        fix = Suggestion(ref.name, names(cache, ref.kind, ref.namespace))
        yield error(code, field, f"{ref.kind.name} {quoted(ref.name)} does not exist.", fix, ref)


def _check_pod_sets(workload: Workload) -> Iterator[Finding]:
    roles = len(workload.roles)
    for index, (most, _) in enumerate(_MOST_POD_SETS):
        if roles > most:
            kueue = f"Kueue before {_MOST_POD_SETS[index - 1][1]}" if index else "Kueue"
            problem = f"{kueue} admits at most {most} roles, so with {roles} it would leave the job suspended."
            field = workload.roles[0].size_field.partition("[0]")[0]
            yield warning(codes.KUEUE_TOO_MANY_ROLES, field, problem, "Use more replicas of fewer roles.")
            break
    if workload.group and POD_GROUP_LABEL not in workload.labels:
        yield warning(
            codes.KUEUE_ADMITS_PODS_SINGLY,
            f"metadata.labels[{POD_GROUP_LABEL}]",
            "without this label Kueue admits the group's Pods one by one, and half-admitted gangs can deadlock.",
            f"Set it, with the annotation {POD_GROUP_SIZE}.",
        )


def _check_stopped(kind: Kind, queue: Json) -> Iterator[Finding]:
    policy, active = dig(queue, "spec", "stopPolicy"), condition(queue, "Active")
    if policy in ("Hold", "HoldAndDrain"):
        reason = f"is stopped (stopPolicy: {policy})"
    elif active.get("status") == "False":
        reason = f"is inactive ({quoted(active.get('message') or active.get('reason'))})"
    else:
        return
    message = f"{kind.name} {quoted(queue['metadata']['name'])} {reason}."
    yield warning(codes.KUEUE_QUEUE_STOPPED, QUEUE_FIELD, message, "The job stays suspended until that changes.")


def _check_active(queue: Json, cache: Cache) -> Iterator[Finding]:
    flavors = dict.fromkeys(slot.flavor for slot in quotas_of(queue))
    missing = (flavor for flavor in flavors if cache.get(Ref(kinds.FLAVOR, flavor)) is ABSENT)
    reasons = [f"its ResourceFlavor {quoted(flavor)} does not exist" for flavor in missing]
    for reason in reasons + ["its cohorts form a cycle"] * is_under_a_cycle(queue, cache):
        message = f"ClusterQueue {quoted(queue['metadata']['name'])} is inactive, because {reason}."
        yield warning(codes.KUEUE_QUEUE_STOPPED, QUEUE_FIELD, message, "The job stays suspended until that changes.")


def _check_selector(namespace: str, queue: Json, cache: Cache, others: OtherQueues) -> Iterator[Finding]:
    ref = Ref(kinds.NAMESPACE, namespace)
    selector, known = dig(queue, "spec", "namespaceSelector"), cache.get(ref)
    if selector is not None and isinstance(known, Missing):
        return
    labels = labels_of(look_up(cache, ref)) | {"kubernetes.io/metadata.name": namespace}  # Files lack that label.
    if selector is None or not matches(selector, labels):
        queue_ref, fix = Ref.to(kinds.CLUSTER_QUEUE, queue), others.or_else("Have the namespace added")
        problem = f"the namespaceSelector of ClusterQueue {quoted(queue_ref.name)} leaves out namespace"
        yield error(codes.NAMESPACE_NOT_SELECTED, QUEUE_FIELD, f"{problem} {quoted(namespace)}.", fix, queue_ref)
