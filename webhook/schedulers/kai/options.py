"""The labels and annotations that KAI's pod-grouper would read. Some go into the PodGroup, and some are lost."""

import re
from collections.abc import Iterator

from webhook.gangs.gang import Gang
from webhook.model import codes, keys
from webhook.model.finding import Finding, listed, quoted, warning
from webhook.model.record import FIRST_RULES, Policy
from webhook.model.shape import fields, text
from webhook.model.tree import Json, Path, annotations_of, dig, field_name, labels_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Named, Role, Workload

PREEMPTIBILITY = "kai.scheduler/preemptibility"
PREEMPTIBLE, NON_PREEMPTIBLE = "preemptible", "non-preemptible"
QUEUE_LABEL = "kai.scheduler/queue"
CLASS_LABEL = "priorityClassName"
NODE_POOL = "kai.scheduler/node-pool"
# Each field of a PodGroup's `topologyConstraint`, and the annotation that it comes from.
TOPOLOGY_KEYS = {
    "topology": "kai.scheduler/topology",
    "requiredTopologyLevel": "kai.scheduler/topology-required-placement",
    "preferredTopologyLevel": "kai.scheduler/topology-preferred-placement",
}
FIELDS: tuple[Path, ...] = (
    *(("metadata", "labels", key) for key in (PREEMPTIBILITY, NODE_POOL, CLASS_LABEL)),
    *(("metadata", "annotations", key) for key in TOPOLOGY_KEYS.values()),
)

_OPTIONS = fields(preemptibility=text, nodePool=text, topologyConstraint=fields(**dict.fromkeys(TOPOLOGY_KEYS, text)))
_PROJECT = "project"
_GRACE_PERIOD = "kai.scheduler/staleness-grace-period"
# KAI cannot list any PodGroup while one has a duration that Go cannot read, or that is above 292 years.
_SAFE_DURATION = re.compile(r"0|([0-9]{1,5}(ms|s|m|h)){0,3}")
_REMOVE = "Remove it."
_NOT_CARRIED_OVER = {
    (
        "annotations",
        "kai.scheduler/batch-min-member",
    ): f"Put the annotation {keys.MIN_MEMBER} on the Job or Job template.",
    ("annotations", _GRACE_PERIOD): "Remove it. Your platform team sets this for all jobs.",
    ("annotations", "kai.scheduler/preemption-delay"): _REMOVE,
    ("annotations", "kai.scheduler/segment-size"): _REMOVE,
    ("annotations", "kai.scheduler/segment-topology-required-placement"): _REMOVE,
    ("annotations", "kai.scheduler/segment-topology-preferred-placement"): _REMOVE,
}


def read(workload: Workload) -> tuple[Json | None, list[Finding]]:
    """Return the options to keep in the record. A value that the pod-grouper would ignore only gets a warning."""
    if workload.explicit_group:
        return None, []
    findings: list[Finding] = []
    options = {
        "preemptibility": _preemptibility(workload, findings),
        "nodePool": _own_node_pool(workload),
        "topologyConstraint": _topology(workload, findings),
    }
    if not INTEGRATIONS[workload.kind].pods.needs_subgroups:  # The pod-grouper itself gangs such a workload.
        findings += _not_carried_over(workload)
    findings += (*_check_places(workload), *_other_node_pools(workload))
    return {name: value for name, value in options.items() if value} or None, findings


def recorded(policy: Policy) -> Json:
    """Return what `read` put in the record. Options that are malformed count as absent."""
    options = policy.group_options
    return _OPTIONS.trim(options) if options and not _OPTIONS.faults(options) else {}


def named_classes(workload: Workload) -> Iterator[Named]:
    """The pod-grouper gives a group the class in this label, ahead of the pods' own."""
    for holder, origin, at in _holders(workload):
        if name := labels_of(holder).get(CLASS_LABEL):
            yield Named(name, origin + field_name((*at, "metadata", "labels", CLASS_LABEL)))


def find_groupers_queue(workload: Workload, role: Role) -> Named | None:
    """Without a queue label, the pod-grouper takes the queue from the label `project` and the node pool."""
    labels = labels_of(role.pod)
    for key in (QUEUE_LABEL, _PROJECT):
        if (name := workload.labels.get(key, labels.get(key))) is not None:
            field = f"metadata.labels[{key}]" if key in workload.labels else role.field("metadata", "labels", key)
            pool = f"-{labels[NODE_POOL]}" if key == _PROJECT and NODE_POOL in labels else ""
            return Named(name + pool, field) if name else None
    return None


def read_grace_period(workload: Workload) -> str | None:
    """Return how long a workload asks to stay broken: "" for KAI's default, and None if negative or unreadable."""
    periods = (annotations_of(holder).get(_GRACE_PERIOD) for holder, _, _ in _holders(workload))
    period = next(filter(None, periods), "")
    return period if _SAFE_DURATION.fullmatch(period) else None


def role_topology(role: Role, policy: Policy) -> tuple[Json, str]:
    """Return the topology that a role's own templates ask for, and the field of their annotations.

    As for the pod-grouper, a role may name only a level, of the topology that its workload names.
    """
    for template, at in ((role.pod, role.path), (role.job, role.job_path)):
        annotations = annotations_of(template) if template and at and policy.rules != FIRST_RULES else {}
        if constraint := {name: annotations[key] for name, key in TOPOLOGY_KEYS.items() if annotations.get(key)}:
            inherited = dig(recorded(policy), "topologyConstraint", "topology")
            field = role.origin + field_name((*at, "metadata", "annotations"))
            return {"topology": inherited} | constraint, field
    return {}, ""


def node_pool_of(gang: Gang, policy: Policy) -> str:
    """Return the shard of KAI that is to schedule a gang. The name is empty for the default shard."""
    of_pods = (labels_of(member.role.pod).get(NODE_POOL) for member in gang.members)
    return recorded(policy).get("nodePool") or next(filter(None, of_pods), "")


def _preemptibility(workload: Workload, findings: list[Finding]) -> str | None:
    """The first valid label decides for all of the workload's groups."""
    path, chosen = ("metadata", "labels", PREEMPTIBILITY), None
    for holder, origin, at in _holders(workload):
        if not (value := dig(holder, *path)) or value == chosen:
            continue
        field = origin + field_name((*at, *path))
        if value not in (PREEMPTIBLE, NON_PREEMPTIBLE):
            problem, fix = f"{quoted(value)} is not valid, so it is ignored.", listed((PREEMPTIBLE, NON_PREEMPTIBLE))
            findings.append(warning(codes.KAI_KEY_IGNORED, field, problem, f"Use {fix}."))
        elif not chosen:
            chosen = str(value)
        elif holder is not workload.inherited:  # A job may override its runtime.
            problem = f"this is ignored, because an earlier label makes the whole job {quoted(chosen)}."
            findings.append(warning(codes.KAI_KEY_IGNORED, field, problem, "Use one value for all roles."))
    return chosen


def _own_node_pool(workload: Workload) -> str | None:
    return workload.labels.get(NODE_POOL) or labels_of(workload.inherited).get(NODE_POOL)


def _other_node_pools(workload: Workload) -> Iterator[Finding]:
    of_stages: dict[object, str] = {}
    for role in workload.roles:
        pool = labels_of(role.pod).get(NODE_POOL)
        if pool and pool != (first := of_stages.setdefault(role.after, _own_node_pool(workload) or pool)):
            problem = f"pods that start together are in one node pool, and an earlier label names {quoted(first)}."
            yield warning(codes.KAI_KEY_IGNORED, role.field("metadata", "labels", NODE_POOL), problem, "Use one pool.")


def _check_places(workload: Workload) -> Iterator[Finding]:
    job_templates = {role.job_path for role in workload.roles if role.job_path}
    for holder, origin, at in _holders(workload):
        places = [("annotations", key) for key in (QUEUE_LABEL, PREEMPTIBILITY, NODE_POOL)]
        places += [("labels", key) for key in (QUEUE_LABEL, NODE_POOL) if at in job_templates]
        for part, key in places:
            if dig(holder, "metadata", part, key) not in (None, workload.labels.get(key)):
                field = origin + field_name((*at, "metadata", part, key))
                yield warning(
                    codes.KAI_KEY_IGNORED, field, "this has no effect here.", "Make it a label of the workload."
                )


def _topology(workload: Workload, findings: list[Finding]) -> Json | None:
    annotations = {**annotations_of(workload.inherited), **workload.annotations}
    constraint = {name: annotations[key] for name, key in TOPOLOGY_KEYS.items() if annotations.get(key)}
    if "topology" in constraint:
        return constraint
    for name in constraint:
        fix = f"Name one in the annotation {TOPOLOGY_KEYS['topology']}."
        findings.append(
            warning(codes.KAI_KEY_IGNORED, topology_field(name), "this has no effect without a topology.", fix)
        )
    return None


def topology_field(name: str) -> str:
    return field_name(("metadata", "annotations", TOPOLOGY_KEYS[name]))


def _not_carried_over(workload: Workload) -> Iterator[Finding]:
    integration = INTEGRATIONS[workload.kind]
    is_evicted_by_kai = not (integration.is_pod or integration.pods.can_be_requeued(workload.obj))
    for holder, origin, at in _holders(workload):
        for (part, key), fix in _NOT_CARRIED_OVER.items():
            if dig(holder, "metadata", part, key) is not None and not (key == _GRACE_PERIOD and is_evicted_by_kai):
                problem = "this has no effect, because Gangkeeper groups these pods in place of KAI's pod-grouper."
                yield warning(codes.KAI_KEY_IGNORED, origin + field_name((*at, "metadata", part, key)), problem, fix)


def _holders(workload: Workload) -> Iterator[tuple[Json, str, Path]]:
    """Yield the workload and then its templates, each with the prefix and the path for the names of its fields."""
    yield workload.obj, "", ()
    if workload.inherited and workload.roles:
        yield workload.inherited, workload.roles[0].origin, ()
    for role in workload.roles:
        for template, at in ((role.job, role.job_path), (role.pod, role.path)):
            if template and at and "metadata" in template:
                yield template, role.origin, at
