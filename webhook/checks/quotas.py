"""The limits that are not the scheduler's own."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from webhook import kueue
from webhook.kueue.mirror import has_mirror_label
from webhook.model import kinds
from webhook.model.cache import list_objects
from webhook.model.finding import Finding
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.quotas import object_counts, resource_quota


def check_kueue(plan: Plan) -> Iterable[Finding]:
    return kueue.check(plan.workload, plan.cache, plan.settings, partial(may_use_local_queue, plan))


def may_use_local_queue(plan: Plan, name: str, cluster_queue: Json) -> bool:
    """With a gang scheduler, `allowed-queues` names that scheduler's queues, so it bears only on the mirrored ones."""
    if (allowed := plan.allowed_queues) is None or not plan.scheduler:
        return allowed is None or name in allowed
    is_mirrored = plan.scheduler.queues and plan.scheduler.queues.can_mirror and has_mirror_label(cluster_queue)
    return not is_mirrored or cluster_queue["metadata"]["name"] in allowed


def check_resource_quotas(plan: Plan) -> Iterable[Finding]:
    scheduler = plan.scheduler
    if not list_objects(plan.cache, kinds.RESOURCE_QUOTA, plan.workload.namespace):
        return ()
    group_kind = scheduler.groups.kind if scheduler and scheduler.groups and plan.our_gangs else None
    return chain(resource_quota.check(plan), object_counts.check(plan, group_kind))
