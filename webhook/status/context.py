"""The facts that a cause may look at, and the answer that it gives."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from webhook.model import kinds
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.state.gang import GangState
from webhook.state.tree import WorkloadTree
from webhook.state.workload import WorkloadState
from webhook.status.room import Room
from webhook.status.user_cache import UserCache


class Reason(NamedTuple):
    message: str
    fix: str


class Context(Struct, frozen=True):
    state: WorkloadState
    gangs: tuple[GangState, ...]  # These are the gangs to explain. None of them is running.
    cache: UserCache
    settings: Settings
    now: datetime
    local_queue: str = ""  # This is empty unless Kueue manages the workload.
    room: Room | None = None  # This is None if it has not been read.

    @property
    def tree(self) -> WorkloadTree:
        return self.state.tree

    @property
    def namespace(self) -> str:
        return self.tree.workload.namespace

    @property
    def unplaced(self) -> list[GangState]:
        """The gangs that are known to be waiting for a scheduler."""
        return [] if self.tree.pods is None else [gang for gang in self.gangs if gang.live and not gang.placed]

    def last_event(self, objects: Iterable[Json], *reasons: str) -> Json | None:
        events = [
            event
            for obj in objects
            for event in self.cache.where(kinds.EVENT, self.namespace, subject_of, obj["metadata"]["name"]) or ()
            if event.get("reason") in reasons and event["involvedObject"].get("uid") in (None, obj["metadata"]["uid"])
        ]
        return max(events, key=_last_seen, default=None)

    def seconds_since(self, timestamp: str) -> float:
        return max((self.now - datetime.fromisoformat(timestamp)).total_seconds(), 0)


def render_age(seconds: float) -> str:
    size, unit = next((unit for unit in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * unit[0]), (1, "s"))
    return f"{seconds // size:.0f} {unit}"


def subject_of(event: Json) -> Iterable[str]:
    return (event["involvedObject"].get("name", ""),)


def _last_seen(event: Json) -> tuple[str, str]:
    """Timestamps are in whole seconds. An Event's name ends in a more exact time, so it breaks the ties."""
    metadata = event["metadata"]
    return event.get("lastTimestamp") or event.get("eventTime") or metadata["creationTimestamp"], metadata["name"]
