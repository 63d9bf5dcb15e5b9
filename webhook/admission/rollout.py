"""While an upgrade changes the chart's defaults, one replica may mutate a workload and another may validate it."""

from webhook.admission.decide import decide
from webhook.admission.decision import Decision
from webhook.model.record import Policy, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.plan.plan import Plan
from webhook.policy import defaults
from webhook.schedulers import NONE, SCHEDULERS


def under_recorded_defaults(plan: Plan, obj: Json, settings: Settings) -> Decision | None:
    """Return the decision of a replica with other defaults, if the object has the edits that such a replica makes.

    The record stands in only for the chart's defaults, and never for a namespace's labels. Every check runs again.
    """
    record = record_of(obj)
    if not record or record.policy == plan.policy:
        return None
    decision = decide(plan.given.kind, obj, plan.cache, _defaulting_to(record.policy, settings))
    return decision if decision.plan and not decision.find_missing_edit(obj) else None


def _defaulting_to(policy: Policy, settings: Settings) -> Settings:
    scheduler = SCHEDULERS.get(policy.scheduler)
    queue = scheduler.queues.default if scheduler and scheduler.queues else None
    recorded = (
        (defaults.SCHEDULER, policy.scheduler),
        (queue or defaults.QUEUE, policy.queue),
        (defaults.PRIORITY_CLASS, policy.priority_class),
        (defaults.GANG, "auto" if policy.independent else "always" if policy.gang else "never"),
        (defaults.PARALLEL_CONTAINERS, policy.parallel_containers),
    )
    if not scheduler and policy.scheduler != NONE:  # Only a later release knows this scheduler.
        return settings
    for setting, value in recorded:
        settings = settings.with_value(setting, value)
    return settings
