"""What a workload asks of its scheduler. It goes into the record, and from there to the workload's groups."""

from msgspec.structs import replace

from webhook.model.finding import Finding
from webhook.model.record import Policy
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.schedulers.scheduler import Groups, Scheduler
from webhook.workloads.workload import Named, Workload

_LONGEST_VALUE = 4096


def with_group_options(
    policy: Policy, workload: Workload, scheduler: Scheduler | None, findings: list[Finding]
) -> tuple[Policy, list[Named]]:
    """Return the policy, and the classes that the workload names in its scheduler's own way."""
    if not scheduler or not scheduler.groups:
        return policy, []
    options, mistakes = scheduler.groups.options(workload)
    findings += mistakes
    named = list(scheduler.groups.named_classes(workload))
    group_class = next((name for name, _ in (*workload.classes, *named)), "")
    # The namespace's default is only for a workload that gets no class in another way.
    default = "" if group_class or scheduler.gangs_by_itself(workload) else policy.priority_class
    metadata = _read_metadata(workload, scheduler.groups)
    policy = replace(
        policy, priority_class=default, group_options=options, group_class=group_class, group_metadata=metadata
    )
    return policy, named


def _read_metadata(workload: Workload, groups: Groups) -> Json | None:
    """Only the scheduler's own keys are copied. A GitOps tool would prune a group that had its tracking key."""
    holders = (*(role.pod for role in reversed(workload.roles)), workload.inherited, workload.obj)
    metadata: Json = {}
    names = {key for _, key in groups.metadata_keys}
    for holder in holders:
        if names.isdisjoint(labels_of(holder)) and names.isdisjoint(annotations_of(holder)):
            continue
        for part, key in groups.metadata_keys:
            if (values := holder["metadata"].get(part)) and values.get(key):
                metadata.setdefault(part, {})[key] = values[key][:_LONGEST_VALUE]
    return metadata or None
