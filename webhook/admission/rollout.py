"""While an upgrade changes the chart's defaults, one replica may mutate a workload and another may validate it."""

from msgspec.structs import replace

from webhook.admission.decide import decide
from webhook.admission.decision import Decision
from webhook.model.record import Policy, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, put
from webhook.plan.plan import Plan
from webhook.schedulers import SCHEDULERS


def under_recorded_defaults(plan: Plan, obj: Json, settings: Settings) -> Decision | None:
    """Return the decision of a replica with other defaults, if such a replica would have stored exactly this object.

    A forged record gains nothing. It stands in only for defaults that a workload could override by itself, and every
    check runs. The scheduler is not one of those defaults.
    """
    record = record_of(obj)
    if not record or record.policy == plan.policy:
        return None
    decision = decide(plan.given.kind, obj, plan.cache, _defaulting_to(record.policy, settings))
    return decision if decision.plan and decision.to_store(obj) == obj else None


def _defaulting_to(policy: Policy, settings: Settings) -> Settings:
    scheduler, values = SCHEDULERS.get(policy.scheduler), settings.values
    if scheduler and scheduler.queues and scheduler.queues.default:
        values = put(values, scheduler.queues.default.path, policy.queue)
    return replace(
        settings,
        queue=policy.queue,
        priority_class=policy.priority_class,
        gang="always" if policy.gang else "never",
        parallel_containers=policy.parallel_containers,
        values=values,
    )
