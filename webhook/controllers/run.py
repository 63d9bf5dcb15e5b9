"""Runs the controllers that the chart's values switch on, for as long as this replica leads."""

import asyncio

from webhook.config.events import WAITING_SECONDS, WARNING_EVENTS
from webhook.controllers.events import EventRecorder
from webhook.controllers.explain import Explainer
from webhook.controllers.leader import Leader
from webhook.controllers.lifetime.controller import LifetimeController
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.controllers.mirror import MirrorController
from webhook.controllers.twins import TwinController
from webhook.controllers.usage import UsageController, UsageMetrics
from webhook.controllers.wake import WakeController
from webhook.controllers.watched import WatchedWorkloads
from webhook.controllers.workload import WorkloadController
from webhook.kueue.mirror import MIRROR
from webhook.tpu.crashes import FAIL_CRASHED_TWINS

# The values of the label `controller` in the metrics.
CONTROLLERS = ("podgroups", "mirror", "twins", "events", "lifetime", "usage")


async def run_controllers(leader: Leader, metrics: LifetimeMetrics, usage: UsageMetrics) -> None:
    settings, events, watched = leader.settings, EventRecorder(leader), WatchedWorkloads(leader)
    runs = [events.run, WorkloadController(leader, watched, events).run, WakeController(leader).run]
    lifetime = LifetimeController(leader, watched, events, metrics)
    runs.append(lifetime.run)
    runs.append(UsageController(leader, watched, usage).run)
    if settings[WARNING_EVENTS] or settings[WAITING_SECONDS]:
        runs.append(Explainer(leader, watched, events, lifetime.suspect).run)
    if settings[MIRROR]:
        runs.append(MirrorController(leader, events).run)
    if settings[FAIL_CRASHED_TWINS]:
        runs.append(TwinController(leader, events).run)
    async with asyncio.TaskGroup() as tasks:
        for run in (*runs, watched.run):
            tasks.create_task(run())
