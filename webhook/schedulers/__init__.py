"""One module for each scheduler. To add one, write the module and list it here."""

from collections.abc import Iterator
from typing import Protocol

from webhook.gangs.submission import Submission
from webhook.model.cache import ABSENT, Cache
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import coscheduling, hived, volcano
from webhook.schedulers.group import Groups, PodEdits
from webhook.workloads.workload import Role


class Scheduler(Protocol):
    HAS_QUEUES: bool
    TAKES_OVER: tuple[str, ...]  # Resources that it hands out itself, and that its pods no longer ask for.
    GROUPS: Groups | None  # None if the pods themselves describe their gang.

    def evidence(self, settings: Settings) -> Ref:
        """The object, or with no name the kind, whose presence means that it is installed."""

    def scheduler_name(self, settings: Settings, queue: str) -> str: ...

    def named_group(self, pod: Json) -> str | None:
        """The group that a pod template joins by itself."""

    def named_queue(self, pod: Json) -> tuple[str, str] | None:
        """An annotation of the scheduler's own in which a pod template names a queue, and that queue."""

    def check(self, submission: Submission) -> Iterator[Finding]: ...

    def pod_edits(self, submission: Submission, role: Role, group: str) -> PodEdits:
        """The metadata by which a role's pods join their group."""

    def container_edits(self, pod: Json) -> PodEdits:
        """The edits that a pod's containers need, once it has joined."""


SCHEDULERS: dict[str, Scheduler] = {"volcano": volcano, "coscheduling": coscheduling, "hived": hived}


def is_installed(scheduler: Scheduler, cache: Cache, settings: Settings) -> bool:
    """False only if it is known not to be."""
    evidence = scheduler.evidence(settings)
    return cache.get(evidence) is not ABSENT if evidence.name else cache.serves(evidence.kind)
