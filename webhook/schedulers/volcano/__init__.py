"""Volcano. Pods join a PodGroup by an annotation, and the group waits in a Queue."""

from collections.abc import Iterator, Sequence

from webhook.gangs.gang import Gang
from webhook.gangs.names import is_ours
from webhook.gangs.submission import Submission
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.quantity import render_all
from webhook.model.settings import scheduler_name_setting
from webhook.model.shape import anything, count, fields, map_of, quantity, resource, text
from webhook.model.tree import Json, Path, annotations_of
from webhook.model.watch import Watch
from webhook.schedulers.scheduler import SCHEDULER_NAME, GroupInputs, Groups, PodEdits, Queues, Scheduler
from webhook.schedulers.volcano import diagnosis, hierarchy, options, progress, queues, tasks
from webhook.workloads.kinds.vcjob import TASK
from webhook.workloads.workload import Named, Role, Workload

GROUP_NAME = "scheduling.k8s.io/group-name"

_MARKER: Path = ("metadata", "annotations", GROUP_NAME)
_QUEUE: Path = ("metadata", "annotations", keys.QUEUE_NAME)
_TASK: Path = ("metadata", "annotations", TASK)
_TASK_PRIORITY: Path = ("metadata", "annotations", tasks.PRIORITY)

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
    gang, topology, subgroups = inputs.gang, options.topology_of(inputs.gang, inputs.policy), inputs.workload.subgroups
    spec: Json = {
        "minMember": gang.min_member,
        "minTaskMember": tasks.count_by_name(gang),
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
    joined = [role for role in roles if _named_group(role.pod) == group]
    # A role that is added later follows the others.
    names_roles = any(TASK in annotations_of(role.pod) for role in joined) if joined else tasks.needs_names(gang, roles)
    named = tasks.choose_named_roles(submission, roles) if names_roles else ()
    priorities = tasks.order_followers(roles, submission.cache)
    for role in roles:
        order = {_TASK_PRIORITY: str(priorities[role.name])} if role.name in priorities else {}
        yield {_MARKER: group, _TASK: role.name if role.name in named else None, **order}


def _named_group(pod: Json) -> str | None:
    return annotations_of(pod).get(GROUP_NAME) or None


def _pasted_edits(pod: Json) -> PodEdits:
    return dict.fromkeys((_MARKER, _TASK, SCHEDULER_NAME)) if is_ours(_named_group(pod)) else {}


def _find_groups_queue(workload: Workload, role: Role) -> Named | None:
    """Return the queue of the group that the workload's operator makes, or else Volcano's controller."""
    if workload.queues:
        return workload.queues[0]
    name = annotations_of(role.pod).get(keys.QUEUE_NAME)
    return Named(name, role.field(*_QUEUE)) if name else None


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
        ),
        marker=_MARKER,
        spec=_spec,
        owned=tuple(_OWNED),
        options=options.read_topology,
        pod_annotations=(options.MODE, options.TIER),
        metadata_keys=options.METADATA_KEYS,
        option_fields=options.FIELDS,
        has_subgroups=True,
        phases=progress.PHASES,
        preempts=progress.preempts,
    ),
    queues=Queues(
        kind=kinds.QUEUE,
        own_default=lambda namespace: annotations_of(namespace).get(keys.QUEUE_NAME) or "default",
        chosen_for=_find_groups_queue,
        pod_edits=lambda pod, queue: {_QUEUE: queue},
        shortage=queues.shortage,
        usage=queues.usage,
        share=queues.read_share,
        uses_pod_class=True,
        can_mirror=True,
    ),
    check=queues.check,
    diagnosis=diagnosis.DIAGNOSIS,
)
