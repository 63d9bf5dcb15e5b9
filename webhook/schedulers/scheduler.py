"""A Scheduler says everything that Gangkeeper knows about one gang scheduler."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.gangs.gang import Gang
from webhook.gangs.submission import Submission
from webhook.model.cache import ABSENT, Cache
from webhook.model.finding import Finding
from webhook.model.kinds import Kind, Ref
from webhook.model.objects import Objects
from webhook.model.quantity import Resources
from webhook.model.record import Policy
from webhook.model.settings import Setting, Settings
from webhook.model.tree import Json, Path
from webhook.model.watch import Watch
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Named, Role, Workload

# The fields of a pod template to set. A value of None removes the field.
PodEdits = Mapping[Path, Any]

SCHEDULER_NAME: Path = ("spec", "schedulerName")
CHART_VALUE = "chart value"  # For `doctor`, the subject of a problem with a value is this and the value's path.


class GroupInputs(NamedTuple):
    """What the spec of a PodGroup is made from."""

    workload: Workload  # The workload as it is stored, with Gangkeeper's edits.
    gang: Gang
    policy: Policy
    reserved: Resources  # What to reserve for the gang. It is empty where nothing must be reserved.
    settings: Settings
    is_unattended: bool  # Whether the gang is broken now, and is of a kind that Gangkeeper cannot requeue.


class Wake(NamedTuple):
    """How to wake a scheduler that does not try a gang again by itself."""

    seconds: Setting[int]
    may_wait: Callable[[Json], bool]  # Whether the gang of a PodGroup may be waiting.


class Progress(Enum):
    """How far a scheduler has got with a PodGroup."""

    UNKNOWN = auto()  # There is no group, or no scheduler has reported on it.
    WAITING = auto()  # It holds no room.
    ENQUEUED = auto()  # Its minResources is set aside, but its pods are not placed.
    STARTED = auto()


class Groups(Struct, frozen=True, kw_only=True):
    """A scheduler's PodGroups."""

    watch: Watch
    marker: Path  # The label or annotation by which a pod joins its group.
    spec: Callable[[GroupInputs], Json]  # Fields with an empty value are left out.
    # The fields of `spec` that are kept in sync. The queue is not, because that would move the pods' usage too.
    owned: tuple[str, ...]
    labels: Callable[[GroupInputs], Mapping[str, str]] = lambda inputs: {}
    # This reads the options for the groups from the workload's `option_fields`. They are kept in the record.
    options: Callable[[Workload], tuple[Json | None, list[Finding]]] = lambda workload: (None, [])
    option_fields: tuple[Path, ...] = ()
    pod_annotations: tuple[str, ...] = ()  # The options that a pod template may have too, but not a Job template.
    metadata_keys: tuple[tuple[str, str], ...] = ()  # The labels and annotations that it reads on a PodGroup.
    named_classes: Callable[[Workload], Iterable[Named]] = lambda workload: ()  # The first is for the groups.
    has_subgroups: bool = False  # Whether it can place each replica in a group as a whole.
    has_pod_grouper: bool = False  # Whether it has a controller that gangs each replica of such a workload.
    wake: Wake | None = None
    phases: Mapping[str, Progress] = {}  # What each `status.phase` means. It is only for groups with minResources.
    preempts: Callable[[Cache, Settings], bool | None] = lambda cache, settings: True  # None means "not known".

    @property
    def kind(self) -> Kind:
        return self.watch.kind


class Quota(NamedTuple):
    """Some bounds that gangs share. All three fields use the same names for them."""

    hard: Resources
    used: Resources
    charge: Callable[[Role, Json], Resources]  # What one pod of a role counts for, given its PodGroup.


class Queues(Struct, frozen=True, kw_only=True):
    """A scheduler's queues."""

    kind: Kind | None = None  # This is None if they are not objects, so that no limit can be set on one.
    default: Setting[str] | None = None  # The queue to use when none is named, in place of `defaults.queue`.
    # This is given a Namespace, and returns the queue to which the scheduler itself sends pods that name none.
    own_default: Callable[[Json], str] = lambda namespace: ""
    # This yields the fields in which a workload or a pod template names a queue in the scheduler's own way.
    named_in: Callable[[Json], Iterable[tuple[Path, str]]] = lambda holder: ()
    # This returns the queue that it takes from a role's own keys if Gangkeeper leaves those pods to it.
    chosen_for: Callable[[Workload, Role], Named | None] = lambda workload, role: None
    # This returns the edits that put a pod of some other controller in a queue, or None if it cannot be done.
    pod_edits: Callable[[Json, str], PodEdits | None] = lambda pod, queue: None
    # For `status`, this says why a queue has no room for some resources now, or returns None if it has.
    shortage: Callable[[str, Resources, Cache, Settings], str | None] = lambda queue, needed, cache, settings: None
    # For `status`, this returns a queue's capacity and what is in use, or None if the queue cannot be read.
    usage: Callable[[str, Cache], tuple[Resources, Resources] | None] = lambda queue, cache: None
    share: Callable[[str, Cache], Resources] = lambda queue, cache: {}  # What it gets when every queue is busy.
    # This is for queues that reserve nothing for a job's later stages. It returns the bounds on one of the given
    # queues, or None if they cannot be read.
    read_quota: Callable[[str, Objects | Cache, Cache, Settings], Quota | None] | None = None
    copies_metadata: bool = False  # Whether the group that it makes gets the workload's labels and annotations.
    uses_pod_class: bool = False  # Whether the group that it makes for such a pod has only the pod's own class.
    can_mirror: bool = False  # Whether one of its queues can mirror a Kueue ClusterQueue.


class Diagnosis(Struct, frozen=True, kw_only=True):
    """What `gangkeeper doctor` asks about a scheduler that some namespace uses, even if it is not installed."""

    # An error is a problem, and a warning says what was skipped. The `field` of each is the object that it is about.
    check: Callable[[Cache, Settings], Iterable[Finding]] = lambda cache, settings: ()
    # This describes what a PodGroup takes from its queue even while it has no pods, or returns None.
    held_by: Callable[[Json], str | None] | None = None


class Scheduler(Struct, frozen=True, kw_only=True, eq=False):
    name: str  # The value of the label gangkeeper.io/scheduler, and the scheduler's section of the chart's values.
    settings: tuple[Setting[Any], ...]
    watches: tuple[Watch, ...] = ()  # The kinds that its checks look up.
    config_maps: tuple[Setting[str], ...] = ()  # The settings that name a ConfigMap which its checks look up.
    evidence: Callable[[Settings], Ref]  # The scheduler is installed if this object, or this kind, exists.

    # How pods join a gang.
    scheduler_name: Callable[[Settings, str], str]  # It is also given the name of the queue.
    named_group: Callable[[Json], str | None]  # This returns the group that a pod template already joins.
    pod_edits: Callable[[Submission, str, Gang | None, Sequence[Role]], Iterable[PodEdits]]  # One for each role.
    pasted_edits: Callable[[Json], PodEdits]  # These undo Gangkeeper's edits in a template that was copied.
    own_group_edits: PodEdits = {}  # These are for pods that join a group of the user's own.
    container_edits: Callable[[Json], PodEdits] | None = None  # It is given a pod template that has joined its gang.
    takes_over: tuple[str, ...] = ()  # The resources that it hands out itself, so that its pods no longer request them.
    marker_resources: tuple[str, ...] = ()  # The resources that its pods request and that no node has.

    starts_small: bool = False  # Whether it starts a Ray worker group at `minReplicas`, even with no autoscaler.
    groups: Groups | None = None  # This is None if the pods themselves describe their gang.
    queues: Queues | None = None
    check: Callable[[Submission], Iterator[Finding]]
    check_stored: Callable[[Workload], Iterable[Finding]] = lambda workload: ()  # It is given Gangkeeper's edits too.
    diagnosis: Diagnosis = Diagnosis()

    def gangs_by_itself(self, workload: Workload) -> bool:
        """Return whether the workload gets only the scheduler's name and a queue, and no group from Gangkeeper."""
        return bool(self.groups and self.groups.has_pod_grouper and INTEGRATIONS[workload.kind].pods.needs_subgroups)

    def is_installed(self, cache: Cache, settings: Settings) -> bool:
        """Return False only if the scheduler is known not to be installed."""
        evidence = self.evidence(settings)
        return cache.get(evidence) is not ABSENT if evidence.name else cache.serves(evidence.kind)
