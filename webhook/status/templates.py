"""The rules of a namespace that can keep a controller from creating pods. Admission only warns of these."""

from collections.abc import Iterator

from webhook.gangs.requests import defaults_in
from webhook.model import kinds
from webhook.model.cache import list_objects, look_up
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.model.tree import dig, labels_of
from webhook.status.context import Context
from webhook.validation.limit_range import check_limit_ranges
from webhook.validation.pod_security import check_pod_security


def check_namespace_rules(context: Context) -> Iterator[Finding]:
    """Check the templates against the namespace's LimitRanges and its Pod Security level, as they are now."""
    workload, cache, namespace = context.tree.workload, context.cache, context.namespace
    if limit_ranges := list_objects(cache, kinds.LIMIT_RANGE, namespace):
        yield from check_limit_ranges(workload, limit_ranges, defaults_in(cache, namespace), _find_splits(context))
    labels = labels_of(look_up(cache, Ref(kinds.NAMESPACE, namespace)))
    for role in workload.roles:
        yield from check_pod_security(role, namespace, labels)


def _find_splits(context: Context) -> dict[str, str]:
    """Name, by role, the TPU container that is still whole in the template, and will be split in the role's Job."""
    workload = context.tree.workload
    record = record_of(workload.obj)
    splits = {name: role.split for name, role in record.roles.items() if role.split} if record else {}
    return {
        role.name: split.container
        for role in workload.roles
        if (split := splits.get(role.name)) and not dig(role.pod, "spec", "containers", split.twin)
    }
