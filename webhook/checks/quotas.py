"""The limits that are not the scheduler's own."""

from collections.abc import Iterable
from itertools import chain

from webhook import kueue
from webhook.model import kinds
from webhook.model.cache import known
from webhook.model.finding import Finding
from webhook.plan.plan import Plan
from webhook.quotas import device_quota, object_counts, resource_quota


def check_kueue(plan: Plan) -> Iterable[Finding]:
    queues = plan.scheduler.queues if plan.scheduler else None
    mirrors = plan.namespace.allowed_queues if queues and queues.can_mirror else None
    return kueue.check(plan.workload, plan.cache, plan.settings, allowed_mirrors=mirrors)


def check_claimed_devices(plan: Plan) -> Iterable[Finding]:
    return device_quota.check(plan)


def check_resource_quotas(plan: Plan) -> Iterable[Finding]:
    scheduler = plan.scheduler
    if not known(plan.cache, kinds.RESOURCE_QUOTA, plan.workload.namespace):
        return ()
    group_kind = scheduler.groups.kind if scheduler and scheduler.groups and plan.our_gangs else None
    return chain(
        resource_quota.check(plan),
        object_counts.check(plan, group_kind),
    )
