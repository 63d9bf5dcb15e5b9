"""Templates from which no Job or pod can be made."""

from collections.abc import Iterator
from itertools import islice

from webhook.model import codes
from webhook.model.finding import Finding, error, warning
from webhook.model.shape import MOST_FAULTS, Fault, has_known_types, under
from webhook.model.tree import Path, dig, field_name
from webhook.validation import job, pod
from webhook.validation.names import DNS_LABEL, METADATA
from webhook.validation.rules import INCOMPLETE
from webhook.workloads.workload import Role, Workload


def check_templates(workload: Workload) -> Iterator[Finding]:
    return islice(_findings(workload), MOST_FAULTS)


def _findings(workload: Workload) -> Iterator[Finding]:
    for fault in METADATA.faults(workload.obj["metadata"]):
        yield error(codes.INVALID_TEMPLATE, field_name(("metadata", *fault.path)), fault.problem, fault.fix)
    if workload.roles and (inherited := workload.inherited.get("metadata")):
        for fault in METADATA.faults(inherited):
            field = workload.roles[0].origin + field_name(("metadata", *fault.path))
            yield error(codes.INVALID_TEMPLATE, field, fault.problem, fault.fix)
    for role in workload.roles:
        for fault in _faults(role):
            if fault.code == INCOMPLETE and not _is_validated_as_written(role, workload):
                problem = f"{fault.problem} No pod can be made, unless the operator or a webhook completes it."
                yield warning(INCOMPLETE, _field(role, fault.path), problem, fault.fix)
            else:
                code = codes.INVALID_TEMPLATE if fault.code == INCOMPLETE else fault.code
                yield error(code, _field(role, fault.path), fault.problem, fault.fix)


def _faults(role: Role) -> Iterator[Fault]:
    if faults := pod.TEMPLATE.faults(role.pod):
        yield from under(role.path, faults)
    readable = not faults or has_known_types(faults)
    if readable:
        for fault in pod.contradictions(role.pod, role.additions):
            yield from under(role.path, [fault])
    if role.job is None:
        return
    if role.job_path and (faults := DNS_LABEL.faults(role.name)):  # Its Jobs are named after it.
        yield from under((*role.job_path[:-1], "name"), faults)
    if faults := job.JOB.faults(role.job):
        yield from under(role.job_path, faults)
    if readable and (not faults or has_known_types(faults)):
        for fault in job.contradictions(role.job["spec"], role.additions):
            yield from under((*role.job_path, "spec"), [fault])
        if "selector" in role.job["spec"]:
            yield from under((*role.job_path, "spec"), job.find_copied_selector(role.job))


def _field(role: Role, path: Path) -> str:
    """Name a field where the user wrote it, which for a variable can be outside the template."""
    match path[len(role.path) :]:
        case ("spec", "containers", container, "env", index, *rest) if role.env_fields:
            name = dig(role.pod, "spec", "containers", container, "env", index, "name")
            if type(name) is str and name in role.env_fields:
                return field_name((role.env_fields[name], *rest))
    return role.origin + field_name(path)


def _is_validated_as_written(role: Role, workload: Workload) -> bool:
    """Kubernetes validates a Job's template, and Volcano a task's, before any webhook for pods can add to it.

    A bare Pod comes back to us after the other webhooks have changed it. Operators that make pods themselves leave
    room for both their own additions and those of webhooks.
    """
    return role.job is not None or not role.path or workload.explicit_group is not None
