"""The KAI scheduler. Pods join a PodGroup by an annotation, and each role is one of the group's subgroups.

KAI has a pod-grouper of its own, but its group for a JobSet waits for roles that cannot exist yet, and its group for a
Job needs only one pod. So Gangkeeper makes the groups, and tells the pod-grouper to skip their pods.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from hashlib import blake2s

from webhook.gangs.gang import Gang
from webhook.gangs.names import is_ours
from webhook.gangs.submission import Submission
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Policy
from webhook.model.settings import Setting, scheduler_name_setting
from webhook.model.shape import Faults, Shape, anything, count, fields, resource, text, wrong
from webhook.model.tree import Json, Path, annotations_of, labels_of
from webhook.model.watch import Watch
from webhook.schedulers.kai import diagnosis, queue_tree, queues, resources
from webhook.schedulers.kai import options as kai_options
from webhook.schedulers.kai import topology as kai_topology
from webhook.schedulers.kai.options import QUEUE_LABEL
from webhook.schedulers.scheduler import SCHEDULER_NAME, Diagnosis, GroupInputs, Groups, PodEdits, Queues, Scheduler
from webhook.workloads.kinds import kai as kai_podgroup
from webhook.workloads.workload import Role

GROUP_NAME = "pod-group-name"
SUBGROUP_NAME = "kai.scheduler/subgroup-name"
SKIP_POD_GROUPER = "kai.scheduler/skip-podgrouper"

_MARKER: Path = ("metadata", "annotations", GROUP_NAME)
_SUBGROUP: Path = ("metadata", "labels", SUBGROUP_NAME)
_SKIP: Path = ("metadata", "annotations", SKIP_POD_GROUPER)
_QUEUE: Path = ("metadata", "labels", QUEUE_LABEL)

_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_DURATION = r"^(0|-?([0-9]{1,6}(ms|s|m|h)){1,3})?$"


@Shape
def _duration(value: object) -> Faults:
    """KAI's CRD accepts any text here, but its scheduler cannot list PodGroups while one has an invalid duration."""
    is_valid = isinstance(value, str) and re.fullmatch(_DURATION, value)
    return () if is_valid else wrong(value, 'a duration such as "90s" or "-1s", or empty')


_NAME = scheduler_name_setting("kai", "kai-scheduler")
_DEFAULT_QUEUE = Setting(
    ("kai", "defaultQueue"),
    kai_podgroup.DEFAULT_QUEUE,
    text,
    "The queue for a job when neither the job nor its namespace names one. It takes the place of defaults.queue.",
    {"type": "string", "minLength": 1},
)
# KAI v0.17 does not see pods that have succeeded. So it takes a gang for broken as soon as one of its pods finishes.
_STALENESS = Setting(
    ("kai", "stalenessGracePeriod"),
    "-1s",
    _duration,
    "How long a gang may run below its minimum before KAI evicts it. A negative time means for ever, except for the "
    "kinds that Gangkeeper cannot requeue. An empty value leaves this to KAI. See docs/kai.md.",
    {"type": "string", "pattern": _DURATION},
)
_OWNED = {
    "minMember": count,
    "subGroups": anything,
    "priorityClassName": text,
    "preemptibility": text,
    "topologyConstraint": anything,
    "stalenessGracePeriod": text,
}


def _spec(inputs: GroupInputs) -> Json:
    gang, options = inputs.gang, kai_options.recorded(inputs.policy)
    counts, topology = gang.counts, options.get("topologyConstraint") or {}
    # KAI never places a pod whose subgroup is not listed. So a role that counts no pods now is listed too.
    roles = {role.name: role for role in inputs.workload.roles if _named_group(role.pod) == gang.name}
    roles |= {member.role.name: member.role for member in gang.members}
    return {
        "minMember": gang.min_member,
        "subGroups": [_subgroup(role, counts, inputs.policy) for role in roles.values()],
        "queue": inputs.policy.queue,
        "priorityClassName": gang.priority_class,
        "preemptibility": options.get("preemptibility"),
        "topologyConstraint": topology if len(topology) > 1 else None,  # With no level, KAI would never start it.
        "stalenessGracePeriod": _choose_grace_period(inputs),
    }


def _choose_grace_period(inputs: GroupInputs) -> str:
    """KAI may evict only once Gangkeeper sees the break too, because an outage can leave the minimum too high."""
    period = inputs.settings[_STALENESS]
    if inputs.is_unattended and period.startswith("-"):
        asked = kai_options.read_grace_period(inputs.workload)
        return period if asked is None else asked
    return period


def _subgroup(role: Role, counts: Mapping[str, int], policy: Policy) -> Json:
    subgroup, (topology, _) = {"name": subgroup_of(role.name)}, kai_options.role_topology(role, policy)
    constraint = {"topologyConstraint": topology} if topology.get("topology") and len(topology) > 1 else {}
    return {**subgroup, "minMember": counts.get(role.name, 0), **constraint}


def _labels(inputs: GroupInputs) -> dict[str, str]:
    pool = kai_options.node_pool_of(inputs.gang, inputs.policy)
    return {kai_options.NODE_POOL: pool} if pool else {}


def subgroup_of(role: str) -> str:
    """A subgroup's name must be a DNS label. Where a role's name is not one, a hash keeps it apart from the others."""
    if _DNS_LABEL.fullmatch(role):
        return role
    readable = re.sub(r"[^a-z0-9]+", "-", role[:52].lower())[:52].strip("-")
    return f"{readable}-{blake2s(role.encode(errors='replace')).hexdigest()[:10]}".removeprefix("-")


def _pod_edits(submission: Submission, group: str, gang: Gang | None, roles: Sequence[Role]) -> Iterator[PodEdits]:
    for role in roles:
        yield {_MARKER: group, _SUBGROUP: subgroup_of(role.name), _SKIP: "true"}


def _named_group(pod: Json) -> str | None:
    return annotations_of(pod).get(GROUP_NAME) or None


def _pasted_edits(pod: Json) -> PodEdits:
    return dict.fromkeys((_MARKER, _SUBGROUP, _SKIP, SCHEDULER_NAME)) if is_ours(_named_group(pod)) else {}


def _named_queue(holder: Json) -> Iterator[tuple[Path, str]]:
    if (name := labels_of(holder).get(QUEUE_LABEL)) is not None:
        yield _QUEUE, name


def _queue_edits(pod: Json, queue: str) -> PodEdits | None:
    """The pod-grouper makes a group in this queue for a pod that Gangkeeper does not gang."""
    return {_QUEUE: queue} if _LABEL_VALUE.fullmatch(queue) else None


def _check(submission: Submission) -> Iterator[Finding]:
    workload = submission.workload
    for role in workload.roles:
        yield from resources.check_gpu_sharing(role)
    if not workload.controlled and any(_named_group(role.pod) for role in workload.roles):
        return  # KAI takes the queue from the user's own group, which is checked when it is created.
    yield from queues.check(submission)
    yield from kai_topology.check(submission)


SCHEDULER = Scheduler(
    name="kai",
    settings=(_NAME, _DEFAULT_QUEUE, queue_tree.HIERARCHICAL, _STALENESS),
    watches=(queue_tree.WATCH, kai_topology.WATCH),
    evidence=lambda settings: Ref(queue_tree.QUEUE),
    scheduler_name=lambda settings, queue: settings[_NAME],
    named_group=_named_group,
    pod_edits=_pod_edits,
    pasted_edits=_pasted_edits,
    own_group_edits={_SKIP: "true"},
    starts_small=True,
    groups=Groups(
        watch=Watch(kai_podgroup.KIND, resource(spec=fields(**_OWNED, queue=text))),
        marker=_MARKER,
        spec=_spec,
        owned=tuple(_OWNED),
        labels=_labels,
        options=kai_options.read,
        option_fields=kai_options.FIELDS,
        named_classes=kai_options.named_classes,
        has_pod_grouper=True,
    ),
    queues=Queues(
        kind=queue_tree.QUEUE,
        default=_DEFAULT_QUEUE,
        own_default=lambda namespace: kai_podgroup.DEFAULT_QUEUE,
        copies_metadata=True,
        named_in=_named_queue,
        chosen_for=kai_options.find_groupers_queue,
        pod_edits=_queue_edits,
        shortage=queues.shortage,
        usage=queues.usage,
        share=queues.read_share,
        read_quota=queues.read_quota,
    ),
    check=_check,
    diagnosis=Diagnosis(check=partial(diagnosis.check, _OWNED)),
)
