"""A workload, together with the objects that have been made from it so far."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from webhook.model.kinds import Kind
from webhook.model.record import record_of
from webhook.model.tree import Json, dig
from webhook.workloads import INTEGRATIONS, claim_of
from webhook.workloads.integration import RoleChild
from webhook.workloads.workload import POD_GROUP, Workload, controller_of


class WorkloadTree(Struct, frozen=True):
    kind: Kind  # The kind of `head`.
    head: Json  # The object that the user applied.
    workload: Workload  # The object that has the roles. For a TrainJob this is its JobSet, once there is one.
    pods: Mapping[str, Sequence[Json]] | None  # The pods of each role, or None if they cannot be seen.
    parts: Sequence[Json] = ()  # What its PodGroups are counted from, as in `StoredWorkload`.
    jobs: Sequence[Json] = ()
    suspended: bool = False
    lacks: str | None = None  # What a controller has failed to create, without which there can be no pod at all.
    jobless: frozenset[str] = frozenset()  # The roles that should have a Job and have none.
    group: Json | None = None  # The PodGroup that an object with an explicit group has been given.
    # The leader does not watch the pods of Jobs. It gives the Jobs of each role instead, whose status counts the pods.
    counting_jobs: Mapping[str, Sequence[Json]] | None = None

    @property
    def is_one_role(self) -> bool:
        """A Job that runs one role of its owner is counted in its owner's state."""
        claim = claim_of(self.kind, self.head)
        return bool(claim and isinstance(claim.child, RoleChild))

    @property
    def members(self) -> list[Json]:
        """Everything that an Event or a Kueue Workload could be about, apart from the pods that a controller made."""
        return [self.head, self.workload.obj, *self.jobs, *(self.parts if self.workload.group else ())]


def group_of(obj: Json) -> str | None:
    """Return the group that a bare Pod was admitted to. A later change of its label has no effect."""
    is_bare_pod = dig(obj, "spec", "containers") is not None and not controller_of(obj)
    record = record_of(obj) if is_bare_pod else None
    prefix, _, name = (record.workload if record else "").partition("/")
    return name if prefix == POD_GROUP else None


def has_finished(kind: Kind, obj: Json) -> bool:
    finished = INTEGRATIONS[kind].has_finished if kind in INTEGRATIONS else None
    return bool(obj["metadata"].get("deletionTimestamp") or (finished and finished(obj)))


def says_it_runs(obj: Json) -> bool:
    """Return whether the workload's own status says that it runs. This is for when its pods cannot be seen."""
    status = obj.get("status") or {}
    roles = status.get("replicatedJobsStatus") or status.get("jobsStatus") or ()
    return any(entry.get("ready") or entry.get("running") for entry in (status, *roles))
