"""What the user must know about TPU slices and the TPU7x split."""

from collections.abc import Iterator

from webhook.checks.request import Request
from webhook.edits.apply import CONTAINERS, standing_split
from webhook.model import codes, keys
from webhook.model.finding import Finding, listed, warning
from webhook.tpu.hardware import check_slice
from webhook.tpu.hosts import check_chips_per_host
from webhook.tpu.split import check_generation
from webhook.workloads.workload import Editable


def check_hosts(request: Request) -> Iterator[Finding]:
    for role in request.plan.tpu_roles:
        yield from check_chips_per_host(role)


def check_slices(request: Request) -> Iterator[Finding]:
    for role in request.plan.tpu_roles:
        yield from check_slice(role)


def check_splits(request: Request) -> Iterator[Finding]:
    plan, earlier = request.plan, request.earlier
    for role in plan.tpu_roles:
        if request.resolved.insists_on_split:
            yield from check_generation(role)
        if earlier and plan.given.editable is Editable.CONTAINERS and (split := standing_split(role, earlier)):
            yield warning(
                codes.TPU_TWIN_DIFFERS,
                role.field(*CONTAINERS),
                f"the command runs twice on each host, but {listed(split, 'and')} now differ, perhaps because another "
                "webhook edited one of them.",
                f'Have both edited, or label the workload {keys.PARALLEL_CONTAINERS}: "never".',
            )
    yield from plan.findings
