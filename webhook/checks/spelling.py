"""Labels and annotations that have no effect where they are."""

from collections.abc import Collection, Iterator, Mapping

from webhook.checks.groups import fix_min_member
from webhook.model import codes, keys
from webhook.model.finding import Finding, warning
from webhook.model.tree import Path, annotations_of, field_name, labels_of
from webhook.plan.plan import Plan
from webhook.policy.ignored_warnings import check_ignored_codes
from webhook.policy.unknown_keys import unknown_keys
from webhook.schedulers import GROUPS
from webhook.workloads.workload import Workload

_NOT_ON_JOB_TEMPLATES = dict.fromkeys(
    (keys.QUEUE_NAME, *(key for groups in GROUPS.values() for key in groups.pod_annotations)),
    "the workload or the pod template",
)
_WORKLOAD_LABELS = frozenset(keys.WORKLOAD_LABELS)


def check_spelling(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    yield from unknown_keys(_stray_keys(workload))
    yield from check_ignored_codes(workload.annotations, f"metadata.annotations[{keys.IGNORE_WARNINGS}]")
    for role in workload.roles:
        if role.job and role.job_path and (annotations := annotations_of(role.job)):
            yield from _check_places(annotations, _NOT_ON_JOB_TEMPLATES, role.origin, role.job_path)


def check_min_member_in_templates(plan: Plan) -> Iterator[Finding]:
    """This is not for a scheduler's own kinds, whose controller may read anything in a template."""
    for role in plan.workload.roles:
        if role.path and keys.MIN_MEMBER in annotations_of(role.pod):
            field = role.field("metadata", "annotations", keys.MIN_MEMBER)
            yield warning(codes.MISPLACED_KEY, field, "this has no effect here.", fix_min_member(plan.workload, [role]))


def _stray_keys(workload: Workload) -> Iterator[tuple[str, str]]:
    known = _WORKLOAD_LABELS | {keys.GROUP} if workload.group else _WORKLOAD_LABELS
    yield from ((key, "metadata.labels") for key in workload.labels if key not in known)
    yield from ((key, "metadata.annotations") for key in workload.annotations if key != keys.IGNORE_WARNINGS)
    for role in workload.roles:
        for template, path in ((role.pod, role.path), (role.job, role.job_path)):
            labels = labels_of(template) if template and path else {}
            if stray := [
                key for key in labels if key.startswith(keys.PREFIX) and labels[key] != workload.labels.get(key)
            ]:
                field = role.origin + field_name((*path, "metadata", "labels"))
                yield from ((key, field) for key in stray)


def _check_places(annotations: Collection[str], places: Mapping[str, str], origin: str, at: Path) -> Iterator[Finding]:
    for key in filter(places.__contains__, annotations):
        field = origin + field_name((*at, "metadata", "annotations", key))
        yield warning(
            codes.MISPLACED_KEY, field, "this has no effect here.", f"Move it to the annotations of {places[key]}."
        )
