"""What the user must know about TPU slices and the TPU7x split."""

from collections.abc import Iterator

from webhook.edits.undo import standing_split
from webhook.model import codes, keys
from webhook.model.finding import Finding, listed, warning
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import CONTAINERS
from webhook.policy.resolve import own_label
from webhook.tpu.hosts import check_chips_per_host, check_slice
from webhook.tpu.split import check_generation
from webhook.workloads import may_split
from webhook.workloads.workload import Editable, Workload


def check_hosts(plan: Plan) -> Iterator[Finding]:
    for role in plan.tpu_roles:
        yield from check_chips_per_host(role)


def check_slices(plan: Plan) -> Iterator[Finding]:
    for role in plan.tpu_roles:
        yield from check_slice(role)


def check_splits(plan: Plan) -> Iterator[Finding]:
    earlier = plan.earlier
    for role in plan.tpu_roles:
        if _insists_on_split(plan.workload) and may_split(plan.workload):
            yield from check_generation(role)
        if earlier and plan.given.editable is Editable.CONTAINERS and (split := standing_split(role, earlier)):
            yield warning(
                codes.TPU_TWIN_DIFFERS,
                role.field(*CONTAINERS),
                f"the command runs twice on each host, but {listed(split, 'and')} now differ, perhaps because another "
                "webhook edited one of them.",
                f'Have both edited, or label the workload {keys.PARALLEL_CONTAINERS}: "never".',
            )
    for finding in plan.findings:
        if finding.code != codes.TPU_SPLIT or not _insists_on_split(plan.workload):  # Its author asked for the split.
            yield finding


def check_split_label(plan: Plan) -> Iterator[Finding]:
    if _insists_on_split(plan.workload) and not may_split(plan.workload):
        problem = f"the pods of a {plan.workload.kind.name} are never split, so this has no effect."
        yield warning(
            codes.TPU_NOT_SPLIT, f"metadata.labels[{keys.PARALLEL_CONTAINERS}]", problem, "Remove this label."
        )


def _insists_on_split(workload: Workload) -> bool:
    return (own_label(workload, keys.PARALLEL_CONTAINERS) or "").lower() == "always"
