"""The limits that are not the scheduler's own."""

from collections.abc import Iterable

from webhook.admission.checks.request import Request
from webhook.model.finding import Finding
from webhook.quotas import kueue, resource_quota


def check_kueue(request: Request) -> Iterable[Finding]:
    return kueue.check(request.workload, request.cache, request.settings)


def check_resource_quotas(request: Request) -> Iterable[Finding]:
    scheduler = request.plan.scheduler
    if request.workload.explicit_group and (request.owner_passed_queue or not scheduler):
        return ()
    return resource_quota.check(request.plan.submission, scheduler.takes_over if scheduler else ())
