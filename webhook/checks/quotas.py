"""The limits that are not the scheduler's own."""

from collections.abc import Iterable
from itertools import chain

from webhook import kueue
from webhook.checks.request import Request
from webhook.model import kinds
from webhook.model.cache import known
from webhook.model.finding import Finding
from webhook.quotas import device_quota, object_counts, resource_quota


def check_kueue(request: Request) -> Iterable[Finding]:
    queues = request.plan.scheduler.queues if request.plan.scheduler else None
    mirrors = request.namespace.allowed_queues if queues and queues.can_mirror else None
    return kueue.check(request.workload, request.cache, request.settings, allowed_mirrors=mirrors)


def check_claimed_devices(request: Request) -> Iterable[Finding]:
    return device_quota.check(request.plan.submission)


def check_resource_quotas(request: Request) -> Iterable[Finding]:
    plan, scheduler = request.plan, request.plan.scheduler
    if request.workload.explicit_group and (request.owner_passed_queue or not scheduler):
        return ()
    if not known(request.cache, kinds.RESOURCE_QUOTA, request.workload.namespace):
        return ()
    group_kind = scheduler.groups.kind if scheduler and scheduler.groups and plan.gangs else None
    return chain(
        resource_quota.check(plan.submission, scheduler.takes_over if scheduler else ()),
        object_counts.check(plan.submission, group_kind),
    )
