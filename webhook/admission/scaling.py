"""An update that makes a job larger than its queue or quota can ever hold. It is allowed, with a warning."""

from collections.abc import Iterator
from itertools import islice

from webhook import kueue
from webhook.gangs.submission import Queue
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import MOST_OF_ONE_CHECK, Finding, Invalid, warning
from webhook.model.record import Record
from webhook.model.settings import Settings
from webhook.plan.plan import Plan, plan_for
from webhook.podgroups.wanted import queue_now
from webhook.policy.namespace import DISABLED, read_namespace
from webhook.policy.resolve import resolve_policy
from webhook.quotas import device_quota, resource_quota
from webhook.workloads.workload import Workload

_TOO_LARGE = (codes.QUEUE_TOO_SMALL, codes.ABOVE_RESOURCE_QUOTA, codes.ABOVE_KUEUE_QUOTA)


def check_scaling(
    after: Workload, before: Workload, record: Record | None, cache: Cache, settings: Settings
) -> list[Finding]:
    if not _has_grown(after, before):
        return []
    try:
        plan = _plan_as_admitted(after, record, cache, settings)
        findings = list(islice(_check_size(plan), MOST_OF_ONE_CHECK)) if plan else []
    except Invalid:
        return []
    fix = "The job cannot run whole at this size. Scale it down again, or have the limit raised."
    return [
        warning(codes.SCALED_TOO_FAR, each.field, each.problem, fix, *each.based_on)
        for each in findings
        if each.code in _TOO_LARGE and each.severity == "error"
    ]


def _has_grown(after: Workload, before: Workload) -> bool:
    if (new := after.explicit_group) and (old := before.explicit_group):
        reserved = old.resources or {}
        reserves_more = any(amount > reserved.get(name, 0) for name, amount in (new.resources or {}).items())
        if new.min_member > old.min_member or reserves_more:
            return True
    sizes = {role.name: (role.pods, role.minimum) for role in before.roles}
    return any(
        now > earlier
        for role in after.roles
        for now, earlier in zip((role.pods, role.minimum), sizes.get(role.name, (0, 0)), strict=True)
    )


def _plan_as_admitted(workload: Workload, record: Record | None, cache: Cache, settings: Settings) -> Plan | None:
    """A job stays in the queue that it was admitted to, whatever its labels and its namespace's say now."""
    namespace = read_namespace(workload.namespace, cache, settings)
    if group := workload.explicit_group:
        policy, queue = resolve_policy(workload, namespace, cache, settings).policy, group.queue
        if namespace.mode == DISABLED or policy.scheduler != group.scheduler:
            return None
    elif record and not workload.elsewhere:
        policy = record.policy
        queue = queue_now(policy, workload.namespace, workload.labels, cache, settings)
    else:
        return None
    return plan_for(workload, workload.identity, policy, Queue(queue, ""), namespace, cache, settings)


def _check_size(plan: Plan) -> Iterator[Finding]:
    submission, scheduler = plan.submission, plan.scheduler
    if scheduler and not plan.own_groups:  # A group of the user's own has its own queue and its own size.
        yield from scheduler.check(submission)
    yield from resource_quota.check(submission, scheduler.takes_over if scheduler else ())
    yield from device_quota.check(submission)
    if not submission.workload.explicit_group:
        yield from kueue.check(submission.workload, submission.cache, submission.settings)
