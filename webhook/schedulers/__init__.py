"""The table of the schedulers. Nothing outside this package asks which scheduler it has."""

from webhook.model.kinds import Kind
from webhook.schedulers import coscheduling, hived, kai, volcano
from webhook.schedulers.scheduler import Groups, Scheduler

NONE = "none"  # The value of gangkeeper.io/scheduler that asks for the checks but for no gangs.

_TABLE = (
    volcano.SCHEDULER,
    coscheduling.SCHEDULER,
    hived.SCHEDULER,
    kai.SCHEDULER,
)

SCHEDULERS: dict[str, Scheduler] = {scheduler.name: scheduler for scheduler in _TABLE}
SCHEDULER_NAMES = (*SCHEDULERS, NONE)
GROUPS: dict[Kind, Groups] = {
    integration.groups.kind: integration.groups for integration in _TABLE if integration.groups
}
