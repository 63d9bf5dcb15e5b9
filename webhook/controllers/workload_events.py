"""Runs the two controllers that write Events for researchers, as far as the chart's values switch them on."""

import asyncio
from collections.abc import Callable

from webhook.cluster.client import Client
from webhook.cluster.watch_cache import WatchCache
from webhook.config.events import WAITING_SECONDS, WARNING_EVENTS
from webhook.controllers.submitted import SubmittedWorkloads
from webhook.controllers.waiting_events import WaitingEvents
from webhook.controllers.warning_events import WarningEvents
from webhook.model.settings import Settings


async def keep_writing_events(
    client: Client, cache: WatchCache, settings: Settings, started: float, on_error: Callable[[], None]
) -> None:
    """`started` is the time at which this replica started."""
    controllers: list[WarningEvents | WaitingEvents] = []
    if settings[WARNING_EVENTS]:
        controllers.append(WarningEvents(client, cache, settings, started, on_error))
    if settings[WAITING_SECONDS]:
        controllers.append(WaitingEvents(client, cache, settings, on_error))
    if controllers:
        submitted = SubmittedWorkloads(client, cache, settings, on_error)
        submitted.listeners += (each.notice for each in controllers)
        async with asyncio.TaskGroup() as tasks:
            for each in (submitted, *controllers):
                tasks.create_task(each.run())
