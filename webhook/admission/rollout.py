"""While an upgrade changes the chart's defaults, one replica may mutate a workload and another may validate it."""

from webhook.admission.decide import decide
from webhook.admission.decision import Decision
from webhook.model.record import Policy, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.policy import defaults
from webhook.schedulers import SCHEDULERS


def under_recorded_defaults(plan: Plan, obj: Json, settings: Settings) -> Decision | None:
    """Return the decision of a replica with other defaults, if such a replica would have stored exactly this object.

    A forged record gains nothing. It stands in only for defaults that a workload could override by itself, and every
    check runs. The scheduler is not one of those defaults.
    """
    record = record_of(obj)
    if not record or record.policy == plan.policy:
        return None
    decision = decide(plan.given.kind, obj, plan.cache, _defaulting_to(record.policy, settings), user=plan.user)
    return decision if decision.plan and decision.to_store(obj) == obj else None


def _defaulting_to(policy: Policy, settings: Settings) -> Settings:
    scheduler = SCHEDULERS.get(policy.scheduler)
    queue = scheduler.queues.default if scheduler and scheduler.queues else None
    recorded = (
        (queue or defaults.QUEUE, policy.queue),
        (defaults.PRIORITY_CLASS, policy.priority_class),
        (defaults.GANG, "auto" if policy.independent else "always" if policy.gang else "never"),
        (defaults.PARALLEL_CONTAINERS, policy.parallel_containers),
    )
    for setting, value in recorded:
        settings = settings.with_value(setting, value)
    return settings
