"""Kueue's labels, written in a way that does not do what the user expects."""

from collections.abc import Iterator

from webhook.kueue import CLASS_LABEL, POD_GROUP_LABEL, POD_GROUP_SIZE, QUEUE_LABEL
from webhook.model import codes, keys
from webhook.model.finding import Finding, quoted, warning
from webhook.model.tree import Json, Path, annotations_of, field_name
from webhook.plan.plan import Plan


def check_annotations(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    holders: list[tuple[Json, str, Path]] = [(workload.obj, "", ())]
    for role in workload.roles:
        holders += [(role.pod, role.origin, role.path)] if role.path else []
        holders += [(role.job, role.origin, role.job_path)] if role.job and role.job_path else []
    for holder, origin, path in holders:
        annotations = annotations_of(holder)
        for key in (QUEUE_LABEL, CLASS_LABEL) if annotations else ():
            if annotations.get(key) and annotations[key] != workload.labels.get(key):
                field = origin + field_name((*path, "metadata", "annotations", key))
                fix = "Move it to the workload's metadata.labels."
                yield warning(
                    codes.MISPLACED_KEY, field, "Kueue reads this as a label, and ignores the annotation.", fix
                )


def check_pod_group(plan: Plan) -> Iterator[Finding]:
    """Kueue reserves quota for a group of Pods at once, but the scheduler still places them one by one."""
    workload = plan.workload
    name = workload.labels.get(POD_GROUP_LABEL) or workload.annotations.get(POD_GROUP_LABEL)
    if not name or workload.group or not plan.groups or not plan.policy.gang:
        return
    size = workload.annotations.get(POD_GROUP_SIZE)
    if size and size != "1" and not any(role.path for role in workload.roles):
        yield warning(
            codes.KUEUE_GROUP_IS_NO_GANG,
            f"metadata.labels[{POD_GROUP_LABEL}]",
            f"Kueue admits the Pods of group {quoted(name)} together, but they are not a gang, so some may start "
            "without the rest.",
            f"Add the label {keys.GROUP}: {quoted(name)} and the annotation {keys.MIN_MEMBER}: {quoted(size)}.",
        )
