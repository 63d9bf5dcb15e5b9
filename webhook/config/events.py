"""The chart values that say which Events the leader writes on a workload. docs/events.md describes those Events."""

from webhook.model.settings import Setting
from webhook.model.shape import count, flag

WARNING_EVENTS = Setting(
    ("events", "warnings"),
    True,
    flag,
    "Repeat each warning of admission as an Event on the stored workload. See docs/events.md.",
)
WAITING_SECONDS = Setting(
    ("events", "waitingSeconds"),
    60,
    count,
    "After this long, a workload that waits gets an Event with the cause. Set to 0 to switch that off, and to withhold "
    "the right to list Kueue's Workloads.",
)
