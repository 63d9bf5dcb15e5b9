"""Volcano. Pods join a PodGroup by an annotation, and the group waits in a Queue."""

from collections.abc import Iterator, Sequence

from webhook.gangs.gang import Gang
from webhook.gangs.names import is_ours
from webhook.gangs.submission import Submission
from webhook.model import codes, keys, kinds
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import render_all
from webhook.model.settings import scheduler_name_setting
from webhook.model.shape import anything, count, fields, map_of, quantity, resource, text
from webhook.model.tree import Json, Path, annotations_of
from webhook.model.watch import Watch
from webhook.schedulers.scheduler import SCHEDULER_NAME, GroupInputs, Groups, PodEdits, Queues, Scheduler
from webhook.schedulers.volcano import diagnosis, hierarchy, progress, queues
from webhook.workloads.kinds import podgroup
from webhook.workloads.kinds.vcjob import TASK
from webhook.workloads.workload import Role, Workload

GROUP_NAME = "scheduling.k8s.io/group-name"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"

_MARKER: Path = ("metadata", "annotations", GROUP_NAME)
_TASK: Path = ("metadata", "annotations", TASK)
_NAME = scheduler_name_setting("volcano", "volcano")
_OWNED = {
    "minMember": count,
    "minTaskMember": map_of(count),
    "minResources": map_of(quantity),
    "priorityClassName": text,
    "networkTopology": anything,
    "subGroupPolicy": anything,
}


def _spec(inputs: GroupInputs) -> Json:
    gang, topology, subgroups = inputs.gang, inputs.policy.group_options, inputs.workload.subgroups
    names_roles = all(annotations_of(each.role.pod).get(TASK) == each.role.name for each in gang.members)
    spec: Json = {
        "minMember": gang.min_member,
        "minTaskMember": gang.counts if names_roles else None,
        "minResources": render_all(inputs.reserved),
        "queue": inputs.policy.queue,
        "priorityClassName": gang.priority_class,
    }
    if not subgroups or not inputs.policy.gang:
        return spec | {"networkTopology": topology}
    replica = {
        "name": "replica",
        "subGroupSize": subgroups.size,
        "matchLabelKeys": list(subgroups.label_keys),
        "labelSelector": subgroups.selector,
        "networkTopology": topology,
    }
    # The CRD fills in minSubGroups. Writing its default too keeps the stored group equal to the wanted one.
    return spec | {"subGroupPolicy": [{key: value for key, value in replica.items() if value} | {"minSubGroups": 0}]}


def _pod_edits(submission: Submission, group: str, gang: Gang | None, roles: Sequence[Role]) -> Iterator[PodEdits]:
    names_roles = _names_roles(group, gang, roles)
    for role in roles:
        yield {_MARKER: group, _TASK: role.name if names_roles else None}


def _names_roles(group: str, gang: Gang | None, roles: Sequence[Role]) -> bool:
    """Decide whether a gang's pods tell Volcano their role.

    Volcano takes the pods of one role to be interchangeable, so a node that fails one of them is refused to the rest.
    That strands gangs with spread constraints. Roles are named only where the wrong pods could make up the minimum.
    """
    if joined := next((role for role in roles if _named_group(role.pod) == group), None):
        return TASK in annotations_of(joined.pod)  # A role that is added later follows the others.
    if not gang or len(gang.members) < 2:
        return False
    return gang.min_member < sum(member.role.pods for member in gang.members)


def _named_group(pod: Json) -> str | None:
    return annotations_of(pod).get(GROUP_NAME) or None


def _pasted_edits(pod: Json) -> PodEdits:
    return {_MARKER: None, _TASK: None, SCHEDULER_NAME: None} if is_ours(_named_group(pod)) else {}


def _topology(workload: Workload) -> tuple[Json | None, list[Finding]]:
    annotations = {**annotations_of(workload.inherited), **workload.annotations}
    mode, tier = annotations.get(TOPOLOGY_MODE), annotations.get(TOPOLOGY_TIER)
    if mode is None and tier is None:
        return None, []
    mode_field, tier_field = (f"metadata.annotations[{key}]" for key in (TOPOLOGY_MODE, TOPOLOGY_TIER))
    topology: Json = {"mode": "hard" if mode is None else mode.lower()}
    findings = []
    if topology["mode"] not in ("hard", "soft"):
        findings.append(
            error(codes.INVALID_TOPOLOGY, mode_field, f"{quoted(mode)} is not valid.", 'Use "hard" or "soft".')
        )
    if tier is None:
        if topology["mode"] == "hard":
            fix = "Set this to the highest network tier that the job may span."
            findings.append(
                warning(codes.TOPOLOGY_WITHOUT_TIER, tier_field, '"hard" with no tier enforces nothing.', fix)
            )
    elif tier.isascii() and tier.isdigit() and len(tier) < 10:
        topology["highestTierAllowed"] = int(tier)
    else:
        problem = f"{quoted(tier)} is not valid."
        findings.append(error(codes.INVALID_TOPOLOGY, tier_field, problem, "Use 0 or a higher tier."))
    return topology, findings


SCHEDULER = Scheduler(
    name="volcano",
    settings=(_NAME, hierarchy.HIERARCHICAL, hierarchy.CONFIG_MAP),
    watches=(queues.WATCH,),
    config_maps=(hierarchy.CONFIG_MAP,),
    evidence=lambda settings: Ref(kinds.QUEUE),
    scheduler_name=lambda settings, queue: settings[_NAME],
    named_group=_named_group,
    pod_edits=_pod_edits,
    pasted_edits=_pasted_edits,
    groups=Groups(
        watch=Watch(
            kinds.VOLCANO_GROUP,
            resource(spec=fields(**_OWNED, queue=text), status=fields(phase=text)),
            podgroup.CRD,
        ),
        marker=_MARKER,
        spec=_spec,
        owned=tuple(_OWNED),
        options=_topology,
        option_fields=tuple(("metadata", "annotations", key) for key in (TOPOLOGY_MODE, TOPOLOGY_TIER)),
        has_subgroups=True,
        phases=progress.PHASES,
        preempts=progress.preempts,
    ),
    queues=Queues(
        # Volcano's controller makes a group in this queue for a pod that names no group.
        pod_edits=lambda pod, queue: {("metadata", "annotations", keys.QUEUE_NAME): queue},
        shortage=queues.shortage,
        usage=queues.usage,
        can_mirror=True,
    ),
    check=queues.check,
    diagnosis=diagnosis.DIAGNOSIS,
)
