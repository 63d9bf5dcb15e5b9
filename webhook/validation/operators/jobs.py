"""The Job controller and JobSet's controller, which also runs TrainJobs. Their rules are in validation/job.py."""

from webhook.model.tree import field_name
from webhook.validation.operators.operator import Operator, find_set_field, is_positive
from webhook.workloads.workload import Workload

_DEADLINE = ("spec", "activeDeadlineSeconds")


def _find_deadlines(workload: Workload) -> list[str]:
    fields = find_set_field(workload.obj, *_DEADLINE)
    for role in workload.roles:
        if role.job and is_positive(role.job["spec"].get("activeDeadlineSeconds")) and role.job_path:
            fields.append(role.origin + field_name((*role.job_path, *_DEADLINE)))
    return fields


JOB = Operator(
    uses_cluster_dns=lambda workload: bool(workload.roles[0].pod["spec"].get("subdomain")),
    find_deadlines=_find_deadlines,
)
JOB_SET = Operator(
    uses_cluster_dns=lambda workload: "services" in workload.also_creates, find_deadlines=_find_deadlines
)
